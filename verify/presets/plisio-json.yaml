title: Plisio, with json=true
algorithm: hmac-sha1
rewrite: compact-json
signed: "{body}"
signature: {field: verify_hash, encoding: hex}
event_id:
  - txn_id
  - status
  - amount?
  # The amount includes only confirmed money, so it stays 0 while transactions arrive.
  - tx_urls.*? when status = new|pending|pending internal
  - confirmations? when status = new|pending|pending internal
former_event_ids:
  - [txn_id, status, "amount?"]
varies: confirmations
event_type: ipn_type
object_id: txn_id
status: status
statuses:
  ranks: [new, pending]
  final: [completed, mismatch, expired, error, cancelled, cancelled duplicate]
max_body: 256KiB
weak_evidence: >-
  The provider's code samples escape non-ASCII text in two different ways, so Postern accepts both. It is not confirmed
  which statuses are final.
notes:
  - The key is the secret API key.
sample:
  body: '{"txn_id":"{id}","ipn_type":"invoice","amount":"25.50","currency":"ETH","order_number":"1001","confirmations":"12","status":"completed"}'
