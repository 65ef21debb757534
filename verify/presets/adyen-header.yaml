title: Adyen, platform, management and token events
algorithm: hmac-sha256
secret: {encoding: hex}
signed: "{body}"
signature: {header: HmacSignature, encoding: base64}
event_type: type
object_id: data.id
status: data.status
weak_evidence: The header's name is known from third parties, and no common event id is documented.
notes:
  - Statuses differ by kind of event, so none is ranked. Order transfers by their sequenceNumber.
sample:
  body: '{"type":"balancePlatform.transfer.updated","environment":"test","data":{"id":"{id}","status":"booked","sequenceNumber":3}}'
