title: Plisio, with json=true
algorithm: hmac-sha1
rewrite: compact-json
signed: "{body}"
signature: {field: verify_hash, encoding: hex}
event_id:
  - txn_id
  - status
  - amount?
  # The amount includes only confirmed money, so it stays 0 while transactions arrive.
  - tx_urls.*? when status = new|pending|pending internal
  - confirmations? when status = new|pending|pending internal
former_event_ids:
  - [txn_id, status, "amount?"]
varies: confirmations
event_type: ipn_type
object_id: txn_id
status: status
statuses:
  ranks: [new, [pending, pending internal]]
  final: [completed, mismatch, expired, error, cancelled, cancelled duplicate]
max_body: 256KiB
weak_evidence: >-
  The provider's code samples escape non-ASCII text in two different ways, so Postern accepts both. It is not confirmed
  which statuses are final.
notes:
  - The key is the secret API key.
  - >-
    Plisio completes an invoice that is slightly short, so consider allow_short. A short callback has no
    invoice_total_sum, and its amount then cannot be checked.
  - An overpaid invoice's price is taken only from its earlier callbacks. Deposits and payouts are not read.
payment:
  when: [ipn_type = invoice, no ipn_type]
  id: txn_id
  order_id: order_number
  outcome:
    field: status
    pending: [new]
    confirming: [pending, pending internal]
    # With "cancelled duplicate", the payer has changed the coin, and the order goes on under a new txn_id.
    expired: [expired, cancelled, cancelled duplicate]
    failed: [error]
    paid: [completed, mismatch]
  currency: psys_cid|currency
  # On an expired or overpaid invoice, source_amount may be the money that came.
  price: {amount: source_amount, currency: source_currency, when: status != expired|cancelled*|mismatch}
  due: invoice_total_sum
  received: amount
  transactions: {field: "tx_urls[]", pattern: '([^/?#]+)/?(?:\?.*)?$'}
  flags: {overpaid: status = mismatch}
  cases:
    - when: amount > 0
      outcome: {underpaid: [expired]}
  tickers:
    USDT: [USDT, ethereum]
    USDT_TRX: [USDT, tron]
    USDT_BSC: [USDT, bsc]
    USDT_TON: [USDT, ton]
    USDT_SOL: [USDT, solana]
    USDC_BSC: [USDC, bsc]
    USDC_SOL: [USDC, solana]
    USDC_BASE: [USDC, base]
    ETH_BASE: [ETH, base]
    TZEC: [ZEC, zcash]
sample:
  body: '{"txn_id":"{id}","ipn_type":"invoice","amount":"0.0085","invoice_total_sum":"0.0085","currency":"ETH","psys_cid":"ETH","source_amount":"25.50","source_currency":"USD","order_number":"1001","confirmations":"12","status":"completed"}'
