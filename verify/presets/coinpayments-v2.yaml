title: CoinPayments, current API
algorithm: hmac-sha256
signed: "\uFEFF{method}{url}{header:X-CoinPayments-Client}{timestamp}{body}"
signature: {header: X-CoinPayments-Signature, encoding: base64}
timestamp: {header: X-CoinPayments-Timestamp, format: iso8601}
event_id: [invoice.id, type]
event_type: type
object_id: invoice.id
status: type
statuses:
  ranks: [invoiceCreated, invoicePending, invoicePaid]
  final: [invoiceCompleted, invoiceCancelled, invoiceTimedOut]
addresses: [23.183.244.249, 23.183.244.250, 23.183.244.98]
weak_evidence: Whether the body's id survives a retry is unknown, so it is not used. A second event of one type for one invoice is kept as a variant.
notes:
  - The key is the client secret. Credit on invoiceCompleted.
sample:
  headers: {X-CoinPayments-Client: sample-client}
  body: '{"id":"try_{id}","type":"invoiceCompleted","invoice":{"id":"inv_{id}","invoiceId":"1001","amount":{"total":"25.50"}}}'
