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
  - X-Key-Id picks the key. Without it, every active key is tried.
  - >-
    Put an event_id in the body. Without one, an event is known by the unsigned X-Webhook-Id and the
    body's digest: equal bodies signed in the same second merge, and whoever captures an attempt that
    was never committed can send it under another id.
  - Set object_id on the source to have each payment's events delivered in order.
sample:
  body: '{"event_id":"evt_{id}","type":"payment.finished","payment_id":"pay_{id}","status":"finished","amount":"25.50"}'
