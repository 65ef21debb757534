title: BTCPay Server
algorithm: hmac-sha256
signed: "{body}"
signature: {header: BTCPay-Sig, prefix: "sha256=", encoding: hex}
# Each redelivery has a new deliveryId. Old releases misspell the original's.
event_id: originalDeliveryId|orignalDeliveryId
own_event_id: true
varies: [deliveryId, isRedelivery]
event_type: type
object_id: invoiceId
status: type
statuses:
  ranks: [InvoiceCreated, InvoiceProcessing]
  final: [InvoiceSettled, InvoiceExpired, InvoiceInvalid]
  after_final: [InvoiceReceivedPayment, InvoicePaymentSettled, InvoiceExpiredPaidPartial, InvoicePaidAfterExpiration, InvoiceRefund]
notes:
  - Give the webhook a secret, and turn on automatic redelivery. It lasts about an hour, and a 401 ends it.
  - The body's timestamp is not renewed on redelivery, so no window applies.
sample:
  body: '{"deliveryId":"try_{id}","originalDeliveryId":"evt_{id}","isRedelivery":false,"type":"InvoiceSettled","storeId":"store1","invoiceId":"inv_{id}"}'
