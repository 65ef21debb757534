title: monobank acquiring
algorithm: ecdsa-p256-sha256
signed: "{body}"
signature: {header: X-Sign, encoding: base64}
# Two refunds in one second differ only in what is left.
event_id: [invoiceId, status, modifiedDate, "finalAmount?"]
event_type: status
event_time: modifiedDate
object_id: invoiceId
status: status
statuses:
  ranks: [created, processing, hold]
  final: [success, failure, reversed, expired]
weak_evidence: >-
  The curve, the fields and the statuses come from third parties. It is not known whether merchants share the key, or
  which status follows a partial refund.
notes:
  - >-
    Get the key from /api/merchant/pubkey, and paste the value of its field "key" without changing it. If signatures start
    to fail, get the key again.
  - >-
    A callback names no merchant, and anyone's invoice can name your URL. Set lookup, or check that a payment's id is an
    invoice that you created before you credit it.
  - monobank sends no callback when an invoice expires.
  - No field marks a test payment, so give the test token a separate source.
payment: &payment
  id: invoiceId
  order_id: reference
  outcome:
    field: status
    pending: [created]
    confirming: [processing, hold]
    expired: [expired]
    failed: [failure]
    paid: [success]
    refunded: [reversed]
  currency: ccy
  numeric_currencies: true
  unit: minor
  price: amount
  # A hold can be settled for less. After a refund, finalAmount is only what is left.
  received: {amount: finalAmount, when: status = success and no cancelList}
  refunded: cancelList[status=success].amount
  cases:
    # A partial refund.
    - when: status = reversed and finalAmount > 0 and cancelList[status=success].amount > 0
      outcome: {paid: [reversed]}
    - when: status = reversed and finalAmount > 0 and finalAmount < amount
      outcome: {paid: [reversed]}
      refunded: {amount: amount, less: finalAmount}
    # This is a hold that was settled for less, or a partial refund. A person must find out which.
    - when: status = success and finalAmount < amount and no cancelList
      refunded: "fixed:unknown"
lookup:
  url: https://api.monobank.ua
  headers: {X-Token: "{api_key}"}
  notes:
    - api_key is your acquiring token. The API knows only your own invoices, so another merchant's callback credits nothing.
  not_found: body.errCode = *NOT_FOUND
  requests:
    invoice: {get: /api/merchant/invoice/status, query: {invoiceId: "{id}"}, id: '[\w-]{1,64}'}
  shows: [reversed, refunded: cancelList]
  payment: *payment
sample:
  body: '{"invoiceId":"{id}","status":"success","amount":34950,"ccy":980,"finalAmount":34950,"modifiedDate":"2026-01-01T00:00:00Z","reference":"1001"}'
