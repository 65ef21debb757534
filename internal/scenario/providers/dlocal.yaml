body: |
  {"id": "D-4-{uuid}", "amount": {price}, "currency": "{currency}", "country": "BR", "status": "{status}",
   "order_id": "{order}"}
callbacks:
  PENDING: {status: PENDING}
  PAID: {status: PAID}
  EXPIRED: {status: EXPIRED}
  refund:
    body: |
      {"id": "REF-4-{uuid}", "payment_id": "D-4-{uuid}", "amount": {price}, "currency": "{currency}", "status": "SUCCESS"}
scenarios:
  paid: [PENDING, PAID]
  expired: [PENDING, EXPIRED]
  refunded: [PENDING, PAID, refund]
impossible:
  underpaid: a callback has only one amount
  overpaid: a callback has only one amount
