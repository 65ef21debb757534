form: true
amount: "0.0005"
currency: BTC
coins:
  - {name: BTC}
body: status={status}&addr=bc1q{id}&value={due:minor}&txid={hash}
callbacks:
  unconfirmed: {status: "0"}
  partly confirmed: {status: "1"}
  confirmed: {status: "2"}
scenarios:
  paid: [unconfirmed, partly confirmed, confirmed]
impossible:
  underpaid: a callback has no price
  overpaid: a callback has no price
  expired: it calls only when money has come
  refunded: it calls only when money has come
