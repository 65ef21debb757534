title: Flutterwave, version 3
algorithm: token
signature: {header: verif-hash}
event_id: [event, data.id, data.status]
event_type: event
object_id: data.id
object_kind: {charge: data.tx_ref, transfer: data.reference}
status: data.status
statuses:
  ranks: [new, pending]
  final: [successful, failed]
retry_horizon: 2h
weak_evidence: The statuses other than successful, and the fields of a transfer, are not confirmed.
notes:
  - The key is the secret hash. Anyone who learns it can send any callback, so set lookup too.
  - Turn on retries in Flutterwave's dashboard. The newer API, which sends flutterwave-signature, is not supported.
  - A callback does not say whether it is a test. Give test mode its own secret hash and its own source.
payment:
  under: data
  currency: .currency
  outcome: {field: .status, pending: [new, pending], failed: [failed], paid: [successful]}
  cases:
    - when: event = charge.*
      id: .id
      order_id: .tx_ref
      price: .amount
    - when: event = transfer.*
      kind: payout
      id: .id
      order_id: .reference
      price: .amount
sample:
  body: '{"event":"charge.completed","data":{"id":"{id}","tx_ref":"1001","amount":7500,"currency":"NGN","status":"successful"}}'
