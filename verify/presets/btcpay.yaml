title: BTCPay Server
algorithm: hmac-sha256
signed: "{body}"
signature: {header: BTCPay-Sig, prefix: "sha256=", encoding: hex}
# Each redelivery has a new deliveryId. Old BTCPay releases misspell originalDeliveryId.
event_id: originalDeliveryId|orignalDeliveryId
own_event_id: true
varies: [deliveryId, isRedelivery]
event_type: type
event_time: timestamp
object_id: invoiceId|payoutId
object_kind: {payout: payoutId}
status: payoutState|type
statuses:
  ranks: [[InvoiceCreated, AwaitingApproval, AwaitingPayment], [InvoiceProcessing, InProgress], InvoiceExpiredPaidPartial]
  final: [InvoiceSettled, InvoiceExpired, InvoiceInvalid, Completed, Cancelled]
  after_final: [InvoiceReceivedPayment, InvoicePaymentSettled, InvoicePaidAfterExpiration, InvoiceRefund]
notes:
  - >-
    In BTCPay, give the webhook a secret, and turn on automatic redelivery. BTCPay then retries for about an hour, but
    stops after a 401.
  - A redelivery keeps the original timestamp in the body, so the preset has no time window.
  - >-
    No event has the invoice's price. A store's payment tolerance settles a short payment, and an invoice that is marked
    as settled may have received nothing. So a registered order always needs a review.
  - >-
    Let the webhook send all events. The received amount of a settled invoice is the sum of its confirmed transfers.
    Without InvoicePaymentSettled, Postern cannot tell which transaction the payer has replaced, and counts them all.
payment:
  cases:
    - when: type = Invoice*
      id: invoiceId
      order_id: metadata.orderId
      outcome:
        field: type
        pending: [InvoiceCreated]
        confirming: [InvoiceReceivedPayment, InvoicePaymentSettled, InvoiceProcessing]
        expired: [InvoiceExpired, InvoicePaidAfterExpiration]
        failed: [InvoiceInvalid]
        underpaid: [InvoiceExpiredPaidPartial]
        paid: [InvoiceSettled]
        # This event only says that a refund was offered.
        unchanged: [InvoiceRefund]
      words: {pending: [New], confirming: [Processing], expired: [Expired], failed: [Invalid], paid: [Settled]}
      transfer:
        id: payment.id
        amount: payment.value
        currency: paymentMethodId|paymentMethod
        unconfirmed: type = InvoiceReceivedPayment and payment.status = Processing
      # On a chain, the id is the transaction's hash and the number of its output.
      transactions: {field: payment.id, pattern: "^([^-]+)"}
      flags:
        overpaid: overPaid = true
        manual: manuallyMarked = true
        late: [afterExpiration = true, type = InvoicePaidAfterExpiration]
      cases:
        - when: partiallyPaid = true
          outcome: {underpaid: [InvoiceExpired]}
        - when: afterExpiration = true
          outcome: {unchanged: [InvoiceReceivedPayment, InvoicePaymentSettled]}
    - when: type = Payout*
      kind: payout
      id: payoutId
      outcome:
        field: payoutState
        pending: [AwaitingApproval, AwaitingPayment]
        confirming: [InProgress]
        failed: [Cancelled]
        paid: [Completed]
  tickers:
    BTC-CHAIN: [BTC, bitcoin]
    BTC-OnChain: [BTC, bitcoin]
    BTC-LN: [BTC, lightning]
    BTC-LNURL: [BTC, lightning]
    BTC-LightningNetwork: [BTC, lightning]
    LTC-CHAIN: [LTC, litecoin]
    DOGE-CHAIN: [DOGE, dogecoin]
    XMR-CHAIN: [XMR, monero]
sample:
  body: '{"deliveryId":"try_{id}","originalDeliveryId":"evt_{id}","isRedelivery":false,"type":"InvoiceSettled","storeId":"store1","invoiceId":"inv_{id}","metadata":{"orderId":"1001"}}'
