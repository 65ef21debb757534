title: Binance Pay
algorithm: rsa-sha256
signed: "{timestamp}\n{header:BinancePay-Nonce}\n{body}\n"
signature: {header: BinancePay-Signature, encoding: base64}
timestamp: {header: BinancePay-Timestamp, format: unix-ms, window: none}
# A refund has the same bizId as its order. The data field is JSON inside a string.
event_id:
  - bizType
  - bizIdStr|bizId
  - bizStatus
  - data.refundInfo.refundRequestId|data.refundRequestId|refundRequestId?
  # Only some merchants receive refundInfo. Without it, the whole data field tells refunds apart.
  - data.refundInfo.refundRequestId|data.refundRequestId|refundRequestId|data.*? when bizStatus = REFUND_SUCCESS|REFUND_REJECTED
former_event_ids:
  - [bizType, bizIdStr|bizId, bizStatus, "data.refundInfo.refundRequestId|data.refundRequestId|refundRequestId?"]
event_type: bizType
object_id: bizIdStr|bizId
status: bizStatus
statuses:
  ranks: [ACCEPTED, PROCESSING]
  final: [PAY_SUCCESS, PAY_CLOSED, SUCCESS, PART_SUCCESS, FAILED, CANCELED]
  after_final: [REFUND_SUCCESS, REFUND_REJECTED]
answer: {content_type: application/json, body: '{"returnCode":"SUCCESS","returnMessage":null}'}
weak_evidence: >-
  It is not known whether each merchant has a different key. So check each merchantTradeNo and amount against your own
  orders.
notes:
  - The key is certPublic, from the certificates endpoint of the merchant API.
  - >-
    Binance sends refundInfo only to merchants that it has approved. Without refundInfo, a second partial refund with
    the same body looks like a retry, and is not delivered. Ask Binance for refundInfo, or query each refund.
  - A refund without refundInfo has no amount, so it does not lower the payment's credit.
  - A payout is a whole batch of transfers. A batch that succeeds only in part has no outcome.
payment:
  under: data
  currency: .currency
  cases:
    - when: bizType = PAY|PAY_REFUND
      id: bizIdStr|bizId
      order_id: .merchantTradeNo
      outcome:
        field: bizStatus
        expired: [PAY_CLOSED]
        paid: [PAY_SUCCESS, REFUND_REJECTED]
        unchanged: [REFUND_SUCCESS]
      # These are the statuses of the order query. There, REFUNDED means refunded in part.
      words:
        pending: [INITIAL, PENDING]
        expired: [EXPIRED]
        failed: [CANCELED, ERROR]
        paid: [PAID]
        refunded: [FULL_REFUNDED]
        unchanged: [REFUNDING, REFUNDED]
      # The field totalFee is the price, and not a fee.
      price: .refundInfo.orderAmount|.totalFee
      refunded: .refundInfo.refundedAmount
      cases:
        - when: .refundInfo.refundedAmount
          outcome: {paid: [REFUND_SUCCESS]}

    - when: bizType = PAYOUT
      kind: payout
      id: bizIdStr|bizId
      order_id: .requestId
      outcome:
        field: bizStatus
        pending: [ACCEPTED, PROCESSING]
        failed: [FAILED, CANCELED]
        paid: [SUCCESS]
        unchanged: [PART_SUCCESS]
      price: .totalAmount
lookup:
  url: https://bpay.binanceapi.com
  rate: 5/s
  headers: {BinancePay-Certificate-SN: "{api_key}"}
  signer: binance-pay
  notes:
    - api_key and api_secret are the merchant's API key and its secret.
    - Binance refuses a request if this machine's clock is more than a second off.
    - The API does not give the amount of a partial refund. There is no sync, and payouts are not looked up.
  denied: body.code = 400002|400004|400005
  not_found: body.code = 400202
  failed: body.status = FAIL
  requests:
    order:
      post: /binancepay/openapi/v2/order/query
      json: {prepayId: "{id}"}
      id: '[\w-]{1,64}'
      id_field: prepayId
  object: data
  paid_at: transactTime
  shows: [reversed, refunded: status = PAID]
  payment:
    id: prepayId
    order_id: merchantTradeNo
    outcome:
      field: status
      pending: [INITIAL, PENDING]
      expired: [EXPIRED]
      failed: [CANCELED, ERROR]
      # REFUNDED means refunded in part.
      paid: [PAID, REFUNDING, REFUNDED]
      refunded: [FULL_REFUNDED]
    price: {amount: orderAmount, currency: currency}
    received:
      amount: paymentInfo.paymentInstructions[].amount
      currency: paymentInfo.paymentInstructions[].currency
sample:
  body: '{"bizType":"PAY","bizIdStr":"{id}","bizStatus":"PAY_SUCCESS","data":"{\"merchantTradeNo\":\"1001\",\"totalFee\":25.50,\"currency\":\"USDT\"}"}'
