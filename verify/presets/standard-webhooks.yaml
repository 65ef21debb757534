title: Standard Webhooks, and Svix
algorithm: hmac-sha256
public_key: {algorithm: ed25519, prefix: "v1a,"}
secret:
  encoding: base64
  prefix: whsec_
  mistakes:
    whpk_: a public key; give it as public_key
    whsk_: the sender's private key; give its whpk_ key as public_key
    sk_: an API key; use the endpoint's signing secret, which starts with whsec_
signed: "{header:webhook-id|svix-id}.{timestamp}.{body}"
signature: {header: webhook-signature|svix-signature, separator: " ", prefix: "v1,", encoding: base64}
timestamp: {header: webhook-timestamp|svix-timestamp, format: unix}
event_id: header:webhook-id
own_event_id: true
event_type: type
retry_horizon: 76h
notes:
  - A secret verifies v1 signatures, and a whpk_ public key verifies v1a signatures.
  - The header names that start with svix- work too.
  - >-
    The standard has no field for the payment. To have each payment's events delivered in order, set object_id and
    status on the source.
sample:
  headers: {webhook-id: "msg_{id}"}
  body: '{"type":"invoice.paid","data":{"id":"inv_{id}","amount":4200}}'
