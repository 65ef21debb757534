title: NOWPayments
algorithm: hmac-sha512
secret: {trim: true}
rewrite: sorted-json
signed: "{body}"
signature: {header: x-nowpayments-sig, encoding: hex}
event_id: [payment_id, payment_status, "actually_paid?"]
varies: updated_at
event_type: payment_status|status
object_id: payment_id|id
object_kind: {payment: payment_id, payout: id}
status: payment_status|status
statuses:
  ranks: [waiting, confirming, confirmed, sending]
  final: [finished, partially_paid, failed, expired, cancelled, canceled]
  after_final: [refunded]
max_body: 256KiB
addresses: [51.89.194.21, 51.75.77.69, 138.201.172.58, 65.21.158.36]
notes:
  - The key is the IPN secret, not the API key. Only finished means paid; confirmed does not.
  - >-
    The provider's own samples sort and spell JSON in different ways. Each one that covers the whole
    body is accepted; the one that drops nested members is not.
  - >-
    Amounts are signed as doubles, so digits past the 17th can be changed unnoticed. Round them in
    your app.
  - Payouts have no payment_id, and are known by their whole signed content.
sample:
  body: '{"payment_id":"{id}","payment_status":"finished","pay_amount":0.0101,"actually_paid":0.0101,"pay_currency":"eth","order_id":"1001"}'
