title: Plisio, form callbacks
algorithm: hmac-sha1
rewrite: php-serialize
signed: "{body}"
signature: {field: verify_hash, encoding: hex}
event_id:
  - txn_id
  - status
  - amount?
  # The amount includes only confirmed money, so it stays 0 while transactions arrive.
  - tx_urls? when status = new|pending|pending internal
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
  It is not known whether the form is URL-encoded or multipart, so Postern reads both. It is not confirmed which
  statuses are final.
notes:
  - The key is the secret API key.
  - If your callback URL has json=true, use the plisio-json preset.
sample:
  body: txn_id={id}&ipn_type=invoice&amount=25.50&currency=ETH&order_number=1001&confirmations=12&status=completed
