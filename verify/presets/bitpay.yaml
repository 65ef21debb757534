title: BitPay
algorithm: hmac-sha256
signed: "{body}"
signature: {header: x-signature, encoding: base64}
# The body is a bare invoice, or an event with the invoice as its data. Its
# currentTime changes with each attempt.
event_id: [data.id|id, data.status|status, "event.name?", "data.amountPaid|amountPaid?"]
varies: [currentTime, data.currentTime]
event_type: event.name|status
object_id: data.id|id
status: data.status|status
statuses:
  ranks: [new, paid, confirmed]
  final: [complete, expired, declined]
  # An invalid invoice can recover.
  after_final: [invalid]
answer: {status: 200, body: ""}
notes:
  - The key is the API token that created the invoice. Keep an old token listed while its invoices are open.
  - Fulfil on confirmed or complete, not on paid. A retry carries the status of its own time, so statuses can be skipped.
  - >-
    invoice_refundComplete names no refund, so a second one for an invoice looks like a retry and is not
    delivered. Count refunds by the refund_ events, which carry each refund's own id.
sample:
  body: '{"event":{"code":1005,"name":"invoice_confirmed"},"data":{"id":"inv_{id}","status":"confirmed","price":25.5,"currency":"USD","currentTime":1767225600000}}'
