form: true
coins:
  - {name: USDT, ticker: USDT_TRX}
  - {name: BTC, ticker: BTC}
  - {name: ETH, ticker: ETH}
body: |
  txn_id={id}&ipn_type=invoice&status={status}&order_number={order}
  &source_amount={price}&source_currency={currency}
  &invoice_total_sum={due}&amount={paid}&currency={ticker}&psys_cid={ticker}&confirmations={confirmations}
# The amount counts only confirmed money.
callbacks:
  new: {status: new, paid: "0", confirmations: "0"}
  pending: {status: pending, paid: "0", confirmations: "0"}
  completed: {status: completed, paid: "{due}", confirmations: "20"}
  mismatch: {status: mismatch, paid: "{more}", confirmations: "20"}
  expired with less: {status: expired, paid: "{less}", confirmations: "20"}
  expired: {status: expired, paid: "0", confirmations: "0"}
scenarios:
  paid: [new, pending, completed]
  underpaid: [new, pending, expired with less]
  overpaid: [new, pending, mismatch]
  expired: [new, expired]
impossible:
  refunded: it has no status for a refund
