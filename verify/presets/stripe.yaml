title: Stripe
algorithm: hmac-sha256
secret:
  prefix: whsec_
  mistakes:
    sk_: &api-key a Stripe API key; use the endpoint's signing secret, which starts with whsec_
    rk_: *api-key
    pk_: *api-key
signed: "{timestamp}.{body}"
signature: {header: Stripe-Signature, separator: ",", prefix: "v1=", encoding: hex}
timestamp: {header: Stripe-Signature, separator: ",", prefix: "t=", format: unix}
event_id: id
own_event_id: true
varies: pending_webhooks
event_type: type
event_time: created
# A Stripe id starts with the kind of object, so object_kind is not needed.
object_id: data.object.id
status: data.object.status
statuses:
  # A failed attempt moves a payment back to an earlier status, so these statuses have the same rank.
  ranks: [[requires_payment_method, requires_confirmation, requires_action, processing, requires_capture, pending, in_transit, draft, open]]
  final: [succeeded, canceled, failed, paid, void, complete, expired]
notes:
  - >-
    Each endpoint has its own secret, in test mode and in live mode. A live Connect endpoint also gets test events. To keep
    them from your app, set where: {livemode: true} on the destination. With expect they would get 401, and be retried.
  - Stripe retries for three days. You can resend an event by hand for 30 days.
  - >-
    A payment is a payment intent. Its charges, refunds, disputes and Checkout session all count towards it. Invoices
    and sessions without an intent report no payment, so subscribe to the payment_intent events.
  - A thin event only names an object. It counts if the source has lookup, because Postern then asks Stripe about it.
  - >-
    Stripe's own sources disagree on the decimals of UGX, so such a payment needs a review. Check one, and then set
    payment: {decimals: {"2": UGX}} or {"0": UGX} on the source.
  - >-
    Before API version 2025-03-31, Stripe makes a refund for the part of a payment that you do not capture. Its refund
    events look like any others, so use a later version if you capture in part.
payment:
  under: data.object
  account: account
  currency: .currency
  unit: minor
  flags: {test: livemode = false}
  # Only a Checkout session has the order id that you gave to Checkout.
  order_may_follow: type != checkout.session.*
  cases:
    - when: type = payment_intent.*
      id: .id
      order_id: .metadata.order_id
      outcome: &intent-outcome
        field: .status
        pending: [requires_payment_method, requires_confirmation, requires_action, requires_*]
        confirming: [processing, requires_capture]
        failed: [canceled]
        paid: [succeeded]
      # These are statuses of related objects. A session is complete before a slow method has paid.
      words: {expired: [expired], failed: [failed], unchanged: [complete, open]}
      price: .amount
      received: .amount_received
      cases:
        - when: .cancellation_reason = expired
          outcome: {expired: [canceled]}
        - when: type = payment_intent.partially_funded
          outcome: {underpaid: [requires_action]}

    - when: type = checkout.session.*
      id: .payment_intent
      order_id: .metadata.order_id|.client_reference_id
      outcome:
        field: type
        expired: [checkout.session.expired]
        failed: [checkout.session.async_payment_failed]
        paid: [checkout.session.async_payment_succeeded]
      price: .amount_total
      received: {amount: .amount_total, when: [.payment_status = paid, type = *.async_payment_succeeded]}
      cases:
        - when: type = checkout.session.completed
          outcome: {field: .payment_status, confirming: [unpaid], paid: [paid]}

    - when: type = charge.dispute.*
      id: .payment_intent|.charge
      outcome:
        field: .status
        disputed: [needs_response, under_review, lost, "*"]
        dispute_won: [won, warning_closed]
      dispute: {id: .id, amount: .amount}

    - when: type = refund.*|charge.refund.*
      id: .payment_intent|.charge
      outcome: {field: .status}
      # Stripe takes the money from the balance while the refund is still pending.
      refund: {id: .id, amount: .amount, when: .status = pending|succeeded, undone: .status = failed|canceled}

    - when: type = charge.*
      id: .payment_intent|.id
      order_id: .metadata.order_id
      # A failed charge ends only one attempt.
      outcome: {field: .status, pending: [failed], confirming: [pending, succeeded]}
      price: .amount
      cases:
        - when: .captured = true
          outcome: {paid: [succeeded]}
          received: .amount_captured
          refunded: .amount_refunded
          cases:
            - when: .refunded = true
              outcome: {refunded: [succeeded]}
            # Before version 2025-03-31, the part that was not captured counts as refunded.
            - when: .amount_captured < .amount and api_version = 201*|2020*|2021*|2022*|2023*|2024*|2025-01*|2025-02*
              refunded: []
        # This is an authorisation that was released. No money has moved.
        - when: .refunded = true
          outcome: {failed: [succeeded]}

    # These amounts are one invoice's share. The intent's own amounts replace them if they are higher.
    - when: type = invoice_payment.paid
      id: .payment.payment_intent|.payment.charge
      outcome: {field: .status, paid: [paid]}
      price: .amount_requested
      received: .amount_paid

    - when: type = payout.*
      kind: payout
      id: .id
      order_id: .metadata.order_id
      order_may_follow: []
      outcome: &payout-outcome
        {field: .status, pending: [pending], confirming: [in_transit], failed: [failed, canceled], paid: [paid]}
      price: .amount
  decimals: &decimals
    "0": [BIF, CLP, DJF, GNF, JPY, KMF, KRW, MGA, PYG, RWF, VND, VUV, XAF, XOF, XPF]
    "2": ["*"]
    "3": [BHD, JOD, KWD, OMR, TND]
    unknown: [UGX]
