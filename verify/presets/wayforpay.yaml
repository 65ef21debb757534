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
weak_evidence: The retry schedule is not confirmed. Nor is it confirmed that the amount of a refund is that refund's own.
notes:
  - The key is the merchant's secret key, and the URL is the serviceUrl.
  - >-
    Two equal declines or refunds differ only in a date that is not signed, and count as one event. So a refund in part
    lowers the credit by its amount, and also raises the alert payment_conflict. Check the total in WayForPay's dashboard.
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
  cases:
    # A refund in part has the same status as one in full, so the amounts decide.
    - when: transactionStatus = Refunded and amount > 0
      outcome: {unchanged: [Refunded]}
      refund: {id: [amount, "authCode?", "reasonCode?"], amount: amount, currency: currency}
      refunded: "fixed:unknown"
sample:
  body: '{"merchantAccount":"shop_example","orderReference":"order-{id}","amount":1547.36,"currency":"UAH","authCode":"541963","cardPan":"41****1111","transactionStatus":"Approved","reason":"Ok","reasonCode":1100}'
