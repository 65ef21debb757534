body: |
  {"merchantAccount": "shop_example", "orderReference": "{order}", "amount": {price}, "currency": "{currency}",
   "authCode": "{number}", "cardPan": "41****1111", "transactionStatus": "{status}", "reasonCode": {code}}
callbacks:
  Approved: {status: Approved, code: "1100"}
  Expired: {status: Expired, code: "1124"}
  Refunded: {status: Refunded, code: "1100"}
scenarios:
  paid: [Approved]
  expired: [Expired]
  refunded: [Approved, Refunded]
impossible:
  underpaid: a callback has only one amount
  overpaid: a callback has only one amount
