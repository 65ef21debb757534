title: Circle, version 2 notifications
algorithm: ecdsa-p256-sha256
signed: "{body}"
signature: {header: X-Circle-Signature, encoding: base64}
shared_key: [subscriptionId, notification.walletId]
event_id: notificationId
own_event_id: true
event_type: notificationType
object_id: notification.id
status: notification.state
statuses:
  ranks: [INITIATED, CLEARED, QUEUED, [SENT, STUCK], CONFIRMED]
  final: [COMPLETE, FAILED, DENIED, CANCELLED]
answer_head: true
test_notice: notificationType = webhooks.test
addresses: [54.243.112.156, 100.24.191.35, 54.165.52.248, 54.87.106.46, 35.169.154.32, 3.90.127.28, 3.230.111.7, 54.88.227.75]
weak_evidence: The object and status fields are not confirmed.
notes:
  - >-
    Fetch the key once from /v2/notifications/publicKey/ID, where ID is the value of the X-Circle-Key-Id header. Paste
    the key without changing it.
  - >-
    Circle sends a test notice when you register the URL. The notice gets 200 even if it does not match expect. It is
    not stored or delivered.
  - >-
    Circle names a currency only by its tokenId, and anyone can send any token to a wallet. So a payment needs a review
    until you name its token on the source, as in payment: {tickers: {TOKEN_ID: USDC}}.
payment:
  under: notification
  order_id: .refId
  outcome:
    field: .state
    pending: [INITIATED, CLEARED, QUEUED]
    confirming: [SENT, STUCK, CONFIRMED]
    failed: [FAILED, DENIED, CANCELLED]
    paid: [COMPLETE]
  currency: .tokenId
  network: .blockchain
  transactions: .txHash
  flags: {test: .blockchain = *-SEPOLIA|*-AMOY|*-FUJI|*-DEVNET|*-TESTNET}
  cases:
    - when: [.transactionType = INBOUND, notificationType = transactions.inbound]
      id: .id
      received: .amounts[]
    - when: [.transactionType = OUTBOUND, notificationType = transactions.outbound]
      kind: payout
      id: .id
      price: .amounts[]
  networks: {ethereum: [ETH], polygon: [MATIC], solana: [SOL], arbitrum: [ARB], avalanche: [AVAX], optimism: [OP]}
sample:
  body: '{"subscriptionId":"subscription1","notificationId":"evt_{id}","notificationType":"transactions.inbound","notification":{"id":"tx_{id}","refId":"1001","state":"COMPLETE","amounts":["25.50"],"tokenId":"USDC","blockchain":"ETH"},"timestamp":"2026-01-01T00:00:00Z"}'
