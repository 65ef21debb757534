body: |
  {"event_id": "evt_{event}", "event_type": "transaction.{status}", "occurred_at": "{time}",
   "notification_id": "ntf_{event}",
   "data": {"id": "txn_{id}", "status": "{status}", "custom_data": {"order_id": "{order}"},
     "currency_code": "{currency}",
     "details": {"totals": {"total": "{price:minor}", "grand_total": "{price:minor}", "currency_code": "{currency}"}},
     "payments": [{payments}]}}
parts:
  capture: |
    {"payment_attempt_id": "{uuid}", "amount": "{price:minor}", "status": "captured"}
  adjustment: |
    {"event_id": "evt_{event}", "event_type": "adjustment.{type}", "occurred_at": "{time}",
     "notification_id": "ntf_{event}",
     "data": {"id": "adj_{id}", "transaction_id": "txn_{id}", "action": "refund", "type": "full", "status": "{status}",
       "currency_code": "{currency}", "totals": {"total": "{price:minor}", "currency_code": "{currency}"}}}
callbacks:
  transaction.ready: {status: ready, payments: ""}
  transaction.paid: {status: paid, payments: "{capture}"}
  transaction.completed: {status: completed, payments: "{capture}"}
  adjustment.created: {body: "{adjustment}", type: created, status: pending_approval}
  adjustment.updated: {body: "{adjustment}", type: updated, status: approved}
scenarios:
  paid: [transaction.ready, transaction.paid, transaction.completed]
  refunded: [transaction.ready, transaction.paid, transaction.completed, adjustment.created, adjustment.updated]
impossible:
  underpaid: a transaction is paid exactly, or not at all
  overpaid: a transaction is paid exactly, or not at all
  expired: a transaction can be canceled, but does not expire
