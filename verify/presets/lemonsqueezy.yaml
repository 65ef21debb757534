title: Lemon Squeezy
algorithm: hmac-sha256
signed: "{body}"
signature: {header: X-Signature, encoding: hex}
event_id: [meta.event_name, data.type, data.id, data.attributes.updated_at, "data.attributes.refunded_amount?"]
# The links to a receipt or a portal are signed, and expire.
varies: [meta.webhook_id, data.attributes.urls]
event_type: meta.event_name
event_time: data.attributes.updated_at
object_id: data.id
object_kind: data.type
status: data.attributes.status
statuses:
  ranks: [pending]
  final: [paid, failed, void]
  after_final: [partial_refund, refunded, fraudulent]
retry_horizon: 1h
weak_evidence: >-
  It is not known which fields change on a retry. It is not confirmed that a currency without cents, such as JPY, is
  counted in hundredths too.
notes:
  - >-
    Put your order id in the checkout's custom data, as order_id. A buyer can change it in a checkout link, so register
    your orders. The price includes tax.
  - >-
    A renewal is a payment with an id such as subscription-invoices:42, and without an order id. A subscription's first
    invoice is not read, because its order reports the same money.
  - Lemon Squeezy retries for less than three minutes.
payment:
  under: data.attributes
  outcome:
    field: .status
    pending: [pending]
    failed: [failed, fraudulent, void]
    paid: [paid, partial_refund]
    refunded: [refunded]
  currency: .currency
  unit: minor
  decimals: {"2": ["*"]}
  price: .total
  refunded: {amount: .refunded_amount, when: .refunded_amount != 0}
  flags: {test: [.test_mode = true, meta.test_mode = true]}
  cases:
    - when: data.type = orders
      id: data.id
      order_id: meta.custom_data.order_id
    # Invoices and orders are numbered separately.
    - when: data.type = subscription-invoices and .billing_reason and .billing_reason != initial
      id: [data.type, data.id]
sample:
  body: '{"meta":{"event_name":"order_created","custom_data":{"order_id":"1001"}},"data":{"type":"orders","id":"{id}","attributes":{"currency":"USD","total":2399,"status":"paid","refunded_amount":0,"updated_at":"2026-01-01T00:00:00.000000Z","test_mode":false}}}'
