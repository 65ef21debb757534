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
object_id: id
object_kind: type
status: status
statuses:
  ranks: [created, [not_confirmed, pending, processing]]
  final: [confirmed, cancelled, failed]
notes:
  - >-
    The key is the API secret. Your own API requests are signed in the same way, and would verify as callbacks. Keep
    those requests private.
sample:
  body: '{"id":"{id}","type":"deposit","currency_received":{"currency":"ETH","amount":"25.50"},"transactions":[{"id":714001,"confirmations":"12"}],"status":"confirmed"}'
