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
sample:
  body: '{"type":"transfer","transfer":"tr_{id}","wallet":"wallet1","coin":"btc","state":"confirmed","valueString":"25500"}'
