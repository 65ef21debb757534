# No event has a price, so the amount is what the payer sends.
amount: "0.0005"
currency: BTC
coins:
  - {name: BTC}
  - {name: LTC}
body: |
  {"deliveryId": "{event}", "originalDeliveryId": "{event}", "isRedelivery": false, "webhookId": "webhook1",
   "type": "{type}", "timestamp": {unix}, "storeId": "store1", "invoiceId": "{id}",
   "metadata": {"orderId": "{order}"} {rest}}
parts:
  transfer: |
    , "afterExpiration": false, "paymentMethodId": "{name}-CHAIN",
    "payment": {"id": "{hash}-0", "value": "{paid}", "fee": "0.0", "status": "{status}"}
callbacks:
  InvoiceCreated: {type: InvoiceCreated, rest: ""}
  InvoiceReceivedPayment: &received
    {type: InvoiceReceivedPayment, rest: "{transfer}", status: Processing, paid: "{due}"}
  InvoiceReceivedPayment with less: {<<: *received, paid: "{less}"}
  InvoiceReceivedPayment with more: {<<: *received, paid: "{more}"}
  InvoiceProcessing: {type: InvoiceProcessing, rest: ', "overPaid": false'}
  InvoicePaymentSettled: {<<: *received, type: InvoicePaymentSettled, status: Settled}
  InvoiceSettled: &settled {type: InvoiceSettled, rest: ', "manuallyMarked": false, "overPaid": false'}
  InvoiceSettled with more: {<<: *settled, rest: ', "manuallyMarked": false, "overPaid": true'}
  InvoiceExpired: &expired {type: InvoiceExpired, rest: ', "partiallyPaid": false'}
  InvoiceExpired with less: {<<: *expired, rest: ', "partiallyPaid": true'}
scenarios:
  paid: [InvoiceCreated, InvoiceReceivedPayment, InvoiceProcessing, InvoicePaymentSettled, InvoiceSettled]
  underpaid: [InvoiceCreated, InvoiceReceivedPayment with less, InvoiceExpired with less]
  overpaid: [InvoiceCreated, InvoiceReceivedPayment with more, InvoiceSettled with more]
  expired: [InvoiceCreated, InvoiceExpired]
impossible:
  refunded: its callbacks say only that a refund was offered
