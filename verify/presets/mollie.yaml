title: Mollie, next-gen webhooks
algorithm: hmac-sha256
signed: "{body}"
# During a rotation there are two header lines, which a proxy may join.
signature: {header: X-Mollie-Signature, separator: ",", prefix: ["sha256=", ""], encoding: hex}
# A body without the event around it has the payment's id and no type. It is known by its digest.
event_id: [id, type]
former_event_ids: [[id]]
event_type: type
object_id: entityId
status: _embedded.entity.status
statuses:
  ranks: [[open, pending], authorized]
  final: [paid, failed, canceled, expired]
notes:
  - Classic webhooks, set by a payment's webhookUrl, are unsigned and so are refused.
sample:
  body: '{"resource":"event","id":"event_{id}","type":"payment.paid","entityId":"tr_{id}","_embedded":{"entity":{"id":"tr_{id}","status":"paid","amount":{"currency":"EUR","value":"42.00"}}}}'
