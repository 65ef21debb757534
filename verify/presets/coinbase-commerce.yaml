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
  final: [COMPLETED, EXPIRED, CANCELED]
  after_final: [UNRESOLVED, RESOLVED]
notes:
  - This service is reported to have closed. For its successor, Coinbase Business, use the coinbase-cdp preset.
sample:
  body: '{"id":"try_{id}","attempt_number":1,"event":{"id":"evt_{id}","type":"charge:confirmed","data":{"code":"{id}","timeline":[{"status":"NEW"},{"status":"COMPLETED"}]}}}'
