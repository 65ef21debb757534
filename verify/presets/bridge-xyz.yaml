title: Bridge
algorithm: rsa-double-sha256
signed: "{timestamp}.{body}"
signature: {header: X-Webhook-Signature, separator: ",", prefix: "v0=", encoding: base64}
timestamp: {header: X-Webhook-Signature, separator: ",", prefix: "t=", format: unix-ms, window: 10m}
event_id: event_id
own_event_id: true
event_type: event_type
event_time: event_created_at
object_id: event_object_id|event_object.id
object_kind: event_category
status: event_object.state|event_object_status
statuses:
  ranks: [awaiting_funds, [in_review, funds_received], payment_submitted]
  final: [payment_processed, canceled, error, undeliverable, returned, refunded]
retry_horizon: 2d
weak_evidence: >-
  The second hash, the event id and the transfer's fields come from third parties. The fields that show a transfer out of
  a Bridge wallet are not confirmed.
notes:
  - Each webhook endpoint has its own public key, which Bridge returns when you create the endpoint.
  - >-
    A transfer does not say whose money it moves. One out of a Bridge wallet or a prefunded account is read as a payout,
    and any other as a payment. If you make transfers for other people too, register your orders and set require_order.
  - Only transfers are read, not virtual accounts or liquidation addresses. The order id is client_reference_id.
  - No field marks a sandbox transfer, so give the sandbox a separate source.
payment:
  when: event_category = transfer
  under: event_object
  id: .id
  order_id: .client_reference_id
  outcome:
    field: .state
    pending: [awaiting_funds]
    confirming: [in_review, funds_received, payment_submitted]
    failed: [canceled, error, undeliverable, returned]
    paid: [payment_processed]
    refunded: [refunded]
  currency: .currency
  price: .amount
  cases:
    - when: [.source.bridge_wallet_id, .source.payment_rail = bridge_wallet|prefunded]
      kind: payout
    # The receipt's final amount is after fees.
    - when: .state = funds_received|payment_submitted|payment_processed
      received: .receipt.initial_amount
sample:
  body: '{"event_id":"wh_{id}","event_category":"transfer","event_type":"transfer.updated.status_transitioned","event_object_id":"{id}","event_object":{"id":"{id}","state":"payment_processed","amount":"1500.00","currency":"usd","client_reference_id":"1001","source":{"currency":"usd","payment_rail":"ach_push"}}}'
