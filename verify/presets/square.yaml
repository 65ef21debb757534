title: Square
algorithm: hmac-sha256
signed: "{url}{body}"
signature: {header: x-square-hmacsha256-signature, encoding: base64}
event_id: event_id
own_event_id: true
event_type: type
object_id: data.id
object_kind: data.type
status: data.object.payment.status|data.object.refund.status
statuses:
  ranks: [[PENDING, APPROVED]]
  final: [COMPLETED, CANCELED, FAILED, REJECTED]
notes:
  - The key is the subscription's signature key.
  - Set public_url to exactly the notification URL that you registered.
sample:
  body: '{"merchant_id":"merchant1","type":"payment.updated","event_id":"evt_{id}","data":{"type":"payment","id":"pay_{id}","object":{"payment":{"status":"COMPLETED"}}}}'
