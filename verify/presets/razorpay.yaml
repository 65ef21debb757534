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
      outcome:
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
      outcome:
        field: .status
        pending: [pending, queued, scheduled]
        confirming: [processing]
        failed: [failed, rejected, reversed, cancelled]
        paid: [processed]
      currency: .currency
      price: .amount
sample:
  headers: {X-Razorpay-Event-Id: "{id}"}
  body: '{"entity":"event","event":"payment.captured","payload":{"payment":{"entity":{"id":"pay_{id}","amount":4200,"currency":"INR","status":"captured","captured":true,"notes":{"order_id":"1001"}}}}}'