lookup:
  url: https://api.stripe.com
  rate: 20/s
  headers: {Authorization: "Bearer {api_key}", Stripe-Version: 2025-03-31.basil, Stripe-Account: "{account?}"}
  notes:
    - >-
      api_key is a restricted key (rk_) that can read payment intents, charges, disputes, Checkout sessions and payouts.
      A key finds only the payments of its own mode, test or live.
    - >-
      If the key cannot read Checkout sessions, the API cannot confirm an order id that only the session has. If it
      cannot read disputes, it cannot confirm a payment that has had one.
    - >-
      With Connect, Postern asks in the account that the event names. A sync lists your own account, or the connected
      account that you set as account. The owner of a connected account can give their own payment any order id, and
      the API confirms such a payment too.
    - A sync finds intents by the time at which they were created. It does not find charges that have no intent.
    - Stripe allows about 500 reads for each transaction, and at least 10,000 a month.
  not_found: body.error.code = resource_missing|account_invalid
  requests:
    intent:
      get: /v1/payment_intents/{id}
      query: {"expand[]": latest_charge}
      id: 'pi_[\w-]{1,200}'
      example: pi_0
      hint: {when: related_object.id = pi_*, <<: &thin {id: related_object.id, account: {field: context, pattern: '(acct_\w+)$'}}}
      follow: {when: payment_intent, id: payment_intent|payment_intent.id}
      also:
        disputes:
          get: /v1/disputes
          query: {payment_intent: "{id}"}
          when: latest_charge.disputed = true
          asked: data[].payment_intent
          optional: true
        sessions:
          get: /v1/checkout/sessions
          query: {payment_intent: "{id}"}
          when: status = succeeded and no metadata.order_id
          asked: data[].payment_intent
          optional: true
    # A charge is a payment only if it has no intent.
    charge:
      <<: &charge
        get: /v1/charges/{id}
        id: '(ch|py)_[\w-]{1,200}'
        example: ch_0
        asked: id
        also:
          disputes:
            get: /v1/disputes
            query: {charge: "{id}"}
            when: disputed = true and no payment_intent
            asked: data[].charge
            optional: true
      follow: {when: charge and no payment_intent, id: charge}
    payout:
      kind: payout
      get: /v1/payouts/{id}
      id: 'po_[\w-]{1,200}'
      example: po_0
      hint: {when: related_object.id = po_*, <<: *thin}
    named_charge: {kind: related, hint: {when: related_object.id = ch_*|py_*, <<: *thin}, <<: *charge}
    session:
      kind: related
      get: /v1/checkout/sessions/{id}
      id: 'cs_[\w-]{1,200}'
      example: cs_0
      asked: id
      hint: {when: related_object.id = cs_*, <<: *thin}
    refund:
      kind: related
      get: /v1/refunds/{id}
      id: '(re|pyr)_[\w-]{1,200}'
      example: re_0
      asked: id
      hint: {when: related_object.id = re_*|pyr_*, <<: *thin}
    dispute:
      kind: related
      get: /v1/disputes/{id}
      id: '(dp|du)_[\w-]{1,200}'
      example: du_0
      asked: id
      hint: {when: related_object.id = dp_*|du_*, <<: *thin}
  list:
    get: /v1/payment_intents
    query: {"created[gte]": "{since:unix}", limit: "100", starting_after: "{cursor}", "expand[]": data.latest_charge}
    items: data[]
    cursor: data[-1].id
    more: has_more = true
  created_at: created
  partial: payment_intent
  shows: [reversed, refunded: latest_charge.amount_refunded and amount_received >= amount]
  payment:
    currency: currency
    unit: minor
    order_id: metadata.order_id
    price: amount
    flags: {test: livemode = false}
    dispute: {amount: "disputes.data[status!=won|warning_closed].amount"}
    cases:
      # An intent stays succeeded through refunds and disputes.
      - when: id = pi_*
        id: id
        order_id: metadata.order_id|sessions.data[].metadata.order_id|sessions.data[].client_reference_id
        outcome: *intent-outcome
        received: amount_received
        # Under an old API version, the part that was not captured counts as refunded.
        refunded: {amount: latest_charge.amount_refunded, when: status = succeeded and amount_received >= amount}
        cases:
          - {when: cancellation_reason = expired, outcome: {expired: [canceled]}}
          - {when: latest_charge.refunded = true, outcome: {refunded: [succeeded]}}
          - &open-dispute {when: "disputes.data[status!=won|warning_closed]", outcome: {disputed: [succeeded]}}
          - &won-dispute {when: disputes.data, outcome: {dispute_won: [succeeded]}}
          # The result of this dispute is not known.
          - {when: latest_charge.disputed = true, outcome: {unchanged: [succeeded]}}

      - when: id = ch_*|py_*
        id: payment_intent|id
        outcome: {field: status, pending: [failed], confirming: [pending, succeeded]}
        cases:
          - when: captured = true
            outcome: {paid: [succeeded]}
            received: amount_captured
            refunded: {amount: amount_refunded, when: amount_captured >= amount}
            cases:
              - {when: refunded = true, outcome: {refunded: [succeeded]}}
              - *open-dispute
              - *won-dispute
              - {when: disputed = true, outcome: {unchanged: [succeeded]}}
          - {when: refunded = true, outcome: {failed: [succeeded]}}

      - when: id = cs_*
        id: payment_intent
        order_id: metadata.order_id|client_reference_id
        outcome: {field: payment_status, paid: [paid]}
        price: amount_total
        received: {amount: amount_total, when: payment_status = paid}

      - {when: id = po_*, kind: payout, id: id, outcome: *payout-outcome}
    decimals: *decimals
sample:
  body: '{"id":"evt_{id}","object":"event","type":"payment_intent.succeeded","livemode":false,"data":{"object":{"id":"pi_{id}","object":"payment_intent","amount":2000,"amount_received":2000,"currency":"usd","status":"succeeded","metadata":{"order_id":"1001"}}}}'
