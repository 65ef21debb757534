title: BVNK
algorithm: hmac-sha256
signed: "{body}"
signature: {header: x-signature, encoding: base64}
event_id: eventId
own_event_id: true
event_type: event
object_id: data.uuid
status: data.status
statuses:
  ranks: [PENDING, PROCESSING, UNDERPAID]
  final: [COMPLETE, OVERPAID, EXPIRED, CANCELLED]
weak_evidence: The signature, the event names and eventId come from third parties.
notes:
  - The secret looks like base64, but it is used as text. Paste it without changing it.
  - The older merchant webhooks, whose event is statusChanged, are signed in another way. This preset rejects them.
  - >-
    Only crypto payments and payouts are read, not channels or bank transfers. A refund is a payout with its own id, so
    it does not lower the payment's credit.
  - No field marks a sandbox payment, so give the sandbox a separate source.
payment:
  when: event = bvnk:payment:crypto:*
  under: data
  order_id: .reference
  outcome:
    field: .status
    pending: [PENDING]
    confirming: [PROCESSING]
    expired: [EXPIRED]
    failed: [CANCELLED]
    underpaid: [UNDERPAID]
    paid: [COMPLETE, OVERPAID]
  price: {amount: .displayCurrency.amount, currency: .displayCurrency.currency}
  transactions: .transactions[].hash
  cases:
    - when: .type = IN
      id: .uuid
      currency: .paidCurrency.currency
      due: .paidCurrency.amount
      received: .paidCurrency.actual
      flags: {overpaid: .status = OVERPAID}
    - when: .type = OUT
      kind: payout
      id: .uuid
sample:
  body: '{"event":"bvnk:payment:crypto:status-change","eventId":"evt_{id}","data":{"uuid":"{id}","type":"IN","status":"COMPLETE","reference":"1001","displayCurrency":{"currency":"EUR","amount":100,"actual":100},"paidCurrency":{"currency":"USDT","amount":108.5,"actual":108.5}}}'
