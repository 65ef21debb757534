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
  - >-
    No event has an amount, and a refund names no payment. With lookup, Postern reads both from the API. Without it, a
    registered order always needs a review, and refunds are not read.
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
lookup:
  url: https://api.gocardless.com
  headers: {Authorization: "Bearer {api_key}", GoCardless-Version: "2015-07-06"}
  notes:
    - api_key is an access token, which may be read-only. The sandbox is https://api-sandbox.gocardless.com.
  requests:
    payment:
      get: /payments/{id}
      id: '[\w-]{1,64}'
      example: PM0
      follow: {when: links.payment, id: links.payment}
    payout: {kind: payout, get: "/payouts/{id}", id: 'PO[\w-]{1,64}', example: PO0}
    refund:
      kind: related
      get: /refunds/{id}
      id: '[\w-]{1,64}'
      asked: id
      hint: {id: "events[resource_type=refunds].links.refund"}
  list:
    get: /payments
    query: {"created_at[gte]": "{since:rfc3339}", limit: "100", after: "{cursor}"}
    items: payments[]
    cursor: meta.cursors.after
  object: payments|payouts|refunds
  created_at: created_at
  shows: [disputed, reversed, refunded: amount_refunded]
  payment:
    id: id
    order_id: metadata.order_id
    currency: currency
    unit: minor
    price: amount
    cases:
      # This is a refund. Its payment has the total.
      - {when: links.payment, kind: none}
      - {when: id = PO*, kind: payout, outcome: {field: status, pending: [pending], failed: [bounced], paid: [paid]}}
      - outcome:
          field: status
          pending: [pending_customer_approval, pending_submission]
          confirming: [submitted]
          failed: [failed, cancelled, customer_approval_denied]
          paid: [confirmed, paid_out]
          disputed: [charged_back]
        received: {amount: amount, when: status = confirmed|paid_out|charged_back}
        refunded: amount_refunded
        cases:
          # Only the callback says whether this failure was the last attempt.
          - {when: retry_if_possible = true, outcome: {retrying: [failed]}}
sample:
  body: '{"events":[{"id":"EV{id}","resource_type":"payments","action":"confirmed","links":{"payment":"PM{id}"},"resource_metadata":{"order_id":"1001"}}],"meta":{"webhook_id":"try_{id}"}}'
