body: |
  {"data": {data}, "event_time": "{time}", "type": "{type}"}
parts:
  payment: |
    {"order": {"order_id": "{order}", "order_amount": {price}, "order_currency": "{currency}"},
     "payment": {"cf_payment_id": "{number}", "payment_status": "SUCCESS", "payment_amount": {price},
       "payment_currency": "{currency}"}}
  refund: |
    {"refund": {"cf_refund_id": {number}1, "cf_payment_id": {number}, "order_id": "{order}", "refund_status": "SUCCESS",
       "refund_amount": {price}, "refund_currency": "{currency}"}}
callbacks:
  PAYMENT_SUCCESS_WEBHOOK: {type: PAYMENT_SUCCESS_WEBHOOK, data: "{payment}"}
  REFUND_STATUS_WEBHOOK: {type: REFUND_STATUS_WEBHOOK, data: "{refund}"}
scenarios:
  paid: [PAYMENT_SUCCESS_WEBHOOK]
  refunded: [PAYMENT_SUCCESS_WEBHOOK, REFUND_STATUS_WEBHOOK]
impossible:
  underpaid: the payer does not choose the amount
  overpaid: the payer does not choose the amount
  expired: it sends no callback when an order expires
