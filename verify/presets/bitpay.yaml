title: BitPay
algorithm: hmac-sha256
signed: "{body}"
signature: {header: x-signature, encoding: base64}
# The body is either an invoice, or an event that has the invoice in its data field. The invoice's currentTime changes
# on each attempt.
event_id: [data.id|id, data.status|status, "event.name?", "data.amountPaid|amountPaid?"]
varies: [currentTime, data.currentTime]
event_type: event.name|status
object_id: data.id|id
status: data.status|status
statuses:
  ranks: [new, paid, confirmed]
  final: [complete, expired, declined, failed, cancelled]
  # An invalid invoice can become valid again.
  after_final: [invalid]
answer: {status: 200, body: ""}
notes:
  - >-
    The key is the API token that created the invoice. Keep an old token in the list of keys while its invoices are
    open.
  - Fulfil an order when the status is confirmed or complete, not when it is paid.
  - A retry has the invoice's status at the time of the retry, so you may never see some statuses.
  - >-
    The event invoice_refundComplete has no refund id. So a second one for the same invoice looks like a retry, and is
    not delivered. To count refunds, use the refund_ events, which have each refund's own id.
  - >-
    BitPay counts in each coin's smallest unit. A payment in a coin whose decimals the preset does not know needs a
    review. Add that coin on the source, as in payment: {decimals: {"6": XRP}}.
  - A refund counts only if its type is full or partial. A refund event without a type changes nothing.
payment:
  cases:
    - when: data
      under: data
      cases: &objects
        - when: event.name = recipient_*
          kind: none

        - when: [event.name = payout_*, .recipientId]
          kind: payout
          id: .id
          order_id: .reference
          outcome: {field: .status, pending: [new, funded, processing], failed: [failed, cancelled], paid: [complete]}
          price: {amount: .price, currency: .currency}
          transactions: .transactions[].txid

        # BitPay itself refunds short and excess money. Those refunds have other types, and take nothing from the price.
        - when: [event.name = refund_*, .invoice]
          id: .invoice
          outcome: {field: .status, unchanged: [success]}
          refund: {id: .id, amount: .amount, currency: .currency, when: .status = success and .type = full*|partial}
          cases:
            - when: .type = full*
              outcome: {refunded: [success]}

        - &invoice
          id: .id
          order_id: .orderId
          outcome:
            field: .status
            pending: [new]
            confirming: [paid]
            expired: [expired]
            failed: [invalid, declined]
            paid: [confirmed, complete]
          currency: .transactionCurrency
          unit: minor
          price: {amount: .price, currency: .currency}
          due: .paymentTotals.{.transactionCurrency}
          received: .amountPaid
          flags: {overpaid: .exceptionStatus = paidOver, test: ".url = https://test.bitpay.com/*"}
          cases:
            - when: .exceptionStatus = paidPartial
              outcome: {underpaid: [new, expired]}
    - cases: *objects
  decimals: &decimals {"2": [GUSD], "6": [USDC], "8": [BTC, BCH, LTC, DOGE], "18": [ETH, MATIC, PAX, BUSD]}
  tickers: &tickers {USDC_m: [USDC, polygon], ETH_m: [ETH, polygon], BUSD_m: [BUSD, polygon], MATIC_e: [MATIC, ethereum]}
lookup:
  url: https://bitpay.com
  rate: 5/s
  headers: {X-Accept-Version: 2.0.0}
  query: {token: "{api_key}"}
  notes:
    - api_key is a token of the pos facade, which needs no signature. For tests, use https://test.bitpay.com.
    - An invoice stays complete after a refund, so refunds are read only from callbacks.
    - Payouts and the list need a signed request with a stronger token, so they are not used.
  denied: body.error = *token*|*facade*|*unauthori*
  not_found: body.error = *not found*
  failed: body.error
  requests:
    invoice: {get: "/invoices/{id}", id: '[\w-]{1,64}'}
  object: data
  shows: [reversed]
  payment:
    <<: *invoice
    transactions: transactions[].txid
    decimals: *decimals
    tickers: *tickers
sample:
  body: '{"event":{"code":1005,"name":"invoice_confirmed"},"data":{"id":"inv_{id}","orderId":"1001","status":"confirmed","price":25.5,"currency":"USD","transactionCurrency":"BTC","paymentTotals":{"BTC":28400},"amountPaid":28400,"currentTime":1767225600000}}'
