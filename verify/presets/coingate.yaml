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
sample:
  body: id=7001001&order_id={id}&status=paid&price_amount=49.95&price_currency=EUR&pay_amount=0.00052&pay_currency=BTC
