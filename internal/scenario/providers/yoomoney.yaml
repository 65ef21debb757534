form: true
currency: RUB
body: |
  notification_type=p2p-incoming&operation_id={number}&amount={price}&withdraw_amount={price}&currency=643
  &datetime={time}&sender=41001000040&codepro=false&label={order}&unaccepted=false
callbacks:
  p2p-incoming: {}
scenarios:
  paid: [p2p-incoming]
impossible:
  underpaid: a notification has no price
  overpaid: a notification has no price
  expired: it calls only when money has come
  refunded: it calls only when money has come
