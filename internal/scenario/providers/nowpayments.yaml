coins:
  - {name: USDT, ticker: usdttrc20}
  - {name: BTC, ticker: btc}
  - {name: ETH, ticker: eth}
body: |
  {"payment_id": {number}, "payment_status": "{status}", "order_id": "{order}",
   "price_amount": {price}, "price_currency": "{currency:lower}",
   "pay_amount": {due}, "actually_paid": {paid}, "pay_currency": "{ticker}",
   "parent_payment_id": null, "updated_at": {unix}000}
callbacks:
  waiting: {status: waiting, paid: "0"}
  confirming: {status: confirming, paid: "{due}"}
  finished: {status: finished, paid: "{due}"}
  partially_paid: {status: partially_paid, paid: "{less}"}
  # No status means overpaid.
  finished with more: {status: finished, paid: "{more}"}
  expired: {status: expired, paid: "0"}
  refunded: {status: refunded, paid: "{due}"}
scenarios:
  paid: [waiting, confirming, finished]
  underpaid: [waiting, partially_paid]
  overpaid: [waiting, finished with more]
  expired: [waiting, expired]
  refunded: [waiting, confirming, finished, refunded]
