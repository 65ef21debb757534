title: QuickNode Streams
algorithm: hmac-sha256
signed: "{header:X-QN-Nonce}{timestamp}{body}"
signature: {header: X-QN-Signature, encoding: hex}
timestamp: {header: X-QN-Timestamp, format: unix}
event_type: metadata.dataset
max_body: 32MiB
weak_evidence: Whether a retry keeps its nonce is unknown, so an event is known by its body.
notes:
  - The key is the stream's security token, with its prefix. A gzipped body is signed inflated.
  - Equal bodies merge, so have your filter keep the block number, or keep the metadata in the body.
  - A request without a signature gets 401, also if it is a connection test.
sample:
  body: '{"data":[{"hash":"0x{id}","amount":25.5,"symbol":"USDC"}],"metadata":{"dataset":"block","batch_start_range":20000001}}'
