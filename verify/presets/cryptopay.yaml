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
payment:
  under: payload
  id: .invoice_id
  order_id: .payload
  outcome: {field: .status, pending: [active], expired: [expired], paid: [paid]}
  price: {amount: .amount, currency: .asset}
  received: {amount: .paid_amount, currency: .paid_asset}
  cases:
    - when: .currency_type = fiat
      price: {amount: .amount, currency: .fiat}
sample:
  body: '{"update_id":1,"update_type":"invoice_paid","request_date":"2026-01-01T00:00:00.000Z","payload":{"invoice_id":"{id}","currency_type":"crypto","asset":"USDT","amount":"25.50","paid_asset":"USDT","paid_amount":"25.50","status":"paid","payload":"1001"}}'
