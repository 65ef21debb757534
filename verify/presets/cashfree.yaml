title: Cashfree Payments
algorithm: hmac-sha256
signed: "{header:x-webhook-timestamp}{body}"
signature: {header: x-webhook-signature, encoding: base64}
timestamp: {header: x-webhook-timestamp, format: [unix-ms, unix], window: none}
event_id:
  - type
  - data.refund.cf_refund_id|data.auto_refund.cf_refund_id|data.dispute.dispute_id|data.payment.cf_payment_id
  - data.refund.refund_status|data.auto_refund.refund_status|data.dispute.dispute_status|data.payment.payment_status
  - data.dispute.updated_at?
varies: event_time
event_type: type
object_id: data.payment.cf_payment_id|data.refund.cf_payment_id|data.auto_refund.cf_payment_id|data.order_details.cf_payment_id
status: data.payment.payment_status
statuses:
  # A failed attempt can still succeed later.
  ranks: [NOT_ATTEMPTED, PENDING, [FAILED, USER_DROPPED, CANCELLED, VOID]]
  final: [SUCCESS]
retry_horizon: 1h
weak_evidence: >-
  The fields of refunds and disputes come from third parties. It is not known whether a retry gets a new timestamp, so
  there is no time window.
notes:
  - The secret is the API's client secret.
  - Each attempt at an order is a payment with its own id. A failed payment does not mean that the order has failed.
  - If an offer lowers what the payer sends, the payment is short and needs a review. Set allow_short if you use offers.
  - No field marks a sandbox payment, so give the sandbox a separate source.
payment:
  cases:
    - when: data.refund
      under: data.refund
      <<: &refund
        id: .cf_payment_id
        order_id: .order_id
        outcome: {field: type}
        currency: .refund_currency
        refund:
          id: .cf_refund_id
          amount: .refund_amount
          when: .refund_status = SUCCESS
          undone: .refund_status = FAILED|CANCELLED

    - when: data.auto_refund
      under: data.auto_refund
      <<: *refund

    - when: data.dispute
      under: data.dispute
      id: data.order_details.cf_payment_id
      order_id: data.order_details.order_id
      time: .updated_at
      outcome: {field: .dispute_status, disputed: ["*"], dispute_won: ["*_MERCHANT_WON"]}
      currency: .dispute_amount_currency|data.order_details.payment_currency
      dispute: {id: .dispute_id, amount: .dispute_amount}

    - when: type = PAYMENT_*
      under: data.payment
      id: .cf_payment_id
      order_id: data.order.order_id
      outcome:
        field: .payment_status
        pending: [PENDING, NOT_ATTEMPTED]
        failed: [FAILED, USER_DROPPED, CANCELLED, VOID]
        paid: [SUCCESS]
      price: {amount: data.order.order_amount, currency: data.order.order_currency}
      currency: .payment_currency|data.order.order_currency
      received: {amount: .payment_amount, when: .payment_status = SUCCESS}
      cases:
        - when: .is_captured = false
          outcome: {confirming: [SUCCESS]}
          received: []
sample:
  body: '{"data":{"order":{"order_id":"1001","order_amount":499.00,"order_currency":"INR"},"payment":{"cf_payment_id":"{id}","payment_status":"SUCCESS","payment_amount":499.00,"payment_currency":"INR"}},"type":"PAYMENT_SUCCESS_WEBHOOK"}'
