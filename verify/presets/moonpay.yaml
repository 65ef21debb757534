title: MoonPay
algorithm: hmac-sha256
secret:
  mistakes:
    sk_: &api-key a MoonPay API key; use the webhook key
    pk_: *api-key
signed: "{timestamp}.{body}"
signature: {header: Moonpay-Signature-V2, separator: ",", prefix: "s=", encoding: hex}
timestamp: {header: Moonpay-Signature-V2, separator: ",", prefix: "t=", format: unix, window: none}
event_id: [type, data.id, data.status, "data.updatedAt?"]
event_type: type
object_id: data.id
status: data.status
statuses:
  ranks: [[waitingPayment, waitingAuthorization, waitingForDeposit, pending]]
  final: [completed, failed]
weak_evidence: Most status names are not confirmed. It is also not confirmed which statuses are final.
notes:
  - MoonPay Commerce (Helio) signs in a different way. Write your own scheme for it.
sample:
  body: '{"type":"transaction_updated","data":{"id":"tx_{id}","status":"completed","baseCurrencyAmount":25.5,"updatedAt":"2026-01-01T00:00:00.000Z"}}'
