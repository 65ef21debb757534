title: CoinsPaid (CryptoProcessing)
algorithm: hmac-sha512
signed: "{body}"
signature: {header: X-Processing-Signature, encoding: hex}
event_id:
  - type
  - id
  - status
  # An invoice can be paid in parts. Its status does not change when one part is confirmed.
  - transactions[].id?
  - transactions[].confirmations? when status = created|not_confirmed|pending|processing
former_event_ids:
  - [type, id, status, "transactions[].id?"]
varies: transactions[].confirmations
event_type: type
object_id: id|payment_request_id
object_kind: type
status: status
statuses:
  ranks: [created, [not_confirmed, pending, processing]]
  final: [confirmed, paid, cancelled, failed, expired]
notes:
  - >-
    The key is the API secret. Your own API requests are signed in the same way, and would verify as callbacks. Keep
    those requests private.
  - A deposit has no price, and its order id names the customer. CoinsPaid may confirm it before the chain does.
  - >-
    Invoices and deposits are numbered separately, so two of them can have the same payment id. If you use both, give
    each its own source.
payment:
  order_id: foreign_id
  outcome:
    field: status
    pending: [created, pending]
    confirming: [not_confirmed, processing]
    expired: [expired]
    failed: [cancelled, failed]
    paid: [confirmed, paid]
  currency: currency_sent.currency
  transactions: transactions[transaction_type=blockchain].txid
  cases:
    - when: type = deposit|deposit_exchange
      id: id
      order_id: crypto_address.foreign_id
      received: currency_sent.amount

    - when: type = invoice
      id: id
      price: {amount: currency_received.amount, currency: currency_received.currency}
      due: currency_sent.amount
      received:
        amount: transactions[transaction_type=blockchain].amount
        currency: transactions[transaction_type=blockchain].currency|currency_sent.currency
      cases:
        - when: no transactions
          outcome: {expired: [failed]}
        - when: transactions[transaction_type=blockchain].confirmations > 0
          outcome: {underpaid: [failed]}

    - when: type = payment_request
      id: payment_request_id
      outcome: {pending: [processing]}
      currency: currency_sent.currency.iso
      network: currency_sent.currency.network_name
      price: {amount: payment_request_amount.amount, currency: payment_request_amount.currency.iso}
      due: currency_sent.expected_amount
      received: currency_sent.received_amount
      cases:
        - when: currency_sent.received_amount > 0
          outcome: {confirming: [processing]}

    - when: type = withdrawal|withdrawal_exchange
      kind: payout
      id: id
      price: currency_sent.amount
  tickers: {USDTT: [USDT, tron], USDTE: [USDT, ethereum], USDTB: [USDT, bsc]}
sample:
  body: '{"id":"{id}","type":"deposit","crypto_address":{"foreign_id":"1001"},"currency_sent":{"currency":"ETH","amount":"25.50"},"currency_received":{"currency":"ETH","amount":"25.50"},"transactions":[{"id":714001,"transaction_type":"blockchain","txid":"0x{id}","confirmations":"12"}],"status":"confirmed"}'
