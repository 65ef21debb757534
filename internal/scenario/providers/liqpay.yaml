body: |
  {"payment_id": {number}, "action": "pay", "status": "{status}", "version": 3, "public_key": "i000000001",
   "order_id": "{order}", "amount": {price}, "currency": "{currency}"}
callbacks:
  success: {status: success}
  reversed: {status: reversed}
scenarios:
  paid: [success]
  refunded: [success, reversed]
impossible:
  underpaid: a callback has only one amount
  overpaid: a callback has only one amount
  expired: it has no status for that
