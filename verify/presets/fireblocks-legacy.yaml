title: Fireblocks, legacy signature
algorithm: rsa-sha512
signed: "{body}"
signature: {header: Fireblocks-Signature, encoding: base64}
shared_key: [workspaceId, tenantId, webhookId]
event_id: id
own_event_id: true
event_type: eventType|type
object_id: data.id|resourceId
status: data.status
statuses:
  ranks:
    - SUBMITTED
    # These statuses can come in any order.
    - [QUEUED, PENDING_AML_SCREENING, PENDING_ENRICHMENT, PENDING_AUTHORIZATION, PENDING_SIGNATURE, PENDING_3RD_PARTY_MANUAL_APPROVAL, PENDING_3RD_PARTY]
    - BROADCASTING
    - [CONFIRMING, CANCELLING, PARTIALLY_COMPLETED]
  final: [COMPLETED, CANCELLED, REJECTED, BLOCKED, FAILED, TIMEOUT]
addresses: [3.135.57.98, 63.179.12.78, 3.77.138.100, 18.117.207.128]
weak_evidence: The structure of version 1 bodies comes from third parties. The IP addresses are those of version 2.
notes:
  - Fireblocks has deprecated this signature. Use the fireblocks preset if you can.
  - >-
    Version 1 bodies have tenantId instead of workspaceId. They have no id, so Postern dedupes them on the body's
    digest.
  - >-
    A transfer from outside into one of your accounts is a payment, and a transfer the other way is a payout. Transfers
    between your own accounts are neither.
  - >-
    The currency is Fireblocks' asset id. You can rename it on the source, as in payment: {tickers: {TRX_USDT_S2UZ:
    [USDT, tron]}}.
payment:
  under: data
  order_id: .externalTxId
  outcome:
    field: .status
    pending: [SUBMITTED, QUEUED, PENDING_*]
    confirming: [BROADCASTING, CONFIRMING]
    failed: [CANCELLED, REJECTED, BLOCKED, FAILED, TIMEOUT]
    paid: [COMPLETED]
    unchanged: [CANCELLING, PARTIALLY_COMPLETED]
  currency: .assetId
  transactions: .txHash
  flags: {test: .assetId = *_TEST*}
  cases:
    - when: .operation and .operation != TRANSFER
      kind: none
    - when: .source.type = UNKNOWN|EXTERNAL_WALLET|ONE_TIME_ADDRESS|NETWORK_CONNECTION and .destination.type = *_ACCOUNT
      id: .id
      received: .amountInfo.amount|.amount
    - when: .source.type = *_ACCOUNT and .destination.type = EXTERNAL_WALLET|ONE_TIME_ADDRESS|NETWORK_CONNECTION
      kind: payout
      id: .id
      price: .amountInfo.amount|.amount
sample:
  body: '{"id":"evt_{id}","resourceId":"tx_{id}","workspaceId":"workspace1","eventType":"transaction.status.updated","data":{"id":"tx_{id}","externalTxId":"1001","source":{"type":"UNKNOWN"},"destination":{"type":"VAULT_ACCOUNT"},"assetId":"ETH","amountInfo":{"amount":"25.50"},"status":"COMPLETED"}}'
