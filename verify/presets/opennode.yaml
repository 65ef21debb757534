title: OpenNode
hint: true
algorithm: hmac-sha256
signed: "{field:id}"
signature: {field: hashed_order, encoding: hex}
max_body: 256KiB
weak_evidence: The expected response and the retry schedule are not known.
notes:
  - The key is the API key that created the charge.
  - Only the id is signed, so whoever sees one callback can claim any status. A callback is a hint to ask OpenNode's API.
lookup:
  url: https://api.opennode.com
  headers: {Authorization: "{api_key}"}
  notes:
    - api_key is a key that can read charges, and withdrawals if you make any. It may be the key that signs the callbacks.
    - No field marks a test charge. Give the test environment its own source, with the url https://dev-api.opennode.com.
  object: data
  requests:
    charge:
      get: /v1/charge/{id}
      id: &id '[\w-]{1,64}'
      example: 00000000-0000-4000-8000-000000000000
      hint: {when: status != initial|pending|confirmed|failed|error, id: id}
    withdrawal:
      kind: payout
      get: /v1/withdrawal/{id}
      id: *id
      hint: {when: &withdrawal status = initial|pending|confirmed|failed|error, id: id}
  payment:
    id: id
    currency: fixed:BTC
    unit: minor
    decimals: {"8": [BTC]}
    cases:
      - when: *withdrawal
        kind: payout
        outcome: {field: status, pending: [initial, pending], failed: [failed, error], paid: [confirmed]}
        price: amount

      - when: status
        order_id: order_id
        outcome:
          field: status
          pending: [unpaid]
          confirming: [processing]
          expired: [expired]
          underpaid: [underpaid]
          paid: [paid]
          refunded: [refunded]
        # For a charge in bitcoin, source_fiat_value is in satoshis or is 0.
        price: amount
        due: amount
        received: {amount: amount, less: missing_amt, when: status = underpaid|paid and missing_amt > 0}
        flags: {overpaid: overpaid_by > 0}
        cases:
          - when: currency != BTC and currency and source_fiat_value > 0
            price: {amount: source_fiat_value, currency: currency, unit: major}
            cases: [&no-order {when: order_id = N/A, order_id: []}]
          - *no-order
sample:
  body: id={id}&status=paid&order_id=1001&price=250000&fee=0&missing_amt=0
