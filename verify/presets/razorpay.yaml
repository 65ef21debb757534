title: Razorpay
algorithm: hmac-sha256
secret:
  mistakes:
    rzp_live_: &key-id a Razorpay key id; use the secret that you chose for the webhook
    rzp_test_: *key-id
signed: "{body}"
signature: {header: X-Razorpay-Signature, encoding: hex}
event_type: event
event_time: created_at
object_id: payload.payment.entity.id
status: payload.payment.entity.status
statuses:
  # A failed payment can still be authorised later.
  ranks: [created, [authorized, failed]]
  final: [captured, refunded]
forward_headers: [X-Razorpay-Event-Id]
retry_horizon: 24h
notes:
  - The event id is in an unsigned header, so Postern dedupes on the body.
  - Retries keep the old secret's signature. Keep the old secret for a day after a rotation.
  - A closed dispute does not say who won, so the payment stays disputed until you resolve it.
  - No field marks a test payment, so give test mode a separate source and secret.
payment:
  unit: minor
  cases:
    - when: payload.payment.entity
      under: payload.payment.entity
      id: .id
      # The field order_id is Razorpay's own. Its receipt comes only with order.paid.
      order_id: .notes.order_id|payload.order.entity.receipt
      order_may_follow: .order_id and event != order.paid
      outcome: &outcome
        field: .status
        pending: [created]
        confirming: [authorized]
        failed: [failed]
        paid: [captured]
        refunded: [refunded]
      currency: .currency
      price: .amount
      received: {amount: .amount, when: .captured = true}
      refunded: .amount_refunded
      cases:
        - when: payload.dispute.entity
          under: payload.dispute.entity
          outcome: {field: .status, disputed: [open, under_review, lost, "*"], dispute_won: [won], unchanged: [closed]}
          dispute: {id: .id, amount: .amount}

    - when: event = payout.*
      under: payload.payout.entity
      kind: payout
      id: .id
      order_id: .reference_id
      outcome: &payout-outcome
        field: .status
        pending: [pending, queued, scheduled]
        confirming: [processing]
        failed: [failed, rejected, reversed, cancelled]
        paid: [processed]
      currency: .currency
      price: .amount
lookup:
  url: https://api.razorpay.com
  rate: 5/s
  basic: "{api_key}:{api_secret}"
  notes:
    - >-
      api_key is the key id, and api_secret is the key secret. Razorpay has no key that can only read. A key finds only
      the payments of its own mode, test or live.
    - A payment's status does not show a dispute, so disputes are read only from callbacks.
  denied: body.error.description = *authentication failed*|*api key*|*api secret*
  not_found: status = 400
  requests:
    payment:
      get: /v1/payments/{id}
      id: '[\w-]{1,64}'
      example: pay_00000000000000
      also:
        order: {get: "/v1/orders/{id}", id: order_id, when: captured = true and no notes.order_id, asked: id, optional: true}
    payout: {kind: payout, get: "/v1/payouts/{id}", id: 'pout_[\w-]{1,64}', example: pout_0}
  list:
    get: /v1/payments
    query: {from: "{since:unix}", count: "100", skip: "{offset}"}
    items: items[]
  created_at: created_at
  shows: [reversed, refunded: amount_refunded]
  payment:
    id: id
    currency: currency
    unit: minor
    price: amount
    cases:
      - {when: id = pout_*, kind: payout, order_id: reference_id, outcome: *payout-outcome}
      - order_id: notes.order_id|order.receipt
        outcome: *outcome
        received: {amount: amount, when: captured = true}
        refunded: amount_refunded
sample:
  headers: {X-Razorpay-Event-Id: "{id}"}
  body: '{"entity":"event","event":"payment.captured","payload":{"payment":{"entity":{"id":"pay_{id}","amount":4200,"currency":"INR","status":"captured","captured":true,"notes":{"order_id":"1001"}}}}}'
