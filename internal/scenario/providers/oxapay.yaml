# No callback has a due amount, so what was sent can be compared only with a price in the same coin.
currency: USDT
coins:
  - {name: USDT, network: Tron Network}
  - {name: BTC, network: Bitcoin Network}
  - {name: ETH, network: Ethereum Network}
body: |
  {"track_id": "{number}", "type": "invoice", "status": "{status}", "order_id": "{order}",
   "amount": {price}, "currency": "{currency}", "date": {unix}, "txs": [{txs}]}
parts:
  transfer: |
    {"status": "{state}", "tx_hash": "{hash}", "sent_amount": {paid}, "currency": "{name}",
     "network": "{network}", "confirmations": {confirmations}}
callbacks:
  Paying: &paying
    {status: Paying, txs: "{transfer}", state: confirming, confirmations: "1", paid: "{due}"}
  Paying with less: {<<: *paying, paid: "{less}"}
  Paying with more: {<<: *paying, paid: "{more}"}
  Paid: &paid {<<: *paying, status: Paid, state: confirmed, confirmations: "20"}
  Paid with more: {<<: *paid, paid: "{more}"}
  # OxaPay documents these statuses, but promises callbacks only for Paying and Paid.
  Underpaid: {<<: *paid, status: Underpaid, paid: "{less}"}
  Expired: {status: Expired, txs: ""}
  Refunded: {<<: *paid, status: Refunded}
scenarios:
  paid: [Paying, Paid]
  underpaid: [Paying with less, Underpaid]
  overpaid: [Paying with more, Paid with more]
  expired: [Expired]
  refunded: [Paying, Paid, Refunded]
