title: CoinsPaid (CryptoProcessing)
algorithm: hmac-sha512
signed: "{body}"
signature: {header: X-Processing-Signature, encoding: hex}
event_id:
  - type
  - id
  - status
  # An invoice can be paid in parts, and keeps its status when one part confirms.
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
  - The key is the API secret. Your own API requests are signed alike and would pass as callbacks, so keep them private.
sample:
  body: '{"id":"{id}","type":"deposit","currency_received":{"currency":"ETH","amount":"25.50"},"transactions":[{"id":714001,"confirmations":"12"}],"status":"confirmed"}'
