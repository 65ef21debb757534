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
  final: [PAY_SUCCESS, PAY_CLOSED]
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
sample:
  body: '{"bizType":"PAY","bizIdStr":"{id}","bizStatus":"PAY_SUCCESS","data":"{\"merchantTradeNo\":\"1001\",\"totalFee\":25.50,\"currency\":\"USDT\"}"}'
