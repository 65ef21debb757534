title: BTCPay Server
algorithm: hmac-sha256
signed: "{body}"
signature: {header: BTCPay-Sig, prefix: "sha256=", encoding: hex}
# Each redelivery has a new deliveryId. Old BTCPay releases misspell originalDeliveryId.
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
  - >-
    In BTCPay, give the webhook a secret, and turn on automatic redelivery. BTCPay then retries for about an hour, but
    stops after a 401.
  - A redelivery keeps the original timestamp in the body, so the preset has no time window.
sample:
  body: '{"deliveryId":"try_{id}","originalDeliveryId":"evt_{id}","isRedelivery":false,"type":"InvoiceSettled","storeId":"store1","invoiceId":"inv_{id}"}'
