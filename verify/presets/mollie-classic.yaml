title: Mollie, classic webhooks
hint: true
algorithm: none
retry_horizon: 26h
max_body: 16KiB
notes:
  - A classic webhook has only an id, and is the same for every change. It is a hint to ask Mollie's API.
  - Nothing is signed, so the source needs no keys. For Mollie's signed webhooks, use the mollie preset.
lookup:
  url: https://api.mollie.com
  headers: {Authorization: "Bearer {api_key}"}
  notes:
    - >-
      api_key is the profile's API key, which finds only the payments of its own mode, test or live. For live payments, an
      access token with the permission payments.read is enough.
    - Give each payment your order id as metadata.order_id.
    - Webhooks about orders (ord_) and payment links (pl_) are acknowledged and ignored.
  denied: body.detail = *authorization header*
  requests:
    payment:
      get: /v2/payments/{id}
      id: '[\w-]{1,64}'
      example: tr_0000000000
      hint: {when: id != ord_*|pl_*, id: id}
  paid_at: paidAt
  shows: [refunded, disputed, reversed]
  payment:
    id: id
    order_id: metadata.order_id
    outcome:
      field: status
      pending: [open]
      confirming: [pending, authorized]
      expired: [expired]
      failed: [failed, canceled]
      paid: [paid]
    currency: amount.currency
    price: amount.value
    # An authorisation can be captured in part.
    received: {amount: amountCaptured.value, when: status = paid and amountCaptured.value > 0}
    refunded: amountRefunded.value
    dispute: amountChargedBack.value
    flags: {test: mode = test}
    cases:
      # A payment stays paid through refunds and chargebacks.
      - when: amountChargedBack.value > 0
        outcome: {disputed: [paid]}
sample:
  body: id=tr_{id}
