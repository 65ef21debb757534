title: QuickNode Streams
algorithm: hmac-sha256
signed: "{header:X-QN-Nonce}{timestamp}{body}"
signature: {header: X-QN-Signature, encoding: hex}
timestamp: {header: X-QN-Timestamp, format: unix}
event_type: metadata.dataset
max_body: 32MiB
weak_evidence: It is not known whether a retry keeps its nonce, so Postern dedupes on the body.
notes:
  - The key is the stream's security token, including its prefix.
  - For a gzipped body, the signature covers the decompressed bytes.
  - >-
    Two equal bodies are treated as one event. So make your stream's filter keep the block number, or keep the metadata
    in the body.
  - A request without a signature gets 401, even if it is a connection test.
sample:
  body: '{"data":[{"hash":"0x{id}","amount":25.5,"symbol":"USDC"}],"metadata":{"dataset":"block","batch_start_range":20000001}}'
