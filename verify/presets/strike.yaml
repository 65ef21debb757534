title: Strike
hint: true
algorithm: hmac-sha256
signed: "{body}"
signature: {header: X-Webhook-Signature, encoding: hex}
event_type: eventType
max_body: 256KiB
retry_horizon: 9d
weak_evidence: The fields of a callback and the retry schedule come from third parties.
notes:
  - The key is the secret that you gave when you created the subscription.
  - A callback names what has changed, but has no status and no amount. It is a hint to ask Strike's API.
payment:
  when: eventType = invoice.*
  id: data.entityId
  outcome: {field: eventType, unchanged: [invoice.*]}
lookup:
  url: https://api.strike.me
  headers: {Authorization: "Bearer {api_key}"}
  notes:
    - >-
      api_key needs the scope partner.invoice.read. If you subscribe to receive requests, payouts or payments, it must be
      able to read those too. Other events are acknowledged and ignored.
    - >-
      An invoice's order id is its correlationId. Each receive of a receive request is a payment, and its order id is the
      request's id. Payouts and outgoing payments have the kind payout.
    - No field marks a test payment. Give the sandbox its own source, with the url https://api.dev.strike.me.
  requests:
    invoice:
      get: /v1/invoices/{id}
      id: &id '[\w-]{1,64}'
      example: 00000000-0000-4000-8000-000000000000
      hint: {when: eventType = invoice.*, id: data.entityId}
    receive:
      kind: related
      get: /v1/receive-requests/{account?}/receives
      query: {$receiveId: "{id}"}
      id: *id
      asked: items[].receiveId
      hint: {when: eventType = receive-request.receive-*, id: data.receiveId, account: data.entityId}
    payout:
      kind: payout
      get: /v1/payouts/{id}
      id: *id
      hint: {when: eventType = payout.*, id: data.entityId}
    payment:
      kind: payout
      get: /v1/payments/{id}
      id: *id
      hint: {when: eventType = payment.*, id: data.entityId}
  payment:
    cases:
      - when: invoiceId
        id: invoiceId
        order_id: correlationId
        outcome: {field: state, pending: [UNPAID], confirming: [PENDING], failed: [CANCELLED], paid: [PAID]}
        price: &amount {amount: amount.amount, currency: amount.currency}

      - when: items
        each: items[]
        id: items[].receiveId
        order_id: items[].receiveRequestId
        outcome: {field: "items[].state", confirming: [PENDING], paid: [COMPLETED]}
        received: {amount: "items[].amountReceived.amount", currency: "items[].amountReceived.currency"}

      - when: state
        kind: payout
        id: paymentId|payoutId|id
        outcome: {field: state, pending: [NEW, INITIATED, PENDING], failed: [FAILED], paid: [COMPLETED], reversed: [REVERSED]}
        price: *amount
sample:
  body: '{"id":"evt_{id}","eventType":"invoice.updated","webhookVersion":"v1","data":{"entityId":"{id}","changes":["state"]}}'
