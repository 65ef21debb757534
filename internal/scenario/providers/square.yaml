body: |
  {"merchant_id": "merchant1", "type": "payment.{type}", "event_id": "{event}", "created_at": "{time}",
   "data": {"type": "payment", "id": "{id}", "object": {"payment": {"id": "{id}", "status": "{status}",
     "reference_id": "{order}", "order_id": "O{id}", "updated_at": "{time}",
     "amount_money": {"amount": {price:minor}, "currency": "{currency}"},
     "total_money": {"amount": {paid}, "currency": "{currency}"}}}}}
parts:
  refund: |
    {"merchant_id": "merchant1", "type": "refund.{type}", "event_id": "{event}", "created_at": "{time}",
     "data": {"type": "refund", "id": "R{id}", "object": {"refund": {"id": "R{id}", "status": "{status}",
       "payment_id": "{id}", "updated_at": "{time}",
       "amount_money": {"amount": {price:minor}, "currency": "{currency}"}}}}}
callbacks:
  payment.created: {type: created, status: APPROVED, paid: "{price:minor}"}
  payment.updated: {type: updated, status: COMPLETED, paid: "{price:minor}"}
  payment.updated with a tip: {type: updated, status: COMPLETED, paid: "{more:minor}"}
  refund.created: {body: "{refund}", type: created, status: PENDING}
  refund.updated: {body: "{refund}", type: updated, status: COMPLETED}
scenarios:
  paid: [payment.created, payment.updated]
  overpaid: [payment.created, payment.updated with a tip]
  refunded: [payment.created, payment.updated, refund.created, refund.updated]
impossible:
  underpaid: the total of a payment is never below its amount
  expired: a payment can be canceled, but has no status for expiry
