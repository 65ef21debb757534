title: Midtrans
hint: true
algorithm: sha512
signed: "{field:order_id}{field:status_code}{field:gross_amount}{secret}"
signature: {field: signature_key, encoding: hex}
retry_horizon: 6h
max_body: 256KiB
weak_evidence: The signature's recipe is from many integrations that agree, and not from Midtrans's own client.
notes:
  - The key is the server key.
  - >-
    The status, the transaction's id and the currency are not signed. A notification is a hint to ask Midtrans's API
    about the signed order_id.
payment:
  id: transaction_id
  order_id: order_id
  price: {amount: gross_amount, currency: currency}
  outcome:
    field: transaction_status
    pending: [pending]
    confirming: [authorize]
    expired: [expire]
    failed: [deny, cancel, failure]
    refunded: [refund]
    disputed: [chargeback]
  cases:
    - when: fraud_status = challenge
      outcome: {confirming: [capture]}
    # Of all that tells the outcome, only this code is signed.
    - when: status_code = 200 and fraud_status != deny
      outcome: {paid: [settlement, capture, partial_refund]}
sample:
  body: '{"transaction_status":"settlement","transaction_id":"{id}","status_code":"200","order_id":"order-{id}","gross_amount":"150000.00","currency":"IDR","fraud_status":"accept"}'
