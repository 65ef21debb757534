title: Mercado Pago
hint: true
algorithm: hmac-sha256
signed: "{?id:{query:data.id:anycase};}{?request-id:{header:x-request-id};}ts:{timestamp};"
signature: {header: x-signature, separator: ",", prefix: "v1=", encoding: hex}
timestamp: {header: x-signature, separator: ",", prefix: "ts=", format: [unix, unix-ms], window: none}
max_body: 256KiB
weak_evidence: >-
  The guide signs the id in lower case and the SDK signs it as it is, so Postern accepts both. The timestamp is seen in
  seconds and in milliseconds.
notes:
  - The key is the secret signature of your application's webhooks.
  - The body is not signed. A notification is a hint to ask Mercado Pago's API about the data.id in its query.
  - QR notifications have no signature, and are rejected.
sample:
  body: '{"action":"payment.updated","api_version":"v1","data":{"id":"90000001001"},"id":"{id}","live_mode":true,"type":"payment"}'
  query: [data.id, type]
