title: CoinPayments, current API
algorithm: hmac-sha256
signed: "\uFEFF{method}{url}{header:X-CoinPayments-Client}{timestamp}{body}"
signature: {header: X-CoinPayments-Signature, encoding: base64}
timestamp: {header: X-CoinPayments-Timestamp, format: iso8601}
event_id:
  - invoice.id
  - type
  # These event types are sent once for each confirmation, or once for each payment address.
  - invoice.payments.*? when type = invoicePending|invoicePaymentCreated|invoicePaymentTimedOut|paymentCreated|paymentTimedOut
former_event_ids: [[invoice.id, type]]
varies: [id, timestamp]
event_type: type
object_id: invoice.id|transactionId
status: type
statuses:
  ranks: [invoiceCreated, invoicePending, invoicePaid]
  final: [invoiceCompleted, invoiceCancelled, invoiceTimedOut]
addresses: [23.183.244.249, 23.183.244.250, 23.183.244.98]
weak_evidence: >-
  It is not known whether the id and timestamp in the body stay the same on a retry, so the preset does not use them.
notes:
  - The key is the client secret.
  - Credit a payment when you receive invoiceCompleted.
  - >-
    CoinPayments sends invoicePending once for each confirmation. Postern delivers each one whose invoice.payments has
    changed.
  - >-
    An invoice's amounts are not read, because the provider's own examples disagree on their unit. So a registered order
    always needs a review. CoinPayments refunds short, late and excess money.
payment:
  cases:
    - when: invoice
      id: invoice.id
      order_id: invoice.invoiceId
      outcome:
        field: type
        pending: [InvoiceCreated]
        confirming: [InvoicePending, InvoicePaid]
        expired: [InvoiceTimedOut]
        failed: [InvoiceCancelled]
        paid: [InvoiceCompleted]
        # These are about one address, and end nothing.
        unchanged: [InvoicePaymentCreated, InvoicePaymentTimedOut]
      # These are the invoice's own states.
      words: {pending: [Unpaid], confirming: [Pending, Paid], expired: [TimedOut], failed: [Cancelled], paid: [Completed]}

    # A wallet's callback has no status. It is paid once it has enough confirmations.
    - when: transactionType = *Receive|ExternalSpend and transactionType != SameUser*
      id: transactionId
      outcome: {field: transactionType, confirming: ["*"]}
      currency: symbol
      transactions: txHash
      flags: {test: symbol = LTCT}
      cases:
        - when: transactionType = ExternalSpend
          kind: payout
          price: amount
          cases: &confirmed
            - {when: confirmations >= requiredConfirmations, outcome: {paid: ["*"]}}
        - received: amount
          cases: *confirmed
  tickers: {USDT.TRC20: [USDT, tron], USDT.ERC20: [USDT, ethereum], USDT.BEP20: [USDT, bsc]}
sample:
  headers: {X-CoinPayments-Client: sample-client}
  body: '{"id":"try_{id}","type":"invoiceCompleted","invoice":{"id":"inv_{id}","invoiceId":"1001","amount":{"total":"25.50"}}}'
