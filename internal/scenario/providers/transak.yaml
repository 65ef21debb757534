body: |
  {"eventID": "ORDER_{event_name}",
   "webhookData": {"id": "{uuid}", "partnerOrderId": "{order}", "status": "{status}", "isBuyOrSell": "BUY",
     "fiatAmount": {price}, "amountPaid": {paid}, "fiatCurrency": "{currency}"}}
callbacks:
  ORDER_CREATED: {event_name: CREATED, status: AWAITING_PAYMENT_FROM_USER, paid: "0"}
  ORDER_PROCESSING: {event_name: PROCESSING, status: PROCESSING, paid: "{price}"}
  ORDER_COMPLETED: {event_name: COMPLETED, status: COMPLETED, paid: "{price}"}
  ORDER_FAILED: {event_name: FAILED, status: EXPIRED, paid: "0"}
  ORDER_REFUNDED: {event_name: REFUNDED, status: REFUNDED, paid: "{price}"}
scenarios:
  paid: [ORDER_CREATED, ORDER_PROCESSING, ORDER_COMPLETED]
  expired: [ORDER_CREATED, ORDER_FAILED]
  refunded: [ORDER_CREATED, ORDER_COMPLETED, ORDER_REFUNDED]
impossible:
  underpaid: it has no status for that
  overpaid: it has no status for that
