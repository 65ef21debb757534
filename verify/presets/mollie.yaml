title: Mollie, next-gen webhooks
algorithm: hmac-sha256
signed: "{body}"
# During a key rotation, Mollie sends this header twice. A proxy may join the two values with a comma.
signature: {header: X-Mollie-Signature, separator: ",", prefix: ["sha256=", ""], encoding: hex}
# A body that is not wrapped in an event has the payment's id and no type. Postern dedupes it on its digest.
event_id: [id, type]
former_event_ids: [[id]]
event_type: type
event_time: createdAt
object_id: entityId
status: _embedded.entity.status
statuses:
  ranks: [[open, pending], authorized]
  final: [paid, failed, canceled, expired]
notes:
  - Classic webhooks, which you set with a payment's webhookUrl, are not signed. Postern rejects them.
  - >-
    Choose full payloads for the webhook. A simple payload has no order id, no amounts and no test mode, and its refunds
    and chargebacks name no payment. With lookup, Postern reads a payment's own facts from the API.
  - >-
    The event payment-link.paid names only a link, so subscribe to the payment events too. The names of the payout
    events are not confirmed.
payment:
  under: _embedded.entity
  currency: .amount.currency
  flags: {test: .mode = test}
  cases:
    - when: type = payment.* and _embedded.entity
      id: entityId
      <<: &payment
        order_id: .metadata.order_id
        outcome:
          field: .status
          pending: [open]
          confirming: [pending, authorized]
          expired: [expired]
          failed: [failed, canceled]
          paid: [paid]
        price: .amount.value
        received: {amount: .amountCaptured.value|.amount.value, when: .status = paid}
        refunded: .amountRefunded.value

    # This is a payment without an event around it.
    - when: resource = payment
      under: .
      id: id
      time: []
      currency: amount.currency
      flags: {test: mode = test}
      <<: *payment

    # So are this refund and this chargeback.
    - when: resource = refund
      id: paymentId
      time: []
      currency: amount.currency
      outcome: {field: status}
      refund: {id: id, amount: amount.value, when: status = processing|refunded, undone: status = failed|canceled}
    - when: resource = chargeback
      id: paymentId
      time: []
      currency: amount.currency
      outcome: {field: resource, disputed: [chargeback]}
      dispute: {id: id, amount: amount.value}
      cases:
        - when: reversedAt
          outcome: {dispute_won: [chargeback]}

    # A simple payload has no entity.
    - when: type = payment.*
      id: entityId
      outcome:
        field: type
        confirming: [payment.pending, payment.authorized]
        expired: [payment.expired]
        failed: [payment.failed, payment.canceled]
        paid: [payment.paid]

    - when: type = refund.*
      id: .paymentId
      outcome: {field: type}
      refund: {id: entityId, amount: .amount.value, when: .status = processing|refunded, undone: .status = failed|canceled}

    - when: type = capture.*
      id: .paymentId
      outcome: {field: type}
      transfer: {id: entityId, amount: .amount.value, when: .status = succeeded, undone: .status = failed}

    - when: type = chargeback.*
      id: .paymentId
      outcome: {field: type, disputed: [chargeback.received], dispute_won: [chargeback.reversed]}
      dispute: {id: entityId, amount: .amount.value}

    - when: type = payout.*
      kind: payout
      id: entityId
      outcome:
        field: type
        pending: [payout.initiated]
        confirming: [payout.processing-at-bank]
        failed: [payout.failed, payout.canceled]
        paid: [payout.completed]
      price: .amount.value
lookup:
  url: https://api.mollie.com
  headers: {Authorization: "Bearer {api_key}"}
  notes:
    - >-
      api_key is an access token with the permission payments.read, or the profile's API key. An API key finds only the
      payments of its own mode, test or live. An access token finds only live ones.
    - The API cannot list payments by time, so there is no sync. Payouts are not looked up.
  denied: body.detail = *authorization header*
  requests:
    payment:
      get: /v2/payments/{id}
      id: '[\w-]{1,64}'
      example: tr_0000000000
      also:
        # The total does not say whether a chargeback was reversed.
        chargebacks:
          get: /v2/payments/{id}/chargebacks
          when: amountChargedBack.value > 0
          asked: _embedded.chargebacks[].paymentId
          optional: true
  paid_at: paidAt
  shows: [disputed, reversed, refunded: amountRefunded]
  payment:
    <<: *payment
    id: id
    currency: amount.currency
    flags: {test: mode = test}
    dispute: chargebacks._embedded.chargebacks[reversedAt!=*].amount.value|amountChargedBack.value
    cases:
      - when: chargebacks._embedded.chargebacks and no chargebacks._embedded.chargebacks[reversedAt!=*]
        outcome: {dispute_won: [paid]}
      - when: amountChargedBack.value > 0
        outcome: {disputed: [paid]}
sample:
  body: '{"resource":"event","id":"event_{id}","type":"payment.paid","entityId":"tr_{id}","_embedded":{"entity":{"id":"tr_{id}","status":"paid","amount":{"currency":"EUR","value":"42.00"},"metadata":{"order_id":"1001"}}}}'
