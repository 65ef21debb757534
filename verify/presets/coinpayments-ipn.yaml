title: CoinPayments, legacy IPN
algorithm: hmac-sha512
secret: {trim: true}
signed: "{body}"
signature: {header: HMAC, encoding: hex}
# One chain transaction can pay several deposits or withdrawals, so their own ids are part of the dedupe key. ipn_id may
# change on a resend.
event_id:
  - ipn_type
  - txn_id|id
  - status
  - deposit_id|id?
  - address?
  - received_amount?
  # A new confirmation counts as a new event only until the payment is complete.
  - received_confirms|confirms? when status = 0|1
former_event_ids:
  - [ipn_type, txn_id|id, status, "deposit_id|id?", "address?", "received_amount?"]
varies: [ipn_id, received_confirms, confirms]
event_type: ipn_type
object_id: deposit_id|id|txn_id
object_kind: ipn_type
status: status
statuses:
  ranks: ["0", "1"]
  final: ["-1", "2", "100"]
  after_final: ["-2"]
weak_evidence: The names of the id fields are not confirmed.
notes:
  - A status below 0 means that the payment failed. Status 2, and any status of 100 or more, mean that it is paid.
  - >-
    To accept only your own account's events, set expect: {merchant: YOUR_ID}.
sample:
  body: ipn_version=1.0&ipn_id=try_{id}&ipn_mode=hmac&ipn_type=api&txn_id=CP{id}&status=100&amount1=25.50&currency1=USD
