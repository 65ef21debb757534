title: Crypto Pay (Telegram CryptoBot)
algorithm: hmac-sha256
secret: {digest: sha256}
signed: "{body}"
signature: {header: crypto-pay-api-signature, encoding: hex}
# update_id is not unique.
event_id: [update_type, payload.invoice_id, "payload.status?"]
varies: [update_id, request_date]
event_type: update_type
object_id: payload.invoice_id
status: payload.status
statuses:
  ranks: [active]
  final: [paid, expired]
weak_evidence: Every fact comes from third-party clients, which agree with one another.
notes:
  - The secret is the app's token, exactly as it is shown. Postern hashes it for you.
  - The order id is the invoice's payload. Crypto Pay sends a callback only when an invoice is paid.
payment: &invoice
  under: payload
  id: .invoice_id
  order_id: .payload
  outcome: {field: .status, pending: [active], expired: [expired], paid: [paid]}
  price: {amount: .amount, currency: .asset}
  received: {amount: .paid_amount, currency: .paid_asset}
  cases:
    - when: .currency_type = fiat
      price: {amount: .amount, currency: .fiat}
lookup:
  url: https://pay.crypt.bot
  rate: 3/s
  headers: {Crypto-Pay-API-Token: "{api_key}"}
  notes:
    - >-
      api_key is the app's token. That token also signs the callbacks, so a thief of it can use the API too. For tests,
      use https://testnet-pay.crypt.bot.
    - The API cannot list invoices by time, so there is no sync.
  denied: body.error.code = 401
  not_found: status = 200 and body.ok = true and no body.result.items
  failed: body.ok = false
  requests:
    invoice: {get: /api/getInvoices, query: {invoice_ids: "{id}"}, id: '[\w-]{1,64}', example: "1"}
  object: result.items[]
  paid_at: paid_at
  payment: {under: ., <<: *invoice}
sample:
  body: '{"update_id":1,"update_type":"invoice_paid","request_date":"2026-01-01T00:00:00.000Z","payload":{"invoice_id":"{id}","currency_type":"crypto","asset":"USDT","amount":"25.50","paid_asset":"USDT","paid_amount":"25.50","status":"paid","payload":"1001"}}'
