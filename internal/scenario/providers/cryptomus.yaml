coins:
  - {name: USDT, network: tron}
  - {name: BTC, network: btc}
  - {name: ETH, network: eth}
body: |
  {"type": "payment", "uuid": "{uuid}", "order_id": "{order}", "status": "{status}", "is_final": {final},
   "amount": "{price}", "currency": "{currency}",
   "payer_amount": "{due}", "payment_amount": "{paid}", "payer_currency": "{name}",
   "network": "{network}", "txid": {txid}}
callbacks:
  check: {status: check, final: "false", paid: "0", txid: "null"}
  confirm_check: {status: confirm_check, final: "false", paid: "{due}", txid: '"{hash}"'}
  paid: &paid {status: paid, final: "true", paid: "{due}", txid: '"{hash}"'}
  wrong_amount: {<<: *paid, status: wrong_amount, paid: "{less}"}
  paid_over: {<<: *paid, status: paid_over, paid: "{more}"}
  cancel: {status: cancel, final: "true", paid: "0", txid: "null"}
  refund_process: {<<: *paid, status: refund_process, final: "false"}
  refund_paid: {<<: *paid, status: refund_paid}
scenarios:
  paid: [check, confirm_check, paid]
  underpaid: [check, wrong_amount]
  overpaid: [check, paid_over]
  expired: [check, cancel]
  refunded: [check, confirm_check, paid, refund_process, refund_paid]
