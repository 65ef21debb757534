coins:
  - {name: USDC, network: usdc}
  - {name: BTC, network: bitcoin}
  - {name: ETH, network: ethereum}
body: |
  {"id": "try_{event}", "attempt_number": 1,
   "event": {"id": "{event}", "resource": "event", "type": "{type}", "created_at": "{time}",
     "data": {"id": "{uuid}", "code": "{id}", "resource": "charge", "metadata": {"order_id": "{order}"},
       "pricing_type": "fixed_price",
       "pricing": {"local": {"amount": "{price}", "currency": "{currency}"},
                   "{network}": {"amount": "{due}", "currency": "{name}"}},
       "payments": [{payments}],
       "timeline": [{"status": "NEW"} {since}]}}}
parts:
  transfer: |
    {"network": "{network}", "transaction_id": "{hash}", "status": "{state}",
     "value": {"crypto": {"amount": "{paid}", "currency": "{name}"}}}
callbacks:
  charge:created: &created {type: "charge:created", payments: "", since: ""}
  charge:pending: &pending
    <<: *created
    type: charge:pending
    payments: "{transfer}"
    state: PENDING
    paid: "{due}"
    since: ', {"status": "PENDING"}'
  charge:confirmed: &confirmed
    <<: *pending
    type: charge:confirmed
    state: CONFIRMED
    since: ', {"status": "PENDING"}, {"status": "COMPLETED"}'
  charge:failed with less:
    {<<: *confirmed, type: "charge:failed", paid: "{less}", since: ', {"status": "UNRESOLVED", "context": "UNDERPAID"}'}
  # An overpaid charge fails, until the merchant resolves it.
  charge:failed with more:
    {<<: *confirmed, type: "charge:failed", paid: "{more}", since: ', {"status": "UNRESOLVED", "context": "OVERPAID"}'}
  charge:resolved:
    <<: *confirmed
    type: charge:resolved
    paid: "{more}"
    since: ', {"status": "UNRESOLVED", "context": "OVERPAID"}, {"status": "RESOLVED"}'
  charge:failed: {<<: *created, type: "charge:failed", since: ', {"status": "EXPIRED"}'}
scenarios:
  paid: ["charge:created", "charge:pending", "charge:confirmed"]
  underpaid: ["charge:created", "charge:failed with less"]
  overpaid: ["charge:created", "charge:failed with more", "charge:resolved"]
  expired: ["charge:created", "charge:failed"]
impossible:
  refunded: it has no event for a refund
