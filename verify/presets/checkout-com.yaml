title: Checkout.com
algorithm: hmac-sha256
signed: "{body}"
signature: {header: Cko-Signature, encoding: hex}
event_id: id
own_event_id: true
event_type: type
object_id: data.id
status: type
statuses:
  ranks: [payment_pending, payment_approved]
  final: [payment_captured, payment_declined, payment_voided, payment_canceled, payment_expired]
  after_final: [payment_refunded]
retry_horizon: 30h
weak_evidence: >-
  It is not confirmed that the id in the body identifies the event, or that the key is used exactly as it is shown.
notes:
  - The key is the workflow's signature key.
sample:
  body: '{"id":"evt_{id}","type":"payment_captured","data":{"id":"pay_{id}","amount":4200,"currency":"GBP"}}'
