title: Coinbase Commerce
algorithm: hmac-sha256
signed: "{body}"
signature: {header: X-CC-Webhook-Signature, encoding: hex}
# The outer id and attempt_number change with each attempt.
event_id: event.id
own_event_id: true
varies: [id, attempt_number, scheduled_for]
event_type: event.type
object_id: event.data.code
status: event.data.timeline[-1].status
statuses:
  ranks: [NEW, PENDING]
  final: [COMPLETED, RESOLVED, EXPIRED, CANCELED]
  after_final: [UNRESOLVED]
notes:
  - This service is reported to have closed. For its successor, Coinbase Business, use the coinbase-cdp preset.
payment:
  under: event.data
  when: event.type = charge:*
  id: .code
  order_id: .metadata.order_id
  outcome:
    field: .timeline[-1].status
    pending: [NEW]
    confirming: [PENDING]
    expired: [EXPIRED]
    failed: [CANCELED]
    paid: [COMPLETED, RESOLVED]
    unchanged: [UNRESOLVED]
  price: {amount: .pricing.local.amount, currency: .pricing.local.currency}
  due:
    amount: .pricing.{.payments[].network}.amount
    currency: .pricing.{.payments[].network}.currency
  received:
    amount: .payments[].value.crypto.amount
    currency: .payments[].value.crypto.currency
  network: .payments[].network
  transactions: .payments[].transaction_id
  flags:
    late: .timeline[].context = DELAYED
    manual: .timeline[-1].status = RESOLVED
  cases:
    - when: .timeline[-1].context = UNDERPAID
      outcome: {underpaid: [UNRESOLVED]}
    # This arrives as charge:failed.
    - when: .timeline[-1].context = OVERPAID
      outcome: {paid: [UNRESOLVED]}
sample:
  body: '{"id":"try_{id}","attempt_number":1,"event":{"id":"evt_{id}","type":"charge:confirmed","data":{"code":"{id}","metadata":{"order_id":"1001"},"pricing":{"local":{"amount":"25.50","currency":"USD"},"bitcoin":{"amount":"0.000283","currency":"BTC"}},"payments":[{"network":"bitcoin","transaction_id":"{id}","value":{"crypto":{"amount":"0.000283","currency":"BTC"}}}],"timeline":[{"status":"NEW"},{"status":"COMPLETED"}]}}}'
