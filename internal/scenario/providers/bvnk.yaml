coins:
  - {name: USDT}
  - {name: BTC}
  - {name: ETH}
body: |
  {"event": "bvnk:payment:crypto:status-change", "eventId": "{event}", "timestamp": "{time}",
   "data": {"uuid": "{uuid}", "type": "IN", "subType": "merchantPayIn", "status": "{status}", "reference": "{order}",
     "displayCurrency": {"currency": "{currency}", "amount": {price}},
     "paidCurrency": {"currency": "{name}", "amount": {due}, "actual": {paid}}}}
callbacks:
  PROCESSING: {status: PROCESSING, paid: "0"}
  COMPLETE: {status: COMPLETE, paid: "{due}"}
  UNDERPAID: {status: UNDERPAID, paid: "{less}"}
  OVERPAID: {status: OVERPAID, paid: "{more}"}
  EXPIRED: {status: EXPIRED, paid: "0"}
scenarios:
  paid: [PROCESSING, COMPLETE]
  underpaid: [PROCESSING, UNDERPAID]
  overpaid: [PROCESSING, OVERPAID]
  expired: [EXPIRED]
impossible:
  refunded: a refund is a payout with an id of its own
