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
    - when: type = payment.*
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

    - when: type = payout.*
      under: data.object.payout
      kind: payout
      id: .id
      outcome: {field: .status, confirming: [SENT], failed: [FAILED], paid: [PAID]}
      currency: .amount_money.currency|.amount_money.currency_code
      price: .amount_money.amount
sample:
  body: '{"merchant_id":"merchant1","type":"payment.updated","event_id":"evt_{id}","data":{"type":"payment","id":"pay_{id}","object":{"payment":{"id":"pay_{id}","reference_id":"1001","amount_money":{"amount":4200,"currency":"USD"},"total_money":{"amount":4200,"currency":"USD"},"status":"COMPLETED"}}}}'
