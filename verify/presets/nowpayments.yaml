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
  - The key is the IPN secret, not the API key.
  - Only the status finished means that a payment is paid. The status confirmed does not.
  - >-
    The provider's own code samples sort and format JSON in different ways. Postern accepts every way that signs the
    whole body. It does not accept the sample that leaves out nested fields.
  - >-
    Amounts are signed as double-precision numbers, so an attacker can change the digits after the 17th without breaking
    the signature. Round amounts in your app.
  - Payouts have no payment_id, so Postern dedupes them on their whole signed content.
sample:
  body: '{"payment_id":"{id}","payment_status":"finished","pay_amount":0.0101,"actually_paid":0.0101,"pay_currency":"eth","order_id":"1001"}'
