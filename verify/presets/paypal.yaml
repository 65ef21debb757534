title: PayPal
hint: true
algorithm: rsa-sha256
signed: "{header:PAYPAL-TRANSMISSION-ID}|{timestamp}|{account}|{body:crc32}"
signature: {header: PAYPAL-TRANSMISSION-SIG, encoding: base64}
timestamp: {header: PAYPAL-TRANSMISSION-TIME, format: rfc3339, window: none}
certificate:
  header: PAYPAL-CERT-URL
  folders:
    - https://api.paypal.com/v1/notifications/certs/
    - https://api-m.paypal.com/v1/notifications/certs/
    - https://api.sandbox.paypal.com/v1/notifications/certs/
    - https://api-m.sandbox.paypal.com/v1/notifications/certs/
  names: [messageverificationcerts.paypal.com, messageverificationcerts.sandbox.paypal.com]
event_type: event_type
max_body: 256KiB
weak_evidence: >-
  It is not known whether a retry gets a new time, so there is no time window. It is not confirmed that PayPal serves its
  certificate together with the intermediate one. If it does not, pin the certificate.
notes:
  - Set account to the webhook's id, which PayPal's dashboard shows.
  - >-
    Leave out keys, and Postern fetches the certificate that a callback names, only from PayPal's own hosts. Or pin the
    certificate as public_key, and replace it whenever PayPal does.
  - >-
    Fetches are limited, and a stranger can use them up. Callbacks then get a 503 until their certificate is fetched, and
    PayPal retries them. A pinned certificate avoids that.
  - >-
    Only a CRC-32 of the body is signed, so whoever sees one callback can forge another body. A callback is a hint to ask
    PayPal's API.
payment:
  # In the event of a refund or a reversal, the resource is the refund.
  when: event_type = PAYMENT.CAPTURE.* and event_type != *.REFUNDED|*.REVERSED
  under: resource
  id: .id
  order_id: .custom_id|.invoice_id
  outcome:
    field: .status
    confirming: [PENDING]
    failed: [DECLINED, DENIED, FAILED]
    paid: [COMPLETED, PARTIALLY_REFUNDED]
    refunded: [REFUNDED]
  price: {amount: .amount.value, currency: .amount.currency_code}
lookup:
  url: https://api-m.paypal.com
  oauth2: /v1/oauth2/token
  notes:
    - api_key is your app's client id, and api_secret is its secret. To read disputes or payouts, the app needs those features.
    - >-
      A payment is a capture, and its order id is custom_id or invoice_id. Subscribe to PAYMENT.CAPTURE.*, PAYMENT.REFUND.*
      and CUSTOMER.DISPUTE.*. A capture shows neither a dispute nor the size of a partial refund, so only their own events
      lower the credit.
    - >-
      PAYMENT.PAYOUTS-ITEM.* events are payouts. Other events, such as CHECKOUT.ORDER.APPROVED and a subscription's
      PAYMENT.SALE.*, are acknowledged and ignored.
    - No field marks a test payment. Give the sandbox its own source, with the url https://api-m.sandbox.paypal.com.
  requests:
    capture:
      get: /v2/payments/captures/{id}
      id: &id '[\w-]{1,64}'
      example: "00000000000000000"
      hint:
        - {when: event_type = PAYMENT.CAPTURE.* and event_type != *.REFUNDED|*.REVERSED, id: resource.id}
        - {when: event_type = PAYMENT.CAPTURE.* and resource.status = *REFUNDED|REVERSED, id: resource.id}
        # Otherwise the resource of these events is a refund.
        - when: &refund-event event_type = PAYMENT.CAPTURE.REFUNDED|PAYMENT.CAPTURE.REVERSED|PAYMENT.REFUND.*
          id: {field: "resource.links[rel=up].href", pattern: &capture '/captures/([\w-]+)$'}
        - {when: *refund-event, id: resource.supplementary_data.related_ids.capture_id}
        - {when: event_type = CUSTOMER.DISPUTE.*, id: "resource.disputed_transactions[].seller_transaction_id"}
      follow:
        - {id: &refunded {field: "links[rel=up].href", pattern: *capture}}
        - {id: "disputed_transactions[].seller_transaction_id"}
    refund:
      kind: related
      get: /v2/payments/refunds/{id}
      id: *id
      asked: id
      hint: {when: *refund-event, id: resource.id}
    dispute:
      kind: related
      get: /v1/customer/disputes/{id}
      id: *id
      asked: dispute_id
      hint: {when: event_type = CUSTOMER.DISPUTE.*, id: resource.dispute_id}
    payout:
      kind: payout
      get: /v1/payments/payouts-item/{id}
      id: *id
      hint: {when: event_type = PAYMENT.PAYOUTS-ITEM.*, id: resource.payout_item_id}
  partial:
    - dispute_id
    - &is-refund links[rel=up].href = */captures/*
  shows: [reversed]
  payment:
    cases:
      # A refund is COMPLETED too, so any sign of one rules out a capture.
      - when: id and no seller_payable_breakdown and links[rel=up].href != */captures/* and links[rel=self].href != */refunds/*
        id: id
        order_id: custom_id|invoice_id
        outcome:
          field: status
          confirming: [PENDING]
          failed: [DECLINED, FAILED]
          paid: [COMPLETED, PARTIALLY_REFUNDED]
          refunded: [REFUNDED]
        price: {amount: amount.value, currency: amount.currency_code}

      - when: dispute_id
        each: disputed_transactions[]
        id: disputed_transactions[].seller_transaction_id
        time: update_time
        outcome: {field: status, disputed: ["*"]}
        dispute: {id: dispute_id, amount: dispute_amount.value, currency: dispute_amount.currency_code}
        cases:
          - when: status = RESOLVED and dispute_outcome.outcome_code = RESOLVED_SELLER_FAVOUR|RESOLVED_WITH_PAYOUT|CANCELED_BY_BUYER|DENIED
            outcome: {dispute_won: [RESOLVED]}
          # What the buyer has won also comes as a refund. As a total, it does not add to that refund.
          - when: status = RESOLVED and dispute_outcome.amount_refunded.value < disputed_transactions[].gross_amount.value
            outcome: {dispute_won: [RESOLVED]}
            refunded: {amount: dispute_outcome.amount_refunded.value, currency: dispute_outcome.amount_refunded.currency_code}

      - when: *is-refund
        id: *refunded
        time: update_time
        outcome: {field: status, unchanged: [PENDING, COMPLETED, FAILED, CANCELLED]}
        currency: amount.currency_code
        refund: {id: id, amount: amount.value, when: status = COMPLETED, undone: status = FAILED|CANCELLED}
        # This total includes refunds whose events were lost.
        refunded: {amount: seller_payable_breakdown.total_refunded_amount.value, when: status = COMPLETED}

      - when: payout_item_id
        kind: payout
        id: payout_item_id
        order_id: payout_item.sender_item_id
        outcome:
          field: transaction_status
          pending: [PENDING, UNCLAIMED, ONHOLD]
          failed: [FAILED, BLOCKED, RETURNED]
          paid: [SUCCESS]
          reversed: [REVERSED]
          refunded: [REFUNDED]
        price: {amount: payout_item.amount.value, currency: payout_item.amount.currency}
sample:
  body: '{"id":"WH-{id}","event_type":"PAYMENT.CAPTURE.COMPLETED","resource_type":"capture","resource":{"id":"{id}","status":"COMPLETED","amount":{"currency_code":"USD","value":"42.00"},"custom_id":"1001"}}'
