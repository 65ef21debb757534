title: Postern's own scheme, for senders that you control
algorithm: hmac-sha256
signed: "{timestamp}.{body}"
signature: {header: X-Signature, encoding: hex}
timestamp: {header: X-Timestamp, format: [unix, unix-ms, iso8601]}
key_id: {header: X-Key-Id}
event_id: event_id
event_type: event_type|type
status: status
statuses:
  ranks: [[new, created], [waiting, pending], [confirming, processing], confirmed, sending, [underpaid, partially_paid]]
  final: [finished, completed, succeeded, paid, failed, expired, cancelled, canceled, disputed, reversed, refunded]
  after_final: [dispute_won]
insecure_unsigned_headers: {identity: X-Webhook-Id}
forward_headers: [X-Webhook-Id]
notes:
  - X-Key-Id chooses the key. Without that header, Postern tries every active key.
  - >-
    Put an event_id in the body. Otherwise Postern dedupes on the unsigned X-Webhook-Id header and the body's digest,
    which has two risks. Equal bodies that are signed in the same second are treated as one event. And an attacker who
    captures a request that Postern never committed can send it with another id.
  - Set object_id on the source, so that each payment's events are delivered in order.
  - >-
    To report a payment, send payment_id and status. Add order_id, amount and currency if you can. The totals received,
    refunded and disputed are optional. All amounts are in major units, such as "25.50".
  - >-
    If the payer pays in another currency, name it in pay_currency. The fields due and received are then in that
    currency. For money that you send, add "kind": "payout".
  - >-
    Send the time of each event in occurred_at. Without that time, a won dispute or a failure after success changes
    nothing.
payment:
  id: payment_id
  order_id: order_id
  time: occurred_at
  outcome:
    field: status
    pending: [new, created, waiting, pending]
    confirming: [confirming, processing, confirmed, sending]
    expired: [expired]
    failed: [failed, cancelled, canceled]
    underpaid: [underpaid, partially_paid]
    paid: [paid, finished, completed, succeeded]
    disputed: [disputed]
    dispute_won: [dispute_won]
    reversed: [reversed]
    refunded: [refunded]
  currency: currency
  price: amount
  due: {amount: due, currency: pay_currency|currency}
  received: {amount: received, currency: pay_currency|currency}
  refunded: refunded
  dispute: {id: dispute_id, amount: disputed}
  network: network
  transactions: transactions[]
  flags: {test: test = true}
  cases:
    - {when: kind = payout, kind: payout}
sample:
  body: '{"event_id":"evt_{id}","type":"payment.finished","payment_id":"pay_{id}","order_id":"1001","status":"finished","amount":"25.50","currency":"USD","received":"25.50"}'
