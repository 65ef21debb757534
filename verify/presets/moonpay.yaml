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
event_time: data.updatedAt
object_id: data.id
status: data.status
statuses:
  ranks: [[waitingPayment, waitingAuthorization, waitingForDeposit, pending]]
  final: [completed, failed]
weak_evidence: >-
  Most status names are not confirmed. It is also not confirmed which statuses are final, or where the order id and the
  currency are.
notes:
  - MoonPay Commerce (Helio) signs in a different way. Write your own scheme for it.
  - >-
    A payment is a customer's purchase of crypto, which goes to the wallet that the purchase names. Check that wallet
    before you credit anything. The price is the fiat amount without fees. Sales are not read.
payment:
  when: type = transaction_*
  under: data
  id: .id
  order_id: .externalTransactionId
  outcome:
    field: .status
    pending: [waitingPayment, waitingAuthorization]
    confirming: [pending]
    failed: [failed]
    paid: [completed]
  price: {amount: .baseCurrencyAmount, currency: .baseCurrency.code}
  transactions: .cryptoTransactionId
sample:
  body: '{"type":"transaction_updated","data":{"id":"tx_{id}","status":"completed","externalTransactionId":"1001","baseCurrencyAmount":25.5,"baseCurrency":{"code":"usd"},"updatedAt":"2026-01-01T00:00:00.000Z"}}'
