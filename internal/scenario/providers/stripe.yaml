decimals: {BIF: 0, CLP: 0, DJF: 0, GNF: 0, JPY: 0, KMF: 0, KRW: 0, MGA: 0, PYG: 0, RWF: 0, VND: 0, VUV: 0, XAF: 0, XOF: 0,
  XPF: 0, BHD: 3, JOD: 3, KWD: 3, OMR: 3, TND: 3, other: 2}
body: |
  {"id": "evt_{event}", "object": "event", "type": "payment_intent.{type}", "created": {unix}, "livemode": true,
   "data": {"object": {"id": "pi_{id}", "object": "payment_intent", "status": "{status}",
     "amount": {price:minor}, "amount_received": {paid}, "currency": "{currency:lower}",
     "cancellation_reason": {reason}, "metadata": {"order_id": "{order}"}}}}
parts:
  charge: |
    {"id": "evt_{event}", "object": "event", "type": "charge.{type}", "created": {unix}, "livemode": true,
     "data": {"object": {"id": "ch_{id}", "object": "charge", "payment_intent": "pi_{id}", "status": "succeeded",
       "amount": {price:minor}, "amount_captured": {price:minor}, "amount_refunded": {returned},
       "currency": "{currency:lower}", "paid": true, "captured": true, "refunded": {refunded},
       "metadata": {"order_id": "{order}"}}}}
callbacks:
  payment_intent.created: &created {type: created, status: requires_payment_method, paid: "0", reason: "null"}
  payment_intent.succeeded: {<<: *created, type: succeeded, status: succeeded, paid: "{price:minor}"}
  # A bank transfer has brought only a part of the amount.
  payment_intent.partially_funded: {<<: *created, type: partially_funded, status: requires_action, paid: "{less:minor}"}
  payment_intent.canceled: {<<: *created, type: canceled, status: canceled, reason: '"expired"'}
  charge.succeeded: {body: "{charge}", type: succeeded, returned: "0", refunded: "false"}
  charge.refunded: {body: "{charge}", type: refunded, returned: "{price:minor}", refunded: "true"}
scenarios:
  paid: [payment_intent.created, charge.succeeded, payment_intent.succeeded]
  underpaid: [payment_intent.created, payment_intent.partially_funded]
  expired: [payment_intent.created, payment_intent.canceled]
  refunded: [payment_intent.created, charge.succeeded, payment_intent.succeeded, charge.refunded]
impossible:
  overpaid: a card is not charged more than the price
