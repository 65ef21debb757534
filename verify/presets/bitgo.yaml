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
weak_evidence: BitGo publishes no local recipe. That it signs the raw body with the secret as shown is inferred, and the fields are not confirmed.
notes:
  - BitGo signs nothing until you create a webhook secret. It suspends a webhook after 100 failures in a week.
sample:
  body: '{"type":"transfer","transfer":"tr_{id}","wallet":"wallet1","coin":"btc","state":"confirmed","valueString":"25500"}'
