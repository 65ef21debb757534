decimals: {other: 2}
body: |
  {"meta": {"event_name": "{type}", "test_mode": false, "custom_data": {"order_id": "{order}"}},
   "data": {"type": "orders", "id": "{number}", "attributes": {"currency": "{currency}", "total": {price:minor},
     "status": "{status}", "refunded_amount": {returned}, "updated_at": "{time}", "test_mode": false}}}
callbacks:
  order_created: {type: order_created, status: paid, returned: "0"}
  order_refunded: {type: order_refunded, status: refunded, returned: "{price:minor}"}
scenarios:
  paid: [order_created]
  refunded: [order_created, order_refunded]
impossible:
  underpaid: an order is paid exactly, or not at all
  overpaid: an order is paid exactly, or not at all
  expired: an order has no status for that
