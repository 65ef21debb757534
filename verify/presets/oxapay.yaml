title: OxaPay
algorithm: hmac-sha512
signed: "{body}"
signature: {header: HMAC, encoding: hex}
event_id:
  - type?
  - track_id|trackId
  - status
  - txs[].tx_hash|tx_hash|txID?
  # An invoice's status does not change when a partial payment is confirmed.
  - txs[].status? when status = Waiting|Paying|Confirming|Underpaid
  - txs[].confirmations? when status = Waiting|Paying|Confirming
former_event_ids:
  - ["type?", track_id|trackId, status, "txs[].tx_hash|tx_hash|txID?"]
varies: txs[].confirmations
event_type: type
object_id: track_id|trackId
object_kind: type
status: status
statuses:
  ranks: [Waiting, [Paying, Confirming], Underpaid]
  final: [Paid, manual_accept, Failed, Expired, Refunded, Confirmed, Complete, Canceled, Rejected]
answer: {status: 200, body: ok}
notes:
  - Payments are signed with the merchant API key, and payouts with the payout key. To receive both, list both keys.
  - >-
    If a static address keeps the same track_id, the Paying event of a later deposit is flagged as stale. A Paid event
    is not.
  - >-
    OxaPay names no due amount, and under_paid_coverage lets an invoice be paid up to 60% short. Postern sees a short
    payment only if the invoice is priced in the coin that is paid.
  - >-
    An invoice that is paid in several coins has no received amount. Legacy callbacks have no amounts at all, except for
    payouts. OxaPay documents no callback for an expired invoice, so only a lookup finds one.
payment:
  id: track_id|trackId
  order_id: order_id|orderId
  outcome: &outcome
    field: status
    pending: [New, Waiting]
    confirming: [Paying, Confirming]
    expired: [Expired]
    failed: [Failed]
    underpaid: [Underpaid]
    paid: [Paid, manual_accept]
    refunded: [Refunded]
    unchanged: [Refunding]
  # The field received_amount is what is left after fees.
  received: {amount: "txs[].sent_amount", currency: "txs[].currency"}
  network: &network {field: "txs[].network|network", pattern: "^(.+?)(?: Network)?$"}
  transactions: txs[tx_hash!=sandbox].tx_hash|tx_hash|txID
  flags: &flags {test: "txs[].tx_hash|tx_hash|txID = sandbox", manual: status = manual_accept}
  cases:
    - when: type = payout
      kind: payout
      outcome:
        field: status
        pending: [Processing, Pending]
        confirming: [Confirming]
        failed: [Failed, Canceled, Rejected]
        paid: [Confirmed, Complete]
      price: {amount: amount, currency: currency}
    # A static address can be paid again and again, so each transfer is a payment.
    - &static
      when: type = static_address
      each: txs[]
      id: [track_id, "txs[].tx_hash"]
      cases:
        - when: txs[].status and txs[].status != confirmed
          outcome: {confirming: [Paid]}
    - when: trackId and type = static*
      id: [trackId, txID]
    - when: track_id
      price: {amount: amount, currency: currency}
  networks: &networks {bsc: [BNB Smart Chain, Binance Smart Chain, BEP20], tron: [TRC20], ethereum: [ERC20]}
lookup:
  url: https://api.oxapay.com
  rate: 5/s
  headers: {merchant_api_key: "{api_key}"}
  notes:
    - >-
      api_key is the merchant API key. That key also signs the callbacks, so a thief of the key can use the API too.
      Sandbox invoices have the same key and address.
    - A deposit to a static address is confirmed if the API lists its transaction under that address's track_id.
    - Payouts are not looked up, because that needs the payout key, which can spend.
  denied: body.status = 401
  not_found: body.status = 404
  failed: [body.error, body.status >= 400]
  requests:
    payment: {get: "/v1/payment/{id}", id: '[\w-]{1,64}', example: "1"}
    deposit: {get: "/v1/payment/{id}", id: '(?P<id>[\w-]{1,64}):[!-~]+', example: "1:0", asked: track_id}
  list:
    get: /v1/payment
    query: {from_date: "{since:unix}", page: "{page}", size: "200"}
    items: data.list[]
    last_page: data.meta.last_page
  object: data
  created_at: date
  shows: [refunded, reversed]
  payment:
    id: track_id
    order_id: order_id
    outcome: *outcome
    received: {amount: "txs[].sent_amount|txs[].amount", currency: "txs[].currency"}
    network: *network
    transactions: txs[tx_hash!=sandbox].tx_hash
    flags: *flags
    cases:
      - *static
      - price: {amount: amount, currency: currency}
    networks: *networks
sample:
  body: '{"track_id":"{id}","status":"Paid","type":"invoice","amount":25.5,"currency":"USDT","order_id":"1001","txs":[{"status":"confirmed","tx_hash":"0x{id}","sent_amount":25.5,"currency":"USDT","network":"Ethereum Network","confirmations":12}]}'
