title: Paddle Billing
algorithm: hmac-sha256
secret:
  prefix: pdl_ntfset_
  mistakes:
    pdl_live_apikey_: &api-key a Paddle API key; use the notification destination's secret, which starts with pdl_ntfset_
    pdl_sdbx_apikey_: *api-key
signed: "{timestamp}:{body}"
signature: {header: Paddle-Signature, separator: ";", prefix: "h1=", encoding: hex}
timestamp: {header: Paddle-Signature, separator: ";", prefix: "ts=", format: unix}
event_id: event_id
own_event_id: true
varies: notification_id
event_type: event_type
object_id: data.id
status: data.status
statuses:
  ranks: [[draft, ready], billed, paid]
  final: [completed, canceled]
max_body: 2MiB
sample:
  body: '{"event_id":"evt_{id}","event_type":"transaction.completed","notification_id":"try_{id}","data":{"id":"txn_{id}","status":"completed"}}'
