title: LiqPay
# Version 7 of the API uses SHA3-256.
algorithm: [sha1, sha3-256]
signed: "{secret}{field:data}{secret}"
base64_event: data
signature: {field: signature, encoding: base64}
event_id: [payment_id, status, "refund_amount?"]
event_type: action
object_id: payment_id
status: status
statuses:
  ranks: [[processing, wait_accept, wait_secure, hold_wait]]
  final: [success, sandbox, failure, error, reversed]
max_body: 256KiB
weak_evidence: >-
  The amount's fields and the statuses of a payment that waits are not confirmed. Postern takes refund_amount for the
  total of all refunds. The expected response and the retries are not known.
notes:
  - The key is the private key. Your app gets the form as it was sent, with the event in base64 in data.
payment:
  when: status != subscribed|unsubscribed
  id: payment_id
  order_id: order_id
  outcome:
    field: status
    pending: ["*_verify"]
    confirming: [processing, wait_accept, wait_secure, hold_wait]
    failed: [failure, error]
    paid: [success, sandbox]
    refunded: [reversed]
  currency: currency
  price: amount
  refunded: {amount: refund_amount, when: refund_amount > 0}
  flags: {test: [status = sandbox, public_key = sandbox_*]}
  cases:
    - when: action = p2pcredit
      kind: payout
    # A refund in part has the same status as one in full.
    - when: refund_amount > 0 and refund_amount < amount
      outcome: {unchanged: [reversed]}
sample:
  body: '{"payment_id":"{id}","action":"pay","status":"success","version":3,"public_key":"i000000001","order_id":"1001","amount":349.5,"currency":"UAH"}'
