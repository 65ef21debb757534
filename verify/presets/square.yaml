title: Square
algorithm: hmac-sha256
signed: "{url}{body}"
signature: {header: x-square-hmacsha256-signature, encoding: base64}
event_id: event_id
own_event_id: true
event_type: type
event_time: created_at
object_id: data.id
object_kind: data.type
status: data.object.payment.status|data.object.refund.status
statuses:
  ranks: [[PENDING, APPROVED]]
  final: [COMPLETED, CANCELED, FAILED, REJECTED]
notes:
  - The key is the subscription's signature key.
  - Set public_url to exactly the notification URL that you registered.
  - >-
    The received amount includes the tip, so a payment with a tip is flagged as overpaid. A negative payout has no
    price.
  - No field marks a sandbox payment, so give the sandbox a separate source.
payment:
  unit: minor
  cases:
    - &payment
      when: type = payment.*
      under: data.object.payment
      id: .id
      # The field order_id is Square's own.
      order_id: .reference_id
      outcome: {field: .status, confirming: [PENDING, APPROVED], failed: [CANCELED, FAILED], paid: [COMPLETED]}
      currency: .amount_money.currency
      price: .amount_money.amount
      received: {amount: .total_money.amount, when: .status = COMPLETED}
      refunded: .refunded_money.amount

    - when: type = refund.*
      under: data.object.refund
      id: .payment_id
      outcome: {field: .status}
      currency: .amount_money.currency
      refund: {id: .id, amount: .amount_money.amount, when: .status = COMPLETED, undone: .status = FAILED|REJECTED}

    - when: type = dispute.created|dispute.state.*
      under: data.object.dispute
      id: .disputed_payment.payment_id
      outcome: {field: .state, disputed: ["*"], dispute_won: [WON, INQUIRY_CLOSED]}
      currency: .amount_money.currency
      dispute: {id: .id|.dispute_id, amount: .amount_money.amount}

    - &payout
      when: type = payout.*
      under: data.object.payout
      kind: payout
      id: .id
      outcome: {field: .status, confirming: [SENT], failed: [FAILED], paid: [PAID]}
      currency: .amount_money.currency|.amount_money.currency_code
      price: .amount_money.amount
lookup:
  url: https://connect.squareup.com
  headers: {Authorization: "Bearer {api_key}", Square-Version: "2025-01-23"}
  notes:
    - >-
      api_key is an access token with the scope PAYMENTS_READ, and PAYOUTS_READ for payouts. A token from OAuth expires
      after 30 days. The sandbox is https://connect.squareupsandbox.com.
    - A payment does not show a dispute, so disputes are read only from callbacks.
    - Square lists only one location at a time, so there is no sync.
  not_found: body.errors[].code = NOT_FOUND
  requests:
    payment: {get: "/v2/payments/{id}", id: '[\w-]{1,192}'}
    payout: {kind: payout, get: "/v2/payouts/{id}", id: '[\w-]{1,192}'}
  shows: [refunded, reversed]
  payment:
    unit: minor
    cases:
      - {when: payment, under: payment, <<: *payment}
      - {when: payout, under: payout, <<: *payout}
sample:
  body: '{"merchant_id":"merchant1","type":"payment.updated","event_id":"evt_{id}","data":{"type":"payment","id":"pay_{id}","object":{"payment":{"id":"pay_{id}","reference_id":"1001","amount_money":{"amount":4200,"currency":"USD"},"total_money":{"amount":4200,"currency":"USD"},"status":"COMPLETED"}}}}'
