title: xRocket Pay
algorithm: hmac-sha256
secret: {digest: sha256}
signed: "{body}"
signature: {header: rocket-pay-signature, encoding: hex}
# One invoice can be paid many times, and a payment has no id of its own.
event_id: [type, data.id, data.payment.userId, data.payment.paid]
# A retry may show the invoice as other payers have left it.
varies: [timestamp, data.status, data.paid, data.activationsLeft]
event_type: type
object_id: data.id
status: data.status
weak_evidence: It is not known how xRocket retries, or which answer it expects.
notes:
  - The secret is the app's API token, exactly as it is shown. Postern hashes it for you.
  - The order id is the invoice's payload. xRocket sends a callback only when an invoice is paid.
  - >-
    If an invoice can be paid several times, each payment has its own id, which is made of the invoice, the payer and the
    time. A payment for several activations has no price, so its credit is all that was received.
  - No field marks a testnet payment, so give the testnet a separate source.
payment:
  when: type = invoicePay
  under: data
  order_id: .payload
  currency: .currency
  # An invoice without an amount lets the payer choose one.
  price: {amount: .amount, when: [.amount > 0 and .payment.paymentNum <= 1, .amount > 0 and no .payment.paymentNum]}
  received: .payment.paymentAmount
  cases:
    - when: .totalActivations = 1
      id: .id
      outcome: {field: .status, pending: [active], expired: [expired], paid: [paid]}
    # The invoice stays active while others can still pay it.
    - when: .payment.paymentAmount > 0
      id: [.id, .payment.userId, .payment.paid]
      outcome: {field: type, paid: [invoicePay]}
sample:
  body: '{"type":"invoicePay","timestamp":"2026-01-01T00:00:00.000Z","data":{"id":"{id}","amount":12.5,"totalActivations":1,"activationsLeft":0,"payload":"1001","currency":"USDT","status":"paid","payment":{"userId":1001,"paymentNum":1,"paymentAmount":12.5,"paid":"2026-01-01T00:00:00.000Z"}}}'
