title: BitGo
algorithm: hmac-sha256
signed: "{body}"
signature: {header: x-signature-sha256, encoding: hex}
event_id: [type, transfer, state, "wallet?"]
event_type: type
object_id: transfer
status: state
statuses:
  ranks: [unconfirmed]
  final: [confirmed, failed]
weak_evidence: >-
  BitGo does not publish how to verify a signature locally. The preset assumes that BitGo signs the raw body, and uses
  the secret exactly as it is shown. The fields are not confirmed.
notes:
  - BitGo does not sign callbacks until you create a webhook secret.
  - BitGo suspends a webhook after 100 failures in a week.
  - A transfer is a payment if its valueString is positive, and a payout if it is negative. It has no order id.
  - >-
    A payment in a coin whose decimals the preset does not know needs a review. Add that coin on the source, as in
    payment: {decimals: {"6": XRP}}.
payment:
  when: type = transfer
  outcome: {field: state, confirming: [unconfirmed], failed: [failed], paid: [confirmed]}
  transactions: hash
  flags: {test: [coin = tbtc*|tltc|tbch|teth|gteth|hteth, simulation = true]}
  cases:
    - when: valueString > 0
      id: transfer
      received: {amount: valueString, currency: coin, unit: minor}
    # This value may include the fee, so it is not read as a price.
    - when: valueString < 0
      kind: payout
      id: transfer
  decimals: {"8": [BTC, LTC, BCH, DOGE, TBTC*, TLTC, TBCH], "18": [ETH, TETH, GTETH, HTETH]}
sample:
  body: '{"type":"transfer","transfer":"tr_{id}","wallet":"wallet1","coin":"btc","state":"confirmed","valueString":"25500"}'
