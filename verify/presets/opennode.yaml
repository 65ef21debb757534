title: OpenNode
hint: true
algorithm: hmac-sha256
signed: "{field:id}"
signature: {field: hashed_order, encoding: hex}
max_body: 256KiB
weak_evidence: The expected response and the retry schedule are not known.
notes:
  - The key is the API key that created the charge.
  - Only the id is signed, so whoever sees one callback can claim any status. A callback is a hint to ask OpenNode's API.
sample:
  body: id={id}&status=paid&order_id=1001&price=250000&fee=0&missing_amt=0
