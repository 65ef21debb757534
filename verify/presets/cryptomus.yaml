title: Cryptomus
algorithm: md5
rewrite: php-json
signed: "{body:base64}{secret}"
signature: {field: sign, encoding: hex}
# The amount and txid tell successive payments apart. A failed payout is reported again when its failure becomes final.
event_id: ["type?", uuid, status, "payment_amount?", "is_final?", "txid?"]
former_event_ids:
  - ["type?", uuid, status, "payment_amount?"]
event_type: type
object_id: uuid
object_kind: type
status: status
statuses:
  ranks: [[check, process, confirm_check], [wrong_amount_waiting, wrong_amount]]
  final: [paid, paid_over, fail, cancel, system_fail, locked, refund_paid]
  after_final: [refund_process, refund_fail]
max_body: 256KiB
addresses: [91.227.144.54]
weak_evidence: >-
  The signature formula is documented only for API requests. Third parties report that webhooks use it too. The IP
  address also comes from third parties.
notes:
  - Payments are signed with the payment API key, and payouts with the payout key. To receive both, list both keys.
  - The signature is a plain MD5 hash, not an HMAC, so consider setting allow_ips as well.
  - >-
    The API's test-webhook call sends a properly signed paid callback for a real invoice, and no field marks it as a
    test. Unless the source has lookup, never use that call with the id of a real invoice.
  - >-
    All deposits to a static wallet have the same order id. The status locked is a compliance hold, and changes no
    outcome.
payment:
  id: uuid
  order_id: order_id
  network: network
  transactions: txid
  outcome: &outcome
    field: status
    pending: [check]
    confirming: [process, confirm_check]
    expired: [cancel]
    failed: [fail, system_fail]
    underpaid: [wrong_amount_waiting, wrong_amount]
    paid: [paid, paid_over]
    refunded: [refund_paid]
    unchanged: [refund_process, refund_fail, locked]
  flags: {overpaid: status = paid_over}
  cases:
    - when: type = payout
      kind: payout
      outcome: {field: status, pending: [process, check], failed: [fail, cancel, system_fail], paid: [paid]}
      price: {amount: amount, currency: currency}
      cases:
        # This failure can still be sent again.
        - when: is_final = false
          outcome: {pending: [fail, cancel, system_fail]}
    # A deposit to a static wallet has no price. It should have its own uuid; if it does not, its txid keeps it apart.
    - when: type = wallet
      received: {amount: payment_amount, currency: payer_currency|currency}
      transfer:
        id: txid|transfer_id
        amount: payment_amount
        currency: payer_currency|currency
        when: txid|transfer_id and status = paid|paid_over
    - price: {amount: amount, currency: currency}
      due: {amount: payer_amount, currency: payer_currency}
      received: {amount: payment_amount, currency: payer_currency}
  networks: &networks {bitcoin: [btc], ethereum: [eth], litecoin: [ltc], dogecoin: [doge], solana: [sol], monero: [xmr]}
lookup:
  url: https://api.cryptomus.com
  rate: 5/s
  headers: {merchant: "{account}"}
  signer: cryptomus
  notes:
    - api_key is the payment API key, and account is the merchant's UUID.
    - >-
      That key also signs the callbacks. So a lookup stops forged and test callbacks, but a thief of the key can use the
      API too.
    - >-
      A deposit to a static wallet is looked up by its uuid, which Cryptomus does not document. It gets credit only for
      the amount that the API shows under that uuid.
    - Payouts are not looked up, because that needs the payout key, which can spend.
  denied: body.message = *sign*|*unauthori*|*api key*|merchant*
  not_found: [body.message = *not found*|no query results*, status = 422]
  failed: body.state and body.state != 0
  requests:
    payment:
      post: /v1/payment/info
      json: {uuid: "{id}"}
      id: '[\w-]{1,64}'
      example: 00000000-0000-4000-8000-000000000000
  list:
    post: /v1/payment/list
    query: {cursor: "{cursor}"}
    json: {date_from: "{since:datetime}"}
    items: result.items[]
    cursor: result.paginate.nextCursor
  object: result
  created_at: created_at
  shows: [refunded, reversed]
  payment:
    id: uuid
    order_id: order_id
    network: network
    transactions: txid
    outcome: {field: payment_status|status, <<: *outcome}
    flags: {overpaid: payment_status|status = paid_over}
    received: {amount: payment_amount, currency: payer_currency|currency}
    cases:
      - when: type != wallet and no wallet_address_uuid
        price: {amount: amount, currency: currency}
        due: {amount: payer_amount, currency: payer_currency}
        received: {amount: payment_amount, currency: payer_currency}
    networks: *networks
sample:
  body: '{"type":"payment","uuid":"{id}","order_id":"1001","amount":"25.50","payment_amount":"25.50","payer_amount":"25.50","payer_currency":"USDT","network":"tron","is_final":true,"status":"paid","currency":"USDT"}'
