title: GoCardless
algorithm: hmac-sha256
signed: "{body}"
signature: {header: Webhook-Signature, encoding: hex}
event_id: events[].id
own_event_id: true
varies: meta.webhook_id
notes:
  - >-
    Postern treats a batch as one event, and dedupes on the ids of all its items. A batch mixes event types and
    payments, so the raw event has no type and no object. Your app must skip an item whose id it has already seen.
  - No event has an amount, so a registered order always needs a review. A refund names no payment, and is not read.
  - A payment can fail days after it was confirmed. It is then reversed.
payment:
  each: events[]
  under: events[]
  event_id: .id
  time: .created_at
  order_id: .resource_metadata.order_id
  cases:
    - when: .resource_type = payments
      id: .links.payment
      outcome:
        field: .action
        pending: [created, customer_approval_granted, resubmission_requested]
        confirming: [submitted]
        failed: [failed, cancelled, customer_approval_denied]
        paid: [confirmed, paid_out]
        disputed: [charged_back]
        dispute_won: [chargeback_cancelled]
        unchanged: [late_failure_settled, chargeback_settled]
      words: {pending: [pending_customer_approval, pending_submission]}
      cases:
        - when: .details.will_attempt_retry = true
          outcome: {retrying: [failed]}
    - when: .resource_type = payouts
      kind: payout
      id: .links.payout
      outcome: {field: .action, failed: [bounced], paid: [paid]}
sample:
  body: '{"events":[{"id":"EV{id}","resource_type":"payments","action":"confirmed","links":{"payment":"PM{id}"},"resource_metadata":{"order_id":"1001"}}],"meta":{"webhook_id":"try_{id}"}}'
