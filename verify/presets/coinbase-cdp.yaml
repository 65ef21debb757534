title: Coinbase CDP and Coinbase Business
algorithm: hmac-sha256
signed: "{timestamp}.{header_names}.{header_values}.{body}"
signature: {header: &header X-Webhook-Signature|X-Hook0-Signature, separator: ",", prefix: "v1=", encoding: hex}
timestamp: {header: *header, separator: ",", prefix: "t=", format: unix}
header_list: {header: *header, separator: ",", prefix: "h="}
event_id: header:X-Event-Id|eventId|eventID
own_event_id: true
event_type: header:X-Event-Type|eventType
object_id: data.transferId|id
status: data.status|status
statuses:
  ranks: [[pending, processing]]
  final: [completed, failed, expired]
forward_headers: [X-Event-Id, X-Event-Type]
weak_evidence: The event id header and the body's fields come from third parties.
notes:
  - Postern checks only the v1 signature, because v0 does not sign the event's id and type.
  - Postern uses a header only if the signature lists that header.
sample:
  headers: {X-Event-Id: "evt_{id}", X-Event-Type: payments.transfers.completed}
  body: '{"eventID":"evt_{id}","eventType":"payments.transfers.completed","data":{"transferId":"transfer_{id}","status":"completed","sourceAmount":"25.50"}}'
