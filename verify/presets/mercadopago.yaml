title: Mercado Pago
hint: true
algorithm: hmac-sha256
signed: "{?id:{query:data.id:anycase};}{?request-id:{header:x-request-id};}ts:{timestamp};"
signature: {header: x-signature, separator: ",", prefix: "v1=", encoding: hex}
timestamp: {header: x-signature, separator: ",", prefix: "ts=", format: [unix, unix-ms], window: none}
max_body: 256KiB
weak_evidence: >-
  The guide signs the id in lower case and the SDK signs it as it is, so Postern accepts both. The timestamp is seen in
  seconds and in milliseconds.
notes:
  - The key is the secret signature of your application's webhooks.
  - The body is not signed. A notification is a hint to ask Mercado Pago's API about the data.id in its query.
  - QR notifications have no signature, and are rejected.
lookup:
  url: https://api.mercadopago.com
  headers: {Authorization: "Bearer {api_key}"}
  notes:
    - api_key is your application's access token. Test credentials use the same address.
    - >-
      Subscribe to payments and chargebacks. Other topics, such as merchant orders and the newer Orders API, are
      acknowledged and ignored.
    - The order id is the payment's external_reference. While a payment is in mediation, it has no credit.
  requests:
    payment:
      get: /v1/payments/{id}
      id: &id '[\w-]{1,64}'
      # The body only chooses the request. The id is the signed one.
      hint: {when: [type = payment, no type and no topic], id: "query:data.id"}
      follow: {when: [payment_id, payments], id: "payment_id|payments[]"}
    chargeback:
      kind: related
      get: /v1/chargebacks/{id}
      id: *id
      asked: id
      hint: {when: type = *chargeback*, id: "query:data.id"}
  shows: [refunded, disputed, reversed]
  payment:
    # A chargeback only leads to its payment.
    when: no payment_id and no payments
    id: id
    order_id: external_reference
    outcome:
      field: status
      pending: [pending]
      confirming: [in_process, authorized]
      failed: [rejected, cancelled]
      paid: [approved]
      disputed: [in_mediation, charged_back]
      refunded: [refunded]
    currency: currency_id
    price: transaction_amount
    refunded: transaction_amount_refunded
    flags: {test: live_mode = false}
    cases:
      # The seller has the money back, and the status does not change.
      - when: status_detail = reimbursed
        outcome: {dispute_won: [charged_back]}
sample:
  body: '{"action":"payment.updated","api_version":"v1","data":{"id":"90000001001"},"id":"{id}","live_mode":true,"type":"payment"}'
  query: [data.id, type]
