title: Paddle Billing
algorithm: hmac-sha256
secret:
  prefix: pdl_ntfset_
  mistakes:
    pdl_live_apikey_: &api-key a Paddle API key; use the notification destination's secret, which starts with pdl_ntfset_
    pdl_sdbx_apikey_: *api-key
signed: "{timestamp}:{body}"
signature: {header: Paddle-Signature, separator: ";", prefix: "h1=", encoding: hex}
timestamp: {header: Paddle-Signature, separator: ";", prefix: "ts=", format: unix}
event_id: event_id
own_event_id: true
varies: notification_id
event_type: event_type
event_time: occurred_at
object_id: data.id
status: data.status
statuses:
  ranks: [[draft, ready], billed, paid]
  final: [completed, canceled]
max_body: 2MiB
notes:
  - The price includes tax, and is what is left after the customer's credit. Register your orders with that amount.
  - No event shows whether it comes from the sandbox, so give the sandbox a separate source.
payment:
  under: data
  currency: .currency_code
  unit: minor
  cases:
    - when: event_type = transaction.*
      id: .id
      order_id: .custom_data.order_id
      outcome: &outcome
        {field: .status, pending: [draft, ready, billed, past_due], failed: [canceled], paid: [paid, completed]}
      price: .details.totals.grand_total
      received: .payments[status=captured].amount

    - when: event_type = adjustment.*
      id: .transaction_id
      outcome:
        field: [.action, .status]
        disputed: ["chargeback:approved", "chargeback_warning:approved"]
        dispute_won: ["chargeback_reverse:approved", "chargeback_warning_reverse:approved"]
      # A reversal has an id of its own, so the action ties it to its chargeback.
      dispute: {id: {field: .action, pattern: "^(.+?)(?:_reverse)?$"}, amount: .totals.total}
      refund:
        id: .id
        amount: .totals.total
        when: .action = refund and .status = approved
        undone: .action = refund and .status = reversed
      cases:
        - when: .type = full
          outcome: {refunded: ["refund:approved"]}

    - when: event_type = payout.*
      kind: payout
      id: .id
      outcome: {field: .status, pending: [unpaid], paid: [paid]}
      price: .amount
lookup:
  url: https://api.paddle.com
  rate: 200/m
  headers: {Authorization: "Bearer {api_key}", Paddle-Version: "1"}
  notes:
    - >-
      api_key is an API key with the permissions transaction.read and adjustment.read. The sandbox is
      https://sandbox-api.paddle.com.
    - Paddle allows 240 requests a minute from one IP address, and your app's own requests count too.
    - The API has no call for payouts.
  not_found: body.error.code = not_found
  requests:
    transaction:
      get: /transactions/{id}
      query: {include: adjustments_totals}
      id: '[\w-]{1,64}'
      example: txn_00000000000000000000000000
      also:
        # The total does not say whether a chargeback was reversed.
        adjustments:
          get: /adjustments
          query: {transaction_id: "{id}", per_page: "50"}
          when: adjustments_totals.breakdown.chargeback > 0
          asked: data[].transaction_id
          optional: true
  list:
    get: /transactions
    query: {"updated_at[GTE]": "{since:rfc3339}", include: adjustments_totals, per_page: "30"}
    items: data[]
    next: meta.pagination.next
    # The last page names a next one too.
    more: data and meta.pagination.next and meta.pagination.has_more != false
  object: data
  paid_at: payments[status=captured][-1].captured_at
  created_at: created_at
  shows: [reversed, refunded: adjustments_totals.breakdown.refund]
  payment:
    id: id
    order_id: custom_data.order_id
    outcome: *outcome
    currency: currency_code
    unit: minor
    price: details.totals.grand_total
    received: payments[status=captured].amount
    refunded: adjustments_totals.breakdown.refund
    dispute: adjustments.data[action=chargeback and status=approved].totals.total|adjustments_totals.breakdown.chargeback
    cases:
      - when: adjustments.data[action=chargeback] and adjustments.data[action=chargeback].status != approved
        outcome: {dispute_won: [paid, completed]}
      - when: adjustments_totals.breakdown.chargeback > 0
        outcome: {disputed: [paid, completed]}
sample:
  body: '{"event_id":"evt_{id}","event_type":"transaction.completed","notification_id":"try_{id}","data":{"id":"txn_{id}","status":"completed","custom_data":{"order_id":"1001"},"currency_code":"USD","details":{"totals":{"grand_total":"4200"}},"payments":[{"amount":"4200","status":"captured"}]}}'
