any_currency: true
body: |
  {"event_id": "evt_{event}", "type": "payment.{status}", "occurred_at": "{time}", "payment_id": "pay_{id}",
   "order_id": "{order}", "status": "{status}", "amount": "{price}", "currency": "{currency}",
   "received": "{paid}" {rest}}
callbacks:
  pending: {status: pending, paid: "0", rest: ""}
  confirming: {status: confirming, paid: "{due}", rest: ""}
  paid: {status: paid, paid: "{due}", rest: ""}
  underpaid: {status: underpaid, paid: "{less}", rest: ""}
  paid with more: {status: paid, paid: "{more}", rest: ""}
  expired: {status: expired, paid: "0", rest: ""}
  refunded: {status: refunded, paid: "{due}", rest: ', "refunded": "{due}"'}
scenarios:
  paid: [pending, confirming, paid]
  underpaid: [pending, underpaid]
  overpaid: [pending, paid with more]
  expired: [pending, expired]
  refunded: [pending, confirming, paid, refunded]
