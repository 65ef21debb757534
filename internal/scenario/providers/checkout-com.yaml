decimals: {CLP: 2}
body: |
  {"id": "evt_{event}", "type": "payment_{type}", "created_on": "{time}",
   "data": {"id": "pay_{id}", "action_id": "act_{event}", "reference": "{order}", "processed_on": "{time}",
     "amount": {amount}, "currency": "{currency}" {rest}}}
parts:
  balances: |
    , "balances": {"total_authorized": {price:minor}, "total_captured": {captured}, "total_refunded": {returned}}
callbacks:
  payment_pending: &pending {type: pending, amount: "{price:minor}", rest: ""}
  payment_expired: {<<: *pending, type: expired}
  payment_approved: &approved {<<: *pending, type: approved, rest: "{balances}", captured: "0", returned: "0"}
  payment_captured: &captured {<<: *approved, type: captured, captured: "{price:minor}"}
  # Only a part of the amount is captured.
  payment_captured with less: {<<: *captured, amount: "{less:minor}", captured: "{less:minor}"}
  payment_refunded: {<<: *captured, type: refunded, returned: "{price:minor}"}
scenarios:
  paid: [payment_approved, payment_captured]
  underpaid: [payment_approved, payment_captured with less]
  expired: [payment_pending, payment_expired]
  refunded: [payment_approved, payment_captured, payment_refunded]
impossible:
  overpaid: a card is not charged more than was authorised
