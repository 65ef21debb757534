title: Paystack
algorithm: hmac-sha512
secret:
  mistakes:
    pk_: a Paystack public key; use the secret key, which starts with sk_
signed: "{body}"
signature: {header: x-paystack-signature, encoding: hex}
event_type: event
object_id: data.transfer_code|data.reference|data.transaction_reference|data.transaction.reference
object_kind: {invoice: data.invoice_code, dispute: data.transaction.reference, refund: data.transaction_reference}
status: data.status
statuses:
  ranks: [[pending, processing]]
  final: [success, failed, reversed, processed, resolved]
weak_evidence: Every fact comes from third-party copies of the documentation.
notes:
  - The key is your API secret key, which can also move money. Protect this configuration accordingly.
  - >-
    Paystack signs no event id, so Postern dedupes on the body. Two partial refunds of the same amount have equal
    refund.pending bodies, and only the first is delivered. To count refunds, use only refund.processed.
  - >-
    Paystack signs no time of the event. So Postern cannot tell that a won dispute came last, and raises an alert
    instead.
payment:
  under: data
  currency: .currency
  unit: minor
  flags: {test: .domain = test}
  cases:
    # A refund names its payment only by the reference.
    - when: event = charge.success
      id: .reference
      order_id: .metadata.order_id
      outcome: {field: .status, paid: [success]}
      words: {unchanged: [abandoned], failed: [failed], reversed: [reversed]}
      price: .requested_amount|.amount
      received: .amount
      cases:
        - {when: .requested_amount <= 0, price: .amount}

    - when: event = refund.*
      id: .transaction_reference
      outcome: {field: event}
      refund:
        id: .refund_reference|.id
        amount: .amount
        when: event = refund.processed
        undone: event = refund.failed and .refund_reference|.id

    - when: event = charge.dispute.*
      id: .transaction.reference
      order_id: .transaction.metadata.order_id
      outcome: {field: event, disputed: [charge.dispute.create, charge.dispute.remind], unchanged: [charge.dispute.resolve]}
      currency: .transaction.currency|.currency
      price: .transaction.requested_amount|.transaction.amount
      dispute: {id: .id, amount: .refund_amount}
      cases:
        - when: [.transaction.status = reversed, .resolution = *accepted]
          outcome: {disputed: [charge.dispute.resolve]}
        - when: .transaction.status = success
          outcome: {dispute_won: [charge.dispute.resolve]}

    - when: event = transfer.*
      kind: payout
      id: .transfer_code
      order_id: .reference
      outcome: &transfer-outcome
        {field: .status, pending: [pending, processing], failed: [failed], paid: [success], reversed: [reversed]}
      price: .amount
  decimals: {"2": ["*"]}
lookup:
  url: https://api.paystack.co
  rate: 5/s
  headers: {Authorization: "Bearer {api_key}"}
  notes:
    - >-
      api_key is the secret key, and there is no lesser one. That key also signs the callbacks, so a thief of the key
      can use the API too.
    - A transaction does not show an open dispute, and may not show a refund. Those are read from callbacks.
  denied: body.message = *invalid key*
  not_found: [status = 400, body.status = false and body.message = *not found*]
  failed: body.status = false
  requests:
    transaction:
      get: /transaction/verify/{id}
      also:
        # The status reversed does not say how much was given back.
        refunds:
          get: /refund
          query: {transaction: "{id}", perPage: "100"}
          id: id
          when: status = reversed
          asked: data[].transaction
          optional: true
    transfer: {kind: payout, get: "/transfer/{id}", id: 'TRF_[\w-]{1,64}', example: TRF_0}
  object: data
  paid_at: paid_at
  payment:
    currency: currency
    unit: minor
    flags: {test: domain = test}
    cases:
      - when: transfer_code
        kind: payout
        id: transfer_code
        order_id: reference
        outcome: *transfer-outcome
        price: amount
      - id: reference
        order_id: metadata.order_id
        outcome: {field: status, pending: [abandoned, ongoing, pending], failed: [failed], paid: [success], reversed: [reversed]}
        price: requested_amount|amount
        received: {amount: amount, when: status = success|reversed}
        refunded: refunds.data[status=processed].amount
        cases:
          - when: refunds.data[status=processed]
            outcome: {paid: [reversed]}
            cases: &unrequested [{when: requested_amount <= 0, price: amount}]
          - cases: *unrequested
    decimals: {"2": ["*"]}
sample:
  body: '{"event":"charge.success","data":{"reference":"ref_{id}","status":"success","amount":4200,"currency":"NGN","metadata":{"order_id":"1001"}}}'
