title: Coinbase CDP and Coinbase Business
algorithm: hmac-sha256
signed: "{timestamp}.{header_names}.{header_values}.{body}"
signature: {header: &header X-Webhook-Signature|X-Hook0-Signature, separator: ",", prefix: "v1=", encoding: hex}
timestamp: {header: *header, separator: ",", prefix: "t=", format: unix}
header_list: {header: *header, separator: ",", prefix: "h="}
event_id: header:X-Event-Id|eventId|eventID
own_event_id: true
event_type: header:X-Event-Type|eventType
object_id: data.transferId|id|data.paymentSession.paymentSessionId
status: data.status|status
statuses:
  ranks: [[pending, processing]]
  final: [completed, failed, deactivated, expired, refunded]
forward_headers: [X-Event-Id, X-Event-Type]
weak_evidence: The event id header and the body's fields come from third parties.
notes:
  - Postern checks only the v1 signature, because v0 does not sign the event's id and type.
  - Postern uses a header only if the signature lists that header.
  - The order id is read from metadata.order_id or metadata.orderId. A transfer has no price.
  - A payment session that is captured in part is underpaid.
payment:
  cases:
    - when: eventType = checkout.*
      id: id
      order_id: metadata.order_id|metadata.orderId
      outcome:
        field: status
        pending: [ACTIVE]
        confirming: [PROCESSING]
        expired: [EXPIRED]
        failed: [FAILED, DEACTIVATED]
        paid: [COMPLETED, PARTIALLY_REFUNDED]
        refunded: [REFUNDED]
      currency: currency
      price: amount
      received: {amount: settlement.totalAmount, currency: settlement.currency|currency}
      refunded: refundedAmount
      network: network
      transactions: transactionHash

    # A session's status is only its last action, so the balances say whether it is paid.
    - when: data.paymentSession
      under: data.paymentSession
      id: .paymentSessionId
      order_id: .externalReferenceId
      outcome:
        field: .status
        pending: [created, authorization_pending, authorization_failed]
        confirming: [authorization_succeeded, capture_pending]
        failed: [canceled, void_succeeded]
      currency: .asset
      price: .amount
      received: .balances.captured
      refunded: .balances.refunded
      cases:
        - when: .balances.captured > 0 and .balances.captured >= .amount
          outcome: {field: .status, paid: ["*"]}
        - when: .balances.captured > 0
          outcome: {field: .status, underpaid: ["*"]}

    # A transfer between two of your own accounts is no payment.
    - when: data.transferId
      under: data
      order_id: .metadata.order_id|.metadata.orderId
      outcome: {field: .status, pending: [quoted, pending], confirming: [processing], failed: [failed], paid: [completed]}
      cases:
        - when: .target.accountId and no .source.accountId
          id: .transferId
          received: {amount: .sourceAmount, currency: .sourceAsset}
          network: .source.network
        - when: .source.accountId and no .target.accountId
          kind: payout
          id: .transferId
          price: {amount: .targetAmount, currency: .targetAsset}
          network: .target.network
sample:
  headers: {X-Event-Id: "evt_{id}", X-Event-Type: payments.transfers.completed}
  body: '{"eventID":"evt_{id}","eventType":"payments.transfers.completed","data":{"transferId":"transfer_{id}","status":"completed","source":{"network":"base"},"target":{"accountId":"account1"},"sourceAmount":"25.50","sourceAsset":"usdc","metadata":{"order_id":"1001"}}}'
