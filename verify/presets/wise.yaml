title: Wise
algorithm: rsa-sha256
signed: "{body}"
signature: {header: X-Signature-SHA256, encoding: base64}
shared_key: [subscription_id, data.resource.profile_id]
# sent_at may change on a retry.
event_id: [subscription_id, event_type, data.*]
varies: sent_at
event_type: event_type
object_id: data.resource.id
object_kind: data.resource.type
status: data.current_state
statuses:
  # A transfer can move back and forth between these statuses.
  ranks: [[incoming_payment_waiting, processing, funds_converted]]
  final: [outgoing_payment_sent, cancelled]
  after_final: [bounced_back, funds_refunded, charged_back]
forward_headers: [X-Delivery-Id, X-Test-Notification]
retry_horizon: 14d
weak_evidence: >-
  It is not known which fields change on a retry, so Postern dedupes on the subscription, the event type and the data.
notes:
  - Production and sandbox have different keys.
sample:
  body: '{"subscription_id":"subscription1","event_type":"transfers#state-change","sent_at":"2026-01-01T00:00:00Z","data":{"resource":{"type":"transfer","id":"{id}","profile_id":11},"current_state":"outgoing_payment_sent"}}'
