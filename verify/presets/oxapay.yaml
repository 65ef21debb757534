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
  ranks: [Waiting, [Paying, Confirming]]
  final: [Paid, Failed, Expired]
answer: {status: 200, body: ok}
notes:
  - Payments are signed with the merchant API key, and payouts with the payout key. To receive both, list both keys.
  - >-
    If a static address keeps the same track_id, the Paying event of a later deposit is flagged as stale. A Paid event
    is never stale.
sample:
  body: '{"track_id":"{id}","status":"Paid","type":"invoice","amount":25.5,"currency":"USDT","order_id":"1001","txs":[{"tx_hash":"0x{id}","confirmations":12}]}'
