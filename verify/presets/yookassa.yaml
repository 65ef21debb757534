title: YooKassa
hint: true
algorithm: none
retry_horizon: 1d
max_body: 256KiB
addresses:
  - 185.71.76.0/27
  - 185.71.77.0/27
  - 77.75.153.0/25
  - 77.75.154.128/25
  - 77.75.156.11
  - 77.75.156.35
  - 2a02:5180::/32
weak_evidence: The addresses are from 2022. The IPv6 range is wider than the four networks that YooKassa lists in it.
notes:
  - YooKassa signs nothing, so a notification is only a hint to ask its API. The source needs no keys.
lookup:
  url: https://api.yookassa.ru
  basic: "{account}:{api_key}"
  notes:
    - >-
      api_key is the shop's secret key, and the source's account is the shop id. No key is read-only. A test shop has its
      own id and key, at the same address.
    - Give each payment your order id as metadata.order_id.
    - Payouts have a gateway id and a key of their own, so give them a separate source.
  requests:
    payment:
      get: /v3/payments/{id}
      id: &id '[\w-]{1,64}'
      example: 00000000-000f-5000-8000-000000000000
      hint:
        - {when: event = payment.*, id: object.id}
        - {when: event = refund.* and object.payment_id, id: object.payment_id}
      follow: {when: payment_id, id: payment_id}
    refund:
      kind: related
      get: /v3/refunds/{id}
      id: *id
      asked: id
      hint: {when: event = refund.* and no object.payment_id, id: object.id}
    payout:
      kind: payout
      get: /v3/payouts/{id}
      id: *id
      hint: {when: event = payout.*, id: object.id}
  paid_at: captured_at
  shows: [refunded, reversed]
  payment:
    # A refund succeeds too. It only leads to its payment, which has the total.
    when: no payment_id
    id: id
    order_id: metadata.order_id
    outcome: {field: status, pending: [pending], confirming: [waiting_for_capture], paid: [succeeded], failed: [canceled]}
    price: {amount: amount.value, currency: amount.currency}
    refunded: {amount: refunded_amount.value, currency: refunded_amount.currency|amount.currency}
    flags: {test: test = true}
    cases:
      - {when: [id = po-*, payout_destination], kind: payout}
sample:
  body: '{"type":"notification","event":"payment.succeeded","object":{"id":"{id}","status":"succeeded","paid":true,"amount":{"value":"1490.00","currency":"RUB"},"metadata":{"order_id":"1001"},"test":false}}'
