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
lookup:
  url: https://api.flutterwave.com
  headers: {Authorization: "Bearer {api_key}"}
  notes:
    - api_key is the secret key of version 3. It finds only the payments of its own mode, test or live.
    - A transaction does not show refunds or chargebacks, so they do not lower the credit.
  not_found: body.message = No transaction was found*|Transfer not found*
  # The outer status describes only the request.
  failed: body.status = error
  object: data
  requests:
    transaction: {get: "/v3/transactions/{id}/verify", id: &id '[\w-]{1,64}'}
    transfer: {kind: payout, get: "/v3/transfers/{id}", id: *id}
  shows: [reversed]
  payment:
    id: id
    order_id: tx_ref
    outcome: {field: status, pending: [new, pending], failed: [failed], paid: [successful]}
    price: {amount: amount, currency: currency}
    cases:
      - {when: reference and no tx_ref, kind: payout, order_id: reference}
sample:
  body: '{"event":"charge.completed","data":{"id":"{id}","tx_ref":"1001","amount":7500,"currency":"NGN","status":"successful"}}'
