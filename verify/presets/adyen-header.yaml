title: Adyen, platform, management and token events
algorithm: hmac-sha256
secret: {encoding: hex}
signed: "{body}"
signature: {header: HmacSignature, encoding: base64}
event_type: type
object_id: data.id
status: data.status
weak_evidence: The header's name comes from third parties. Adyen documents no event id that all these events share.
notes:
  - Each kind of event has different statuses, so the preset ranks none. Put transfers in order by their sequenceNumber.
sample:
  body: '{"type":"balancePlatform.transfer.updated","environment":"test","data":{"id":"{id}","status":"booked","sequenceNumber":3}}'
