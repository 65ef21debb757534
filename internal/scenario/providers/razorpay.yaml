body: |
  {"entity": "event", "account_id": "acc_1", "event": "{type}", "created_at": {unix}, "contains": [{contains}],
   "payload": {"payment": {"entity": {"id": "pay_{id}", "entity": "payment", "order_id": "order_{id}",
     "status": "{status}", "captured": {captured}, "amount": {price:minor}, "amount_refunded": {returned},
     "currency": "{currency}", "notes": {"order_id": "{order}"}}} {rest}}}
parts:
  paid_order: |
    , "order": {"entity": {"id": "order_{id}", "entity": "order", "status": "paid", "receipt": "{order}",
      "amount": {price:minor}, "amount_paid": {price:minor}, "currency": "{currency}"}}
  refund: |
    , "refund": {"entity": {"id": "rfnd_{id}", "entity": "refund", "payment_id": "pay_{id}", "status": "processed",
      "amount": {price:minor}, "currency": "{currency}", "notes": []}}
callbacks:
  payment.authorized: &authorized
    type: payment.authorized
    contains: '"payment"'
    status: authorized
    captured: "false"
    returned: "0"
    rest: ""
  payment.captured: &captured {<<: *authorized, type: payment.captured, status: captured, captured: "true"}
  order.paid: {<<: *captured, type: order.paid, contains: '"payment", "order"', rest: "{paid_order}"}
  refund.processed:
    <<: *captured
    type: refund.processed
    contains: '"refund", "payment"'
    status: refunded
    returned: "{price:minor}"
    rest: "{refund}"
scenarios:
  paid: [payment.authorized, payment.captured, order.paid]
  refunded: [payment.authorized, payment.captured, order.paid, refund.processed]
impossible:
  underpaid: a payment is captured exactly, or not at all
  overpaid: a payment is captured exactly, or not at all
  expired: a payment has no status for that
