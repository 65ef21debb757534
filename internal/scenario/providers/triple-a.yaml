coins:
  - {name: USDT}
  - {name: BTC}
  - {name: ETH}
body: |
  {"event": "payment", "type": "widget", "payment_reference": "{id}-PMT", "status": "{tier}", "status_date": "{time}",
   "payment_tier": "{tier}", "order_currency": "{currency}", "order_amount": {price}, "crypto_currency": "{name}",
   "crypto_amount": {due}, "payment_crypto_amount": {paid}, "webhook_data": {"order_id": "{order}"}}
callbacks:
  hold: {tier: hold, paid: "{due}"}
  good: {tier: good, paid: "{due}"}
  short: {tier: short, paid: "{less}"}
  good with more: {tier: good, paid: "{more}"}
scenarios:
  paid: [hold, good]
  underpaid: [short]
  overpaid: [good with more]
impossible:
  expired: no payment tier says that
  refunded: a refund is a payout, which is not read
