body: |
  {"id": "evt_{event}", "name": "{type}", "account_id": "acct_1", "created_at": "{time}", "data": {"object": {object}}}
parts:
  intent: |
    {"id": "int_{id}", "merchant_order_id": "{order}", "status": "{status}", "amount": {price},
     "captured_amount": {captured}, "currency": "{currency}"}
  refund: |
    {"id": "rfd_{id}", "payment_intent_id": "int_{id}", "status": "SETTLED", "amount": {price}, "currency": "{currency}"}
callbacks:
  payment_intent.created: {type: payment_intent.created, object: "{intent}", status: REQUIRES_PAYMENT_METHOD, captured: "0"}
  payment_intent.succeeded: &succeeded
    {type: payment_intent.succeeded, object: "{intent}", status: SUCCEEDED, captured: "{due}"}
  payment_intent.succeeded with less: {<<: *succeeded, captured: "{less}"}
  refund.settled: {type: refund.settled, object: "{refund}"}
scenarios:
  paid: [payment_intent.created, payment_intent.succeeded]
  underpaid: [payment_intent.created, payment_intent.succeeded with less]
  refunded: [payment_intent.created, payment_intent.succeeded, refund.settled]
impossible:
  overpaid: no more than the amount can be captured
  expired: a payment intent has no status for that
