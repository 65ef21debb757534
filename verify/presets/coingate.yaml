title: CoinGate
hint: true
algorithm: token
# A payment channel's callback has the order under data.
signature: {field: token|data.token}
max_body: 256KiB
weak_evidence: The retry schedule is not known. Only third parties say that a 401 or a 403 ends all retries.
notes:
  - >-
    The key is a token that you choose. Give the same token with every order that you create. Callbacks may be forms or
    JSON.
  - A callback is only a hint to ask CoinGate's API.
lookup:
  url: https://api.coingate.com
  headers: {Authorization: "Bearer {api_key}"}
  notes:
    - api_key is the token of the API app that creates your orders. It is not the token that callbacks carry.
    - No field marks a test order. Give the sandbox its own source, with the url https://api-sandbox.coingate.com.
    - If you let CoinGate accept underpayments, set allow_short to the same share. Otherwise they need a review.
    - An order does not say how much of it was refunded, so a partial refund does not lower the credit.
  not_found: body.reason = OrderNotFound
  requests:
    order:
      get: /v2/orders/{id}
      id: '[\w-]{1,64}'
      hint:
        - {when: no object, id: id}
        # A payment channel wraps the order.
        - {when: object = order, id: data.id}
  shows: [reversed]
  payment:
    id: id
    order_id: order_id
    outcome:
      field: status
      pending: [new, pending]
      confirming: [confirming]
      expired: [expired]
      failed: [invalid, canceled]
      paid: [paid, partially_refunded]
      refunded: [refunded]
    price: {amount: price_amount, currency: price_currency}
    due: {amount: pay_amount, currency: pay_currency, when: pay_currency}
    # receive_amount is what the shop gets after fees. In CoinGate's own example, all of a paid order is underpaid.
    received:
      amount: pay_amount
      less: underpaid_amount
      currency: pay_currency
      when: pay_currency and underpaid_amount > 0 and underpaid_amount < pay_amount
    flags: {overpaid: overpaid_amount > 0}
sample:
  body: id=7001001&order_id={id}&status=paid&price_amount=49.95&price_currency=EUR&pay_amount=0.00052&pay_currency=BTC
