title: WayForPay
algorithm: hmac-md5
signed: "{field:merchantAccount};{field:orderReference:free};{field:amount:number};{field:currency};{field:authCode};\
  {field:cardPan};{field:transactionStatus};{field:reasonCode}"
signature: {field: merchantSignature, encoding: hex}
event_id: [orderReference, transactionStatus, amount, "authCode?", "reasonCode?"]
object_id: orderReference
status: transactionStatus
statuses:
  ranks: [Created, InProcessing, [Pending, WaitingAuthComplete]]
  final: [Approved, Declined, Expired, Refunded, Voided]
  after_final: [RefundInProcessing]
answer:
  content_type: application/json
  body: '{"orderReference":"{field:orderReference}","status":"accept","time":{now},"signature":"{signature}"}'
  signed: "{field:orderReference};accept;{now}"
retry_horizon: 4d
max_body: 64KiB
weak_evidence: The retry schedule is not confirmed.
notes:
  - The key is the merchant's secret key, and the URL is the serviceUrl.
  - >-
    A refund in part cannot be told from one in full, and takes back the whole credit. Two equal declines or refunds
    differ only in a date that is not signed, and count as one event.
payment:
  id: orderReference
  order_id: orderReference
  outcome:
    field: transactionStatus
    pending: [Created, InProcessing]
    confirming: [Pending, WaitingAuthComplete]
    expired: [Expired]
    failed: [Declined]
    paid: [Approved, RefundInProcessing]
    refunded: [Refunded, Voided]
  price: {amount: amount, currency: currency}
  # These accounts are for everyone's tests, and their keys are published.
  flags: {test: merchantAccount = test_merch_n1|test_merchant}
sample:
  body: '{"merchantAccount":"shop_example","orderReference":"order-{id}","amount":1547.36,"currency":"UAH","authCode":"541963","cardPan":"41****1111","transactionStatus":"Approved","reason":"Ok","reasonCode":1100}'
