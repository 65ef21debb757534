any_currency: true
currency: USDT
body: |
  {"type": "invoicePay", "timestamp": "{time}",
   "data": {"id": {number}, "amount": {price}, "currency": "{currency}", "totalActivations": 1, "activationsLeft": 0,
     "payload": "{order}", "status": "paid", "paid": "{time}",
     "payment": {"userId": 1001, "paymentNum": 1, "paymentAmount": {price}, "paid": "{time}"}}}
callbacks:
  invoicePay: {}
scenarios:
  paid: [invoicePay]
impossible:
  underpaid: an invoice is paid exactly, or not at all
  overpaid: an invoice is paid exactly, or not at all
  expired: it sends a callback only when an invoice is paid
  refunded: it sends a callback only when an invoice is paid
