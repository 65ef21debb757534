title: Revolut
algorithm: hmac-sha256
secret:
  prefix: wsk_
  mistakes:
    sk_: &api-key a Revolut API key; use the webhook's signing secret, which starts with wsk_
    pk_: *api-key
signed: "v1.{timestamp}.{body}"
signature: {header: Revolut-Signature, separator: ",", prefix: "v1=", encoding: hex}
timestamp: {header: Revolut-Request-Timestamp, format: unix-ms}
event_type: event
object_id: order_id|data.id|payout_id|dispute_id
status: event
statuses:
  ranks: [[ORDER_AUTHORISED, PAYOUT_INITIATED]]
  final: [ORDER_COMPLETED, ORDER_CANCELLED, ORDER_FAILED, PAYOUT_COMPLETED, PAYOUT_FAILED, DISPUTE_WON, DISPUTE_LOST]
notes:
  - >-
    Merchant events have no id. If the same event type occurs twice for an order, such as a second decline, the two
    bodies are equal. Postern treats them as one event.
  - The Merchant API retries only three times, ten minutes apart.
  - >-
    A refund is a new order at Revolut, and its ORDER_COMPLETED looks exactly like money that comes in. With lookup,
    Postern tells them apart. Without it, credit a payment only if its payment_id is that of an order that you created.
  - >-
    No event has an amount, and a dispute names no payment. With lookup, Postern reads both from the API. Without it, a
    registered order always needs a review, and disputes are not read.
payment:
  cases:
    - when: event = ORDER_*
      id: order_id
      order_id: merchant_order_ext_ref
      outcome:
        field: event
        # These end only one attempt.
        pending: [ORDER_PAYMENT_DECLINED, ORDER_PAYMENT_FAILED]
        confirming: [ORDER_AUTHORISED]
        expired: [ORDER_FAILED]
        failed: [ORDER_CANCELLED]
        paid: [ORDER_COMPLETED]
      words: {pending: [pending], confirming: [processing, authorised], failed: [cancelled, failed], paid: [completed]}
    - when: event = PAYOUT_*
      kind: payout
      id: payout_id
      outcome: {field: event, pending: [PAYOUT_INITIATED], failed: [PAYOUT_FAILED], paid: [PAYOUT_COMPLETED]}
lookup:
  url: https://merchant.revolut.com
  rate: 5/s
  headers: {Authorization: "Bearer {api_key}", Revolut-Api-Version: "2026-04-20"}
  notes:
    - >-
      api_key is the Merchant API's secret key, and there is no lesser one. The sandbox is
      https://sandbox-merchant.revolut.com.
    - The list of orders has no pages, so there is no sync.
  requests:
    order:
      get: /api/orders/{id}
      id: '[\w-]{1,64}'
      example: &example 00000000-0000-4000-8000-000000000000
      asked: id
      follow:
        - {when: type and type != payment|payment_request, id: related_order_id}
        - {when: payment.order_id, id: payment.order_id}
    payout: {kind: payout, get: "/api/payouts/{id}", id: '[\w-]{1,64}', example: *example}
    dispute:
      kind: related
      get: /api/disputes/{id}
      id: '[\w-]{1,64}'
      example: *example
      asked: id
      hint: {when: event = DISPUTE_*, id: dispute_id}
  partial: payment.order_id
  shows: [reversed, refunded: refunded_amount]
  payment:
    id: id
    currency: currency
    unit: minor
    cases:
      - when: payment.order_id
        id: payment.order_id
        outcome: {field: state, disputed: [needs_response, under_review, lost, "*"], dispute_won: [won]}
        dispute: {id: id, amount: amount}
      - when: destination_type
        kind: payout
        outcome: {field: state, pending: [processing], failed: [failed], paid: [completed]}
        price: amount
      # Refunds and chargebacks are orders too.
      - when: type and type != payment|payment_request
        kind: none
      - order_id: merchant_order_data.reference|merchant_order_ext_ref
        outcome:
          field: state
          pending: [pending]
          confirming: [processing, authorised]
          expired: [failed]
          failed: [cancelled]
          paid: [completed]
        price: amount
        received: {amount: amount, less: outstanding_amount, when: state = completed}
        refunded: refunded_amount
sample:
  body: '{"event":"ORDER_COMPLETED","order_id":"{id}","merchant_order_ext_ref":"1001"}'
