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
    A refund is a new order at Revolut, and its ORDER_COMPLETED looks exactly like money that comes in. Credit a payment
    only if its payment_id is that of an order that you created to be paid.
  - No event has an amount, so a registered order always needs a review. A dispute names no payment, and is not read.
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
sample:
  body: '{"event":"ORDER_COMPLETED","order_id":"{id}","merchant_order_ext_ref":"1001"}'
