title: BitPay
algorithm: hmac-sha256
signed: "{body}"
signature: {header: x-signature, encoding: base64}
# The body is either an invoice, or an event that has the invoice in its data field. The invoice's currentTime changes
# on each attempt.
event_id: [data.id|id, data.status|status, "event.name?", "data.amountPaid|amountPaid?"]
varies: [currentTime, data.currentTime]
event_type: event.name|status
object_id: data.id|id
status: data.status|status
statuses:
  ranks: [new, paid, confirmed]
  final: [complete, expired, declined]
  # An invalid invoice can become valid again.
  after_final: [invalid]
answer: {status: 200, body: ""}
notes:
  - >-
    The key is the API token that created the invoice. Keep an old token in the list of keys while its invoices are
    open.
  - Fulfil an order when the status is confirmed or complete, not when it is paid.
  - A retry has the invoice's status at the time of the retry, so you may never see some statuses.
  - >-
    The event invoice_refundComplete has no refund id. So a second one for the same invoice looks like a retry, and is
    not delivered. To count refunds, use the refund_ events, which have each refund's own id.
sample:
  body: '{"event":{"code":1005,"name":"invoice_confirmed"},"data":{"id":"inv_{id}","status":"confirmed","price":25.5,"currency":"USD","currentTime":1767225600000}}'
