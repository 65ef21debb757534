title: Triple-A
algorithm: hmac-sha256
signed: "{timestamp}.{body}"
signature: {header: Triplea-Signature, separator: ",", prefix: "v1=", encoding: hex}
timestamp: {header: Triplea-Signature, separator: ",", prefix: "t=", format: unix}
# Each part of a short payment brings a higher amount.
event_id: [payment_reference, payment_tier, "status?", "payment_crypto_amount?"]
event_type: event
event_time: status_date
object_id: payment_reference
status: payment_tier
statuses:
  ranks: [none, hold, short]
  final: [good, invalid]
weak_evidence: >-
  Only third parties say that a shop may choose notify_secret. It is not known how Triple-A retries, or how it reports an
  expired payment.
notes:
  - >-
    Triple-A makes a new secret for each payment request, unless you give one. Send the source's secret as notify_secret
    with every request.
  - Put your order id in webhook_data, as order_id.
  - Payouts and refunds are not read. A fiat payout is signed with RSA, so it needs a source with a scheme of its own.
payment:
  when: [event = payment, no event]
  id: payment_reference
  order_id: webhook_data.order_id
  outcome: {field: payment_tier, pending: [none], confirming: [hold], underpaid: [short], failed: [invalid], paid: [good]}
  price: {amount: order_amount, currency: order_currency}
  currency: crypto_currency
  due: crypto_amount
  received: payment_crypto_amount
  flags: {test: crypto_currency = test*}
sample:
  body: '{"event":"payment","payment_reference":"{id}-PMT","order_currency":"USD","order_amount":49.95,"crypto_currency":"BTC","crypto_amount":0.00052,"payment_crypto_amount":0.00052,"status":"good","payment_tier":"good","webhook_data":{"order_id":"1001"}}'
