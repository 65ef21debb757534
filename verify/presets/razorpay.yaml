title: Razorpay
algorithm: hmac-sha256
secret:
  mistakes:
    rzp_live_: &key-id a Razorpay key id; use the secret that you chose for the webhook
    rzp_test_: *key-id
signed: "{body}"
signature: {header: X-Razorpay-Signature, encoding: hex}
event_type: event
object_id: payload.payment.entity.id
status: payload.payment.entity.status
statuses:
  # A failed payment can still be authorised later.
  ranks: [created, [authorized, failed]]
  final: [captured]
  after_final: [refunded]
forward_headers: [X-Razorpay-Event-Id]
retry_horizon: 24h
notes:
  - The event id is in an unsigned header, so Postern dedupes on the body.
  - Retries keep the old secret's signature. Keep the old secret for a day after a rotation.
sample:
  headers: {X-Razorpay-Event-Id: "{id}"}
  body: '{"entity":"event","event":"payment.captured","payload":{"payment":{"entity":{"id":"pay_{id}","amount":4200,"currency":"INR","status":"captured"}}}}'
