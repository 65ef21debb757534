title: Xendit, invoices
algorithm: token
signature: {header: x-callback-token}
event_id: [id, status]
object_id: id
status: status
statuses:
  ranks: [PENDING, PAID]
  final: [SETTLED, EXPIRED]
retry_horizon: 1d
notes:
  - The key is the webhook verification token. Anyone who learns it can send any callback, so set lookup too.
  - Xendit does not retry after a timeout. Only invoices are read as payments.
  - A callback does not say whether it is a test. Test mode has its own token, so give it its own source.
payment: &payment
  # Disbursements and virtual accounts have an external_id too.
  when: external_id and no disbursement_description and no account_number
  id: id
  order_id: external_id
  outcome: {field: status, pending: [PENDING], expired: [EXPIRED], paid: [PAID, SETTLED]}
  currency: currency
  price: amount
  received: paid_amount
lookup:
  url: https://api.xendit.co
  basic: "{api_key}:"
  notes:
    - api_key is a secret key that can read money-in products. It finds only the invoices of its own mode, test or live.
    - An invoice does not show refunds, so they do not lower the credit.
  not_found: body.error_code = INVOICE_NOT_FOUND_ERROR
  requests:
    invoice: {get: "/v2/invoices/{id}", id: '[\w-]{1,64}', example: "000000000000000000000000"}
  payment: *payment
sample:
  body: '{"id":"inv_{id}","external_id":"1001","status":"PAID","amount":150000,"paid_amount":150000,"currency":"IDR"}'
