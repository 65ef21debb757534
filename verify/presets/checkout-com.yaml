title: Checkout.com
algorithm: hmac-sha256
signed: "{body}"
signature: {header: Cko-Signature, encoding: hex}
event_id: id
own_event_id: true
event_type: type
event_time: created_on
object_id: data.id
status: type
statuses:
  ranks: [payment_pending, payment_approved]
  final: [payment_captured, payment_declined, payment_voided, payment_canceled, payment_expired]
  after_final: [payment_refunded]
retry_horizon: 30h
weak_evidence: >-
  It is not confirmed that the id in the body identifies the event, or that the key is used exactly as it is shown.
notes:
  - The key is the workflow's signature key.
payment:
  under: data
  currency: .currency
  unit: minor
  flags: {test: "_links.self.href = *api.sandbox.checkout.com/*"}
  cases:
    - when: type = payment_*
      id: .id
      order_id: .reference|.metadata.order_id
      outcome:
        field: type
        pending: [payment_pending]
        confirming: [payment_approved, payment_capture_pending]
        expired: [payment_expired]
        failed: [payment_declined, payment_voided, payment_canceled]
        paid: [payment_captured]
        unchanged: [payment_refunded, payment_capture_declined, payment_refund_declined, payment_void_declined]
      words:
        pending: [Pending]
        confirming: [Authorized]
        expired: [Expired]
        failed: [Declined, Voided, Canceled]
        paid: [Captured, Partially Refunded]
        refunded: [Refunded]
        unchanged: [Partially Captured]
      # The field amount is only this action's, so the totals come from the balances.
      price: {amount: .balances.total_authorized, when: .balances.total_authorized > 0}
      received: .balances.total_captured
      refunded: .balances.total_refunded
      cases:
        - when: type = payment_pending|payment_approved|payment_declined
          price: .amount
          cases:
            - {when: .balances.total_authorized > 0, price: .balances.total_authorized}
        # The previous platform sends no balances.
        - when: type = payment_captured and no .balances
          transfer: {id: .action_id, amount: .amount}
        # A refund may have a reference of its own.
        - when: type = payment_refund*
          order_id: .metadata.order_id
          order_may_follow: type = payment_refunded
          refund: {id: .action_id, amount: .amount, when: type = payment_refunded and no .balances}
          cases:
            - {when: .balances.total_captured > 0, outcome: {paid: [payment_refunded]}}
        # To void the rest of an authorisation does not take back what was captured.
        - when: .balances.total_captured > 0
          outcome: {unchanged: [payment_voided, payment_canceled]}

    - when: type = dispute_*
      id: .payment_id
      outcome: {field: type, disputed: [dispute_*], dispute_won: [dispute_won, dispute_canceled, dispute_arbitration_won]}
      dispute: {id: .id, amount: .amount}
  decimals: {"2": [CLP]}
lookup:
  url: https://api.checkout.com
  headers: {Authorization: "Bearer {api_key}"}
  notes:
    - >-
      api_key is a secret key with the scope gateway:payment-details. If your account has a subdomain of its own, set
      url to that. The sandbox is https://api.sandbox.checkout.com.
    - The keys of the previous platform, which are not sent as bearer tokens, do not work.
    - A payment does not show a dispute, so disputes are read only from callbacks. There is no sync.
  requests:
    payment: {get: "/payments/{id}", id: '[\w-]{1,64}', example: pay_aaaaaaaaaaaaaaaaaaaaaaaaaa}
  shows: [reversed, refunded: balances.total_refunded]
  payment:
    id: id
    order_id: reference|metadata.order_id
    outcome:
      field: status
      pending: [Pending]
      confirming: [Authorized]
      expired: [Expired]
      failed: [Declined, Voided, Canceled]
      paid: [Captured, Partially Refunded]
      refunded: [Refunded]
      unchanged: [Partially Captured]
    currency: currency
    unit: minor
    price: amount
    received: balances.total_captured
    refunded: balances.total_refunded
    flags: {test: "_links.self.href = *api.sandbox.checkout.com/*"}
    cases:
      - when: balances.total_authorized > 0
        price: balances.total_authorized
        # To void the rest of an authorisation does not take back what was captured.
        cases: &captured
          - {when: balances.total_captured > 0, outcome: {paid: [Partially Captured, Voided, Canceled]}}
          - {when: status = Captured and no balances, received: amount}
      - cases: *captured
    decimals: {"2": [CLP]}
sample:
  body: '{"id":"evt_{id}","type":"payment_captured","data":{"id":"pay_{id}","reference":"1001","amount":4200,"currency":"GBP","balances":{"total_authorized":4200,"total_captured":4200,"total_refunded":0}}}'
