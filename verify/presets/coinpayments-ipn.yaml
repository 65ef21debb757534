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
      outcome: &checkout
        {field: status, pending: ["0", "3"], confirming: ["1"], expired: ["-1"], paid: ["2", "100"], refunded: ["-2"]}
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
      outcome: &withdrawal {field: status, pending: ["0", "1"], failed: ["-1"], paid: ["2"]}
      price: {amount: amount, currency: currency}
      transactions: txn_id
  tickers: &tickers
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
lookup:
  url: https://www.coinpayments.net
  rate: 2/s
  signer: coinpayments
  notes:
    - >-
      api_key is the API public key, and api_secret is its private key. Allow that key only get_tx_info and
      get_withdrawal_info.
    - An answer does not repeat the id, so Postern cannot notice an answer about another payment.
    - No call for a deposit to a callback address is known, so expect each deposit to need a review.
    - >-
      If an answer has no checkout details, the price and the order id are the callback's. A payment whose callback was
      lost then has no price.
    - The list has only ids, so there is no sync.
  denied: body.error = *key*|*hmac*|*signature*|*permission*
  # Every error comes with status 200, and the wording for an unknown id is not documented.
  not_found: status = 200 and body.error and body.error != ok
  requests:
    payment:
      post: /api.php
      # Only the full answer has the price and the order id.
      form: {version: "1", cmd: get_tx_info, key: "{api_key}", format: json, txid: "{id}", full: "1"}
      id: '[\w-]{1,128}'
      id_field: txn_id
    withdrawal:
      kind: payout
      post: /api.php
      form: {version: "1", cmd: get_withdrawal_info, key: "{api_key}", format: json, id: "{id}"}
      id: '[\w-]{1,128}'
      id_field: id
  object: result
  paid_at: time_completed
  shows: [refunded]
  payment:
    currency: coin
    flags: {test: [coin = LTCT, checkout.currency = LTCT]}
    cases:
      - when: txn_id
        id: txn_id
        order_id: checkout.invoice|checkout.custom
        outcome: *checkout
        price: {amount: checkout.amountf, currency: checkout.currency}
        due: amountf
        received: receivedf
        cases:
          # The total of a button or a cart includes tax and shipping.
          - when: checkout.total > checkout.amount
            price: {amount: checkout.total, currency: checkout.currency, unit: minor}
            cases: &ends [*complete, {when: receivedf > 0, outcome: {underpaid: ["-1"]}}]
          - cases: *ends
      - {kind: payout, id: id, outcome: *withdrawal, price: amountf, transactions: send_txid}
    decimals: {"8": ["*"]}
    tickers: *tickers
sample:
  body: ipn_version=1.0&ipn_id=try_{id}&ipn_mode=hmac&ipn_type=api&txn_id=CP{id}&status=100&amount1=25.50&currency1=USD&amount2=25.60&currency2=USDT.TRC20&received_amount=25.60&invoice=1001
