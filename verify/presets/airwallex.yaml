title: Airwallex
algorithm: hmac-sha256
signed: "{header:x-timestamp}{body}"
signature: {header: x-signature, encoding: hex}
timestamp: {header: x-timestamp, format: unix-ms, window: none}
event_id: id
own_event_id: true
event_type: name
event_time: created_at
object_id: data.object.id|data.id
status: data.object.status|data.status
statuses:
  ranks: [[REQUIRES_PAYMENT_METHOD, REQUIRES_CUSTOMER_ACTION], [PENDING, PENDING_REVIEW], REQUIRES_CAPTURE]
  final: [SUCCEEDED, CANCELLED]
weak_evidence: >-
  The event id, the event names and the fields of refunds and disputes come from third parties. The fields of a payout are
  not confirmed. It is not known whether a retry gets a new timestamp, so there is no time window.
notes:
  - Subscribe to the events of payment intents, refunds and disputes. Those of payment attempts are not read.
  - No field marks a demo payment, so give the demo environment a separate source.
payment:
  under: data.object
  currency: .currency
  cases:
    - when: name = payment_intent.*
      id: .id
      order_id: .merchant_order_id
      outcome:
        field: name
        # After a failed attempt, the payer can try again.
        pending:
          - payment_intent.created
          - payment_intent.requires_payment_method
          - payment_intent.requires_customer_action
          - payment_intent.payment_failed
        confirming: [payment_intent.pending, payment_intent.pending_review, payment_intent.requires_capture]
        failed: [payment_intent.cancelled]
        paid: [payment_intent.succeeded]
      words:
        pending: [REQUIRES_PAYMENT_METHOD, REQUIRES_CUSTOMER_ACTION]
        confirming: [PENDING, PENDING_REVIEW, REQUIRES_CAPTURE]
        failed: [CANCELLED]
        paid: [SUCCEEDED]
      price: .amount
      received: .captured_amount

    - when: name = refund.*
      id: .payment_intent_id
      outcome: {field: name}
      refund: {id: .id, amount: .amount, when: name = *.accepted|*.settled|*.succeeded, undone: name = *.failed}

    - when: name = payment_dispute.*
      id: .payment_intent_id
      outcome: {field: name, disputed: ["*"], dispute_won: [payment_dispute.won, payment_dispute.reversed]}
      dispute: {id: .dispute_id|.id, amount: .dispute_amount|.amount, currency: .dispute_currency|.currency}

    - when: name = payout.transfer.*
      kind: payout
      id: .id|data.id
      outcome:
        field: name
        pending: [payout.transfer.in_approval, payout.transfer.scheduled]
        confirming: [payout.transfer.processing, payout.transfer.sent]
        failed: [payout.transfer.failed, payout.transfer.cancelled]
        paid: [payout.transfer.paid]
      price: {amount: .transfer_amount|data.transfer_amount, currency: .transfer_currency|data.transfer_currency}
sample:
  body: '{"id":"evt_{id}","name":"payment_intent.succeeded","data":{"object":{"id":"int_{id}","amount":16.66,"currency":"USD","captured_amount":16.66,"merchant_order_id":"1001","status":"SUCCEEDED"}}}'
