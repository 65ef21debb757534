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
    as settled may have received nothing. With lookup, Postern reads the amounts from your server, and such an invoice
    needs a review. Without lookup, every registered order needs one.
  - >-
    Let the webhook send all events. The received amount of a settled invoice is the sum of its confirmed transfers.
    Without InvoicePaymentSettled, Postern cannot tell which transaction the payer has replaced, and counts them all.
payment:
  cases:
    - when: type = Invoice*
      id: invoiceId
      account: storeId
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
      words: &states {pending: [New], confirming: [Processing], expired: [Expired], failed: [Invalid], paid: [Settled]}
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
lookup:
  headers: {Authorization: "token {api_key}"}
  notes:
    - >-
      url is your server's address. api_key is a Greenfield key with the permission btcpay.store.canviewinvoices. Limit
      it to your own store, because an invoice of any store that it can read would be confirmed.
    - Callbacks name the store. For a sync, and for an order that has had no callback, set account to the store's id.
    - >-
      BTCPay may answer 403 for an unknown invoice. So with a key that lacks the permission, each settled invoice needs
      a review.
    - The received amount of an invoice that is paid in several coins is their value in the invoice's currency.
    - Payouts are not looked up, because that needs a key that can also manage them.
  not_found: status = 403
  requests:
    invoice:
      get: /api/v1/stores/{account}/invoices/{id}
      id: '[\w-]{1,64}'
      also:
        methods:
          get: /api/v1/stores/{account}/invoices/{id}/payment-methods
          when: [status = Processing|Settled, paidAmount > 0, no paidAmount]
          optional: true
  list:
    get: /api/v1/stores/{account}/invoices
    query: {startDate: "{since:unix}", skip: "{offset}", take: "100", includeArchived: "true"}
    items: "[]"
  created_at: createdTime
  shows: [reversed]
  payment:
    id: id
    order_id: metadata.orderId
    outcome: {field: status, <<: *states}
    price: {amount: amount, currency: currency}
    received: {amount: paidAmount, currency: currency}
    network: methods[paymentMethodPaid>0].paymentMethodId
    transactions: {field: "methods[].payments[status!=Invalid].id", pattern: "^([^-]+)"}
    flags: {overpaid: additionalStatus = PaidOver, manual: additionalStatus = Marked, late: additionalStatus = PaidLate}
    cases:
      - when: additionalStatus = PaidPartial
        outcome: {underpaid: [Expired]}
        cases: &amounts
          # Several coins have paid, so only their value can be added up. A method's totalPaid includes all methods.
          - when: methods[currency!=BTC].paymentMethodPaid > 0 and methods[paymentMethodPaid<totalPaid].paymentMethodPaid > 0
            cases:
              - when: no paidAmount
                currency: methods[paymentMethodPaid>0][-1].currency
                due: methods[paymentMethodPaid>0][-1].amount
                received: methods[paymentMethodPaid>0][-1].totalPaid
          # One coin has paid, perhaps both on its chain and over Lightning.
          - when: methods[].paymentMethodPaid > 0
            currency: methods[paymentMethodPaid>0].currency|methods[paymentMethodPaid>0].cryptoCode
            due: methods[paymentMethodPaid>0][-1].amount
            received: methods[paymentMethodPaid>0].paymentMethodPaid
          # An invoice can be settled without its money, so only the money that the server shows may count.
          - when: ["methods[].paymentMethodPaid", additionalStatus = Marked|PaidPartial]
            received: {amount: paidAmount|fixed:0, currency: currency}
      - cases: *amounts
    networks:
      bitcoin: [BTC-CHAIN]
      lightning: [BTC-LN, BTC-LNURL]
      litecoin: [LTC-CHAIN]
      dogecoin: [DOGE-CHAIN]
      monero: [XMR-CHAIN]
sample:
  body: '{"deliveryId":"try_{id}","originalDeliveryId":"evt_{id}","isRedelivery":false,"type":"InvoiceSettled","storeId":"store1","invoiceId":"inv_{id}","metadata":{"orderId":"1001"}}'
