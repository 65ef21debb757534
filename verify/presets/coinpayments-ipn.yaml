title: CoinPayments, legacy IPN
algorithm: hmac-sha512
secret: {trim: true}
signed: "{body}"
signature: {header: HMAC, encoding: hex}
# One chain transaction can pay several deposits or withdrawals, so their own ids are part of the dedupe key. ipn_id may
# change on a resend.
event_id:
  - ipn_type
  - txn_id|id
  - status
  - deposit_id|id?
  - address?
  - received_amount?
  # A new confirmation counts as a new event only until the payment is complete.
  - received_confirms|confirms? when status = 0|1
former_event_ids:
  - [ipn_type, txn_id|id, status, "deposit_id|id?", "address?", "received_amount?"]
varies: [ipn_id, received_confirms, confirms]
event_type: ipn_type
object_id: deposit_id|id|txn_id
object_kind: ipn_type
status: status
statuses:
  ranks: ["0", "1"]
  final: ["-1", "2", "100", "-2"]
weak_evidence: The names of the id fields are not confirmed.
notes:
  - A status below 0 means that the payment failed. Status 2, and any status of 100 or more, mean that it is paid.
  - >-
    To accept only your own account's events, set expect: {merchant: YOUR_ID}.
  - A buyer can edit the price and the order id of a payment button. Register your orders, and set require_order.
payment:
  # LTCT is a free test coin, which also works on live accounts.
  flags: {test: [currency = LTCT, currency1 = LTCT, currency2 = LTCT]}
  cases:
    - when: ipn_type = api|simple|button|cart|donation
      id: txn_id
      order_id: invoice|custom
      outcome: {field: status, pending: ["0", "3"], confirming: ["1"], expired: ["-1"], paid: ["2", "100"], refunded: ["-2"]}
      currency: currency2
      price: {amount: amount1, currency: currency1}
      due: amount2
      received: received_amount
      cases:
        - &complete {when: status >= 100, outcome: {paid: ["*"]}}
        - when: received_amount > 0
          outcome: {underpaid: ["-1"]}

    - when: ipn_type = deposit
      id: deposit_id
      outcome: {field: status, confirming: ["0"], failed: ["-1"], paid: ["100"]}
      received: {amount: amount, currency: currency}
      transactions: txn_id
      cases: [*complete]

    - when: ipn_type = withdrawal
      kind: payout
      id: id
      outcome: {field: status, pending: ["0", "1"], failed: ["-1"], paid: ["2"]}
      price: {amount: amount, currency: currency}
      transactions: txn_id
  tickers:
    USDT.TRC20: [USDT, tron]
    USDT.ERC20: [USDT, ethereum]
    USDT.BEP20: [USDT, bsc]
    USDT.SOL: [USDT, solana]
    USDT.PRC20: [USDT, polygon]
    USDC.TRC20: [USDC, tron]
    USDC.BEP20: [USDC, bsc]
    USDC.SOL: [USDC, solana]
    USDC.PRC20: [USDC, polygon]
    BNB.BSC: [BNB, bsc]
    BTC.LN: [BTC, lightning]
sample:
  body: ipn_version=1.0&ipn_id=try_{id}&ipn_mode=hmac&ipn_type=api&txn_id=CP{id}&status=100&amount1=25.50&currency1=USD&amount2=25.60&currency2=USDT.TRC20&received_amount=25.60&invoice=1001
