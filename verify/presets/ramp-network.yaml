title: Ramp Network
algorithm: ecdsa-secp256k1-sha256
signed: "{body}"
rewrite: stable-json
signature: {header: X-Body-Signature, encoding: base64}
shared_key: purchase.receiverAddress
# A sale has no purchase, but it has an event id.
event_id: [type, purchase.id|id]
event_type: type
object_id: purchase.id
status: type
statuses:
  ranks: [CREATED]
  final: [RELEASED, RETURNED]
retry_horizon: 1h
weak_evidence: It is not known whether a retry repeats the purchase exactly.
notes:
  - Production and staging have different keys. Staging pays in test coins, so give it a separate source.
  - >-
    The buyer's browser chooses the callback URL, the wallet and the asset. Pin the wallet with expect, spelled exactly as
    Ramp sends it. Pin purchase.asset.symbol too, unless you take every asset.
  - No order id is signed, so do not trust one in the URL. Register your order with the purchase's id as its payment_id.
  - The price is what the buyer paid, including Ramp's fees. The received amount is what reached your wallet.
  - Sales are not read. They name no receiver, so they do not pass expect.
payment:
  under: purchase
  id: .id
  outcome: {field: type, pending: [CREATED], failed: [RETURNED], paid: [RELEASED]}
  price: {amount: .fiatValue, currency: .fiatCurrency}
  # Until the release, this amount is only a quote.
  received: {amount: .cryptoAmount, currency: .asset.symbol, decimals: .asset.decimals, when: type = RELEASED}
  transactions: .finalTxHash
sample:
  body: '{"type":"RELEASED","purchase":{"id":"{id}","status":"RELEASED","asset":{"symbol":"USDC","decimals":6},"receiverAddress":"0x0000000000000000000000000000000000001001","cryptoAmount":"52750000","fiatCurrency":"EUR","fiatValue":50.5}}'
