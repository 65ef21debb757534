coins:
  - {name: USDT, ticker: USDTT}
  - {name: BTC, ticker: BTC}
  - {name: ETH, ticker: ETH}
body: |
  {"id": {number}, "type": "invoice", "foreign_id": "{order}", "status": "{status}", "error": "{error}",
   "currency_received": {"currency": "{currency}", "amount": "{price}"},
   "currency_sent": {"currency": "{ticker}", "amount": "{due}"},
   "transactions": [{transactions}], "fees": []}
parts:
  transfer: |
    {"id": {number}1, "transaction_type": "blockchain", "type": "deposit", "currency": "{ticker}",
     "amount": "{paid}", "txid": "{hash}", "confirmations": "{confirmations}"}
callbacks:
  processing: &processing
    {status: processing, error: "", transactions: "{transfer}", paid: "{due}", confirmations: "0"}
  processing with less: {<<: *processing, paid: "{less}"}
  processing with more: {<<: *processing, paid: "{more}"}
  confirmed: &confirmed {<<: *processing, status: confirmed, confirmations: "19"}
  confirmed with more: {<<: *confirmed, paid: "{more}"}
  failed with less: {<<: *confirmed, status: failed, error: The time ran out, paid: "{less}"}
  failed: {status: failed, error: The time ran out, transactions: ""}
scenarios:
  paid: [processing, confirmed]
  underpaid: [processing with less, failed with less]
  overpaid: [processing with more, confirmed with more]
  expired: [failed]
impossible:
  refunded: it has no status for a refund
