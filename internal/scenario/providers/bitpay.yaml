coins:
  - {name: USDC}
  - {name: BTC}
  - {name: ETH}
decimals: {USDC: 6, BTC: 8, ETH: 18}
body: |
  {"event": {"code": {code}, "name": "{type}"},
   "data": {"id": "{id}", "orderId": "{order}", "status": "{status}", "exceptionStatus": {exception},
            "price": {price}, "currency": "{currency}", "currentTime": {unix}000,
            "paymentTotals": {"{name}": {due:minor}}, "amountPaid": {paid} {chosen}}}
parts:
  refund: |
    {"event": {"code": 7003, "name": "refund_success"},
     "data": {"id": "R{id}", "invoice": "{id}", "status": "success", "type": "full (current rate)",
              "amount": {price}, "currency": "{currency}", "requestDate": "{time}"}}
callbacks:
  invoice_paidInFull: &paid
    code: "1003"
    type: invoice_paidInFull
    status: paid
    exception: "false"
    paid: "{due:minor}"
    chosen: ', "transactionCurrency": "{name}"'
  invoice_confirmed: &confirmed {<<: *paid, code: "1005", type: invoice_confirmed, status: confirmed}
  invoice_completed: {<<: *paid, code: "1006", type: invoice_completed, status: complete}
  invoice_paidInFull with more: {<<: *paid, exception: '"paidOver"', paid: "{more:minor}"}
  invoice_confirmed with more: {<<: *confirmed, exception: '"paidOver"', paid: "{more:minor}"}
  invoice_expired with less: &short
    {<<: *paid, code: "1004", type: invoice_expired, status: expired, exception: '"paidPartial"', paid: "{less:minor}"}
  invoice_expired: {<<: *short, exception: "false", paid: "0", chosen: ""}
  refund_success: {body: "{refund}"}
scenarios:
  paid: [invoice_paidInFull, invoice_confirmed, invoice_completed]
  underpaid: [invoice_expired with less]
  overpaid: [invoice_paidInFull with more, invoice_confirmed with more]
  expired: [invoice_expired]
  refunded: [invoice_paidInFull, invoice_confirmed, invoice_completed, refund_success]
