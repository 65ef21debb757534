title: Mollie, next-gen webhooks
algorithm: hmac-sha256
signed: "{body}"
# During a key rotation, Mollie sends this header twice. A proxy may join the two values with a comma.
signature: {header: X-Mollie-Signature, separator: ",", prefix: ["sha256=", ""], encoding: hex}
# A body that is not wrapped in an event has the payment's id and no type. Postern dedupes it on its digest.
event_id: [id, type]
former_event_ids: [[id]]
event_type: type
object_id: entityId
status: _embedded.entity.status
statuses:
  ranks: [[open, pending], authorized]
  final: [paid, failed, canceled, expired]
notes:
  - Classic webhooks, which you set with a payment's webhookUrl, are not signed. Postern rejects them.
sample:
  body: '{"resource":"event","id":"event_{id}","type":"payment.paid","entityId":"tr_{id}","_embedded":{"entity":{"id":"tr_{id}","status":"paid","amount":{"currency":"EUR","value":"42.00"}}}}'
