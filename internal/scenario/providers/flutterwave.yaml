body: |
  {"event": "charge.completed",
   "data": {"id": {number}, "tx_ref": "{order}", "amount": {price}, "currency": "{currency}", "status": "successful"}}
callbacks:
  charge.completed: {}
scenarios:
  paid: [charge.completed]
impossible:
  underpaid: a callback has only one amount
  overpaid: a callback has only one amount
  expired: it sends no callback for a charge that is abandoned
  refunded: a charge's callbacks do not report refunds
