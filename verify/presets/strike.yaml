title: Strike
hint: true
algorithm: hmac-sha256
signed: "{body}"
signature: {header: X-Webhook-Signature, encoding: hex}
event_type: eventType
max_body: 256KiB
retry_horizon: 9d
weak_evidence: The fields of a callback and the retry schedule come from third parties.
notes:
  - The key is the secret that you gave when you created the subscription.
  - A callback names what has changed, but has no status and no amount. It is a hint to ask Strike's API.
payment:
  when: eventType = invoice.*
  id: data.entityId
  outcome: {field: eventType, unchanged: [invoice.*]}
sample:
  body: '{"id":"evt_{id}","eventType":"invoice.updated","webhookVersion":"v1","data":{"entityId":"{id}","changes":["state"]}}'
