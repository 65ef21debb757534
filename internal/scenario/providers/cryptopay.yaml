coins:
  - {name: USDT}
  - {name: TON}
  - {name: BTC}
  - {name: ETH}
fiat: {currency_type: fiat, price_field: fiat}
crypto: {currency_type: crypto, price_field: asset}
body: |
  {"update_id": {number}1, "update_type": "invoice_paid", "request_date": "{time}",
   "payload": {"invoice_id": {number}, "status": "paid", "payload": "{order}", "paid_at": "{time}",
               "currency_type": "{currency_type}", "{price_field}": "{currency}", "amount": "{price}",
               "paid_asset": "{name}", "paid_amount": "{due}"}}
callbacks:
  invoice_paid: {}
scenarios:
  paid: [invoice_paid]
impossible:
  underpaid: an invoice is paid exactly, or not at all
  overpaid: an invoice is paid exactly, or not at all
  expired: it sends a callback only when an invoice is paid
  refunded: it sends a callback only when an invoice is paid
