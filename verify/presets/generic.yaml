title: Postern's own scheme, for senders that you control
algorithm: hmac-sha256
signed: "{timestamp}.{body}"
signature: {header: X-Signature, encoding: hex}
timestamp: {header: X-Timestamp, format: [unix, unix-ms, iso8601]}
key_id: {header: X-Key-Id}
event_id: event_id
event_type: event_type|type
status: status
statuses:
  ranks: [[new, created], [waiting, pending], [confirming, processing], confirmed, sending]
  final: [finished, completed, succeeded, paid, failed, expired, cancelled, canceled]
  after_final: [refunded]
insecure_unsigned_headers: {identity: X-Webhook-Id}
forward_headers: [X-Webhook-Id]
notes:
  - X-Key-Id chooses the key. Without that header, Postern tries every active key.
  - >-
    Put an event_id in the body. Otherwise Postern dedupes on the unsigned X-Webhook-Id header and the body's digest,
    which has two risks. Equal bodies that are signed in the same second are treated as one event. And an attacker who
    captures a request that Postern never committed can send it with another id.
  - Set object_id on the source, so that each payment's events are delivered in order.
sample:
  body: '{"event_id":"evt_{id}","type":"payment.finished","payment_id":"pay_{id}","status":"finished","amount":"25.50"}'
