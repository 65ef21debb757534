title: Paystack
algorithm: hmac-sha512
secret:
  mistakes:
    pk_: a Paystack public key; use the secret key, which starts with sk_
signed: "{body}"
signature: {header: x-paystack-signature, encoding: hex}
event_type: event
object_id: data.transfer_code|data.reference
status: data.status
statuses:
  ranks: [[pending, processing]]
  final: [success, failed]
  after_final: [reversed]
weak_evidence: Every fact comes from third-party copies of the documentation.
notes:
  - The key is your API secret key, which can also move money. Protect this configuration accordingly.
  - >-
    Paystack signs no event id, so Postern dedupes on the body. Two partial refunds of the same amount have equal
    refund.pending bodies, and only the first is delivered. To count refunds, use only refund.processed.
sample:
  body: '{"event":"charge.success","data":{"reference":"ref_{id}","status":"success","amount":4200,"currency":"NGN"}}'
