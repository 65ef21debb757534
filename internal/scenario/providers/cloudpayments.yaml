form: true
decimals: {other: 2}
body: |
  TransactionId={number}&InvoiceId={order}&Amount={price}&Currency={currency}&TestMode=0
  &OperationType=Payment&Status=Completed&GatewayName=Bank&AuthCode=A1B2C3
parts:
  refund: |
    TransactionId={number}1&PaymentTransactionId={number}&InvoiceId={order}&Amount={price}&OperationType=Refund
callbacks:
  Pay: {}
  Refund: {body: "{refund}"}
scenarios:
  paid: [Pay]
  refunded: [Pay, Refund]
impossible:
  underpaid: a notification has only one amount
  overpaid: a notification has only one amount
  expired: it has no notification for that
