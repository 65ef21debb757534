title: NOWPayments
algorithm: hmac-sha512
secret: {trim: true}
rewrite: sorted-json
signed: "{body}"
signature: {header: x-nowpayments-sig, encoding: hex}
event_id: [payment_id, payment_status, "actually_paid?"]
varies: updated_at
event_type: payment_status|status
object_id: payment_id|id
object_kind: {payment: payment_id, payout: id}
status: payment_status|status
statuses:
  ranks: [waiting, confirming, confirmed, sending, partially_paid]
  final: [finished, failed, expired, cancelled, canceled, rejected, refunded]
max_body: 256KiB
addresses: [51.89.194.21, 51.75.77.69, 138.201.172.58, 65.21.158.36]
notes:
  - The key is the IPN secret, not the API key.
  - Only the status finished means that a payment is paid. The status confirmed does not.
  - >-
    The provider's own code samples sort and format JSON in different ways. Postern accepts every way that signs the
    whole body. It does not accept the sample that leaves out nested fields.
  - >-
    Amounts are signed as double-precision numbers, so an attacker can change the digits after the 17th without breaking
    the signature. Round amounts in your app.
  - Payouts have no payment_id, so Postern dedupes them on their whole signed content.
  - >-
    The status finished does not prove that the price was met. A merchant can finish a partial payment by hand, and a
    deposit in the wrong coin can finish by itself. Postern compares actually_paid with pay_amount.
  - A repeated deposit is a new payment, and may have no order id. Money that is sent after expiry causes no callback.
  - No field marks a sandbox payment. The sandbox is a separate account, so give it a separate source.
payment:
  cases:
    - &payment
      when: payment_id
      id: payment_id
      order_id: order_id
      outcome:
        field: payment_status
        <<: &outcomes
          pending: [waiting]
          confirming: [confirming, confirmed, sending]
          expired: [expired]
          failed: [failed, cancelled, canceled]
          underpaid: [partially_paid]
          paid: [finished]
          refunded: [refunded]
      price: {amount: price_amount, currency: price_currency}
      due: {amount: pay_amount, currency: pay_currency}
      received: {amount: actually_paid, currency: pay_currency}
    - when: batch_withdrawal_id
      kind: payout
      id: id
      outcome:
        field: status
        pending: [CREATING, WAITING, PROCESSING]
        confirming: [SENDING]
        failed: [FAILED, REJECTED]
        paid: [FINISHED]
      price: {amount: amount, currency: currency}
      transactions: hash
    # A recurring charge looks like a payout, but has no batch.
    - when: status
      id: id
      outcome: {field: status, <<: *outcomes}
      price: {amount: amount, currency: currency}
  tickers: &tickers
    usdttrc20: [USDT, tron]
    usdterc20: [USDT, ethereum]
    usdtbsc: [USDT, bsc]
    usdtmatic: [USDT, polygon]
    usdtsol: [USDT, solana]
    usdtton: [USDT, ton]
    usdtarb: [USDT, arbitrum]
    usdtop: [USDT, optimism]
    usdtarc20: [USDT, avalanche]
    usdcerc20: [USDC, ethereum]
    usdcbsc: [USDC, bsc]
    usdcmatic: [USDC, polygon]
    usdcsol: [USDC, solana]
    usdcarb: [USDC, arbitrum]
    usdcop: [USDC, optimism]
    usdcbase: [USDC, base]
    bnbbsc: [BNB, bsc]
    bnbmainnet: [BNB]
    ethbsc: [ETH, bsc]
    etharb: [ETH, arbitrum]
    ethbase: [ETH, base]
    maticmainnet: [MATIC, polygon]
lookup:
  url: https://api.nowpayments.io
  headers: {x-api-key: "{api_key}"}
  notes:
    - >-
      api_key is the API key that created the payments. Another key of the same account does not find them. The sandbox
      is https://api-sandbox.nowpayments.io.
    - Recurring charges cannot be confirmed, so they need a review.
    - Payouts are not looked up, because the API describes only whole batches. Its list needs the dashboard's password.
  requests:
    payment: {get: "/v1/payment/{id}", id: '[\w-]{1,64}', example: "1"}
  shows: [refunded, reversed]
  payment:
    <<: *payment
    transactions: payin_hash
    tickers: *tickers
sample:
  body: '{"payment_id":"{id}","payment_status":"finished","price_amount":25.5,"price_currency":"usd","pay_amount":0.0101,"actually_paid":0.0101,"pay_currency":"eth","order_id":"1001"}'
