currency: RUB
body: |
  {"TerminalKey": "1700000000001", "OrderId": "{order}", "Success": {success}, "Status": "{status}",
   "PaymentId": {number}, "ErrorCode": "0", "Amount": {price:minor}}
callbacks:
  AUTHORIZED: {status: AUTHORIZED, success: "true"}
  CONFIRMED: {status: CONFIRMED, success: "true"}
  DEADLINE_EXPIRED: {status: DEADLINE_EXPIRED, success: "false"}
  REFUNDED: {status: REFUNDED, success: "true"}
scenarios:
  paid: [AUTHORIZED, CONFIRMED]
  expired: [DEADLINE_EXPIRED]
  refunded: [AUTHORIZED, CONFIRMED, REFUNDED]
impossible:
  underpaid: a callback has only one amount
  overpaid: a callback has only one amount
