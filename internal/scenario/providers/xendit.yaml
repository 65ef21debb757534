body: |
  {"id": "{id}", "external_id": "{order}", "status": "{status}", "amount": {price}, "currency": "{currency}" {rest}}
callbacks:
  PAID: {status: PAID, rest: ', "paid_amount": {price}'}
  EXPIRED: {status: EXPIRED, rest: ""}
scenarios:
  paid: [PAID]
  expired: [EXPIRED]
impossible:
  underpaid: an invoice can be paid only in full
  overpaid: an invoice can be paid only in full
  refunded: an invoice's callbacks do not report refunds
