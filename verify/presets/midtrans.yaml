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
lookup:
  url: https://api.midtrans.com
  basic: "{api_key}:"
  notes:
    - api_key is the server key. No key is read-only.
    - No field marks a test payment. Give the sandbox its own source, with the url https://api.sandbox.midtrans.com.
    - A payment's id is its transaction_id. Postern asks by that id if the order id has a character such as a slash.
  # Most errors come with status 200. An expired payment has the code 407.
  not_found: body.status_code = 404
  denied: body.status_code = 401
  failed: no body.transaction_status
  requests:
    status:
      get: /v2/{id}/status
      id: '[\w~.:@+=-]{1,128}'
      example: postern-no-such-order
      asked: [order_id, transaction_id]
      hint: [{id: order_id}, {id: transaction_id}]
  shows: [refunded, disputed, reversed]
  payment:
    id: transaction_id
    order_id: order_id
    outcome:
      field: transaction_status
      pending: [pending]
      confirming: [authorize]
      expired: [expire]
      failed: [deny, cancel, failure]
      paid: [settlement, capture, partial_refund]
      disputed: [chargeback, partial_chargeback]
      refunded: [refund]
    currency: currency|fixed:IDR
    price: gross_amount
    refunded: refund_amount
    cases:
      - when: transaction_status = capture and fraud_status = challenge|deny
        outcome: {confirming: [capture]}
      # refund_amount includes what was charged back.
      - when: transaction_status = *chargeback
        refunded: []
        dispute: {amount: refund_amount, when: transaction_status = partial_chargeback}
sample:
  body: '{"transaction_status":"settlement","transaction_id":"{id}","status_code":"200","order_id":"order-{id}","gross_amount":"150000.00","currency":"IDR","fraud_status":"accept"}'
