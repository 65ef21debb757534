title: Transak
algorithm: jwt-hs256
signature: {field: data}
event_id: [eventID, webhookData.id, webhookData.status]
event_type: eventID
object_id: webhookData.id
status: webhookData.status
statuses:
  ranks:
    - AWAITING_PAYMENT_FROM_USER
    - PAYMENT_DONE_MARKED_BY_USER
    - PROCESSING
    - [PENDING_DELIVERY_FROM_TRANSAK, ON_HOLD_PENDING_DELIVERY_FROM_TRANSAK]
  final: [COMPLETED, FAILED, CANCELLED, EXPIRED, REFUNDED]
max_body: 256KiB
weak_evidence: The statuses and partnerOrderId are from third parties. The expected response and the retries are not known.
notes:
  - >-
    The key is your partner access token. It expires, so add each new one with "postern keys add", and keep the one
    before it for the callbacks that are on their way.
  - Your app gets the body as it was sent. It must read the claims of the JWT in data, and nothing beside it.
  - >-
    The buyer can change the wallet in Transak's widget. If the coins must reach you, set expect on
    webhookData.walletAddress.
payment:
  under: webhookData
  id: .id
  order_id: .partnerOrderId
  outcome:
    field: .status
    pending: [AWAITING_PAYMENT_FROM_USER]
    confirming:
      - PAYMENT_DONE_MARKED_BY_USER
      - PROCESSING
      - PENDING_DELIVERY_FROM_TRANSAK
      - ON_HOLD_PENDING_DELIVERY_FROM_TRANSAK
    expired: [EXPIRED]
    failed: [FAILED, CANCELLED]
    paid: [COMPLETED]
    refunded: [REFUNDED]
  currency: .fiatCurrency
  price: .fiatAmount
  network: .network
  transactions: .transactionHash
  cases:
    # Identity checks are sent to the same URL.
    - when: eventID = KYC*
      kind: none
    - when: .isBuyOrSell = SELL
      kind: payout
    - received: {amount: .amountPaid, when: .amountPaid > 0}
sample:
  body: '{"eventID":"ORDER_COMPLETED","webhookData":{"id":"{id}","status":"COMPLETED","partnerOrderId":"1001","isBuyOrSell":"BUY","fiatAmount":53,"amountPaid":53,"fiatCurrency":"GBP","cryptoAmount":0.019,"cryptoCurrency":"ETH","network":"ethereum"}}'
