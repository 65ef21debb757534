form: true
currency: RUB
body: OutSum={price}&InvId={order}&PaymentMethod=BankCard
callbacks:
  Result: {}
scenarios:
  paid: [Result]
impossible:
  underpaid: a callback has only one amount
  overpaid: a callback has only one amount
  expired: it calls only when money has come
  refunded: it calls only when money has come
