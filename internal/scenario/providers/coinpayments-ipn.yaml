form: true
coins:
  - {name: USDT, ticker: USDT.TRC20}
  - {name: BTC, ticker: BTC}
  - {name: ETH, ticker: ETH}
body: |
  ipn_version=1.0&ipn_id={event}&ipn_mode=hmac&ipn_type=api&merchant=merchant1
  &txn_id=CP{id}&invoice={order}&status={status}
  &amount1={price}&currency1={currency}&amount2={due}&currency2={ticker}
  &received_amount={paid}&received_confirms={confirmations}
callbacks:
  waiting: {status: "0", paid: "0", confirmations: "0"}
  received: {status: "1", paid: "{due}", confirmations: "1"}
  complete: {status: "100", paid: "{due}", confirmations: "10"}
  complete with more: {status: "100", paid: "{more}", confirmations: "10"}
  timed out with less: {status: "-1", paid: "{less}", confirmations: "10"}
  timed out: {status: "-1", paid: "0", confirmations: "0"}
  # CoinPayments sends this status only for what was paid through PayPal.
  refunded: {status: "-2", paid: "{due}", confirmations: "10"}
scenarios:
  paid: [waiting, received, complete]
  underpaid: [waiting, timed out with less]
  overpaid: [waiting, complete with more]
  expired: [waiting, timed out]
  refunded: [waiting, received, complete, refunded]
