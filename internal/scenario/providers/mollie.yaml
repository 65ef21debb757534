body: |
  {"resource": "event", "id": "event_{event}", "type": "payment.{status}", "entityId": "tr_{id}", "createdAt": "{time}",
   "_embedded": {"entity": {"resource": "payment", "id": "tr_{id}", "mode": "live", "status": "{status}",
     "metadata": {"order_id": "{order}"}, "amount": {"value": "{price}", "currency": "{currency}"} {rest}}}}
parts:
  refund: |
    {"resource": "event", "id": "event_{event}", "type": "refund.refunded", "entityId": "re_{id}", "createdAt": "{time}",
     "_embedded": {"entity": {"resource": "refund", "id": "re_{id}", "mode": "live", "status": "refunded",
       "paymentId": "tr_{id}", "metadata": null, "amount": {"value": "{price}", "currency": "{currency}"}}}}
callbacks:
  payment.pending: {status: pending, rest: ""}
  payment.authorized: {status: authorized, rest: ""}
  payment.paid: {status: paid, rest: ""}
  # Only a part of the amount is captured.
  payment.paid with less:
    {status: paid, rest: ', "amountCaptured": {"value": "{less}", "currency": "{currency}"}'}
  payment.expired: {status: expired, rest: ""}
  refund.refunded: {body: "{refund}"}
scenarios:
  paid: [payment.pending, payment.paid]
  underpaid: [payment.authorized, payment.paid with less]
  expired: [payment.expired]
  refunded: [payment.pending, payment.paid, refund.refunded]
impossible:
  overpaid: a payment is not charged more than its amount
