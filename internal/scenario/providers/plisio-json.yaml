like: plisio
form: false
body: |
  {"txn_id": "{id}", "ipn_type": "invoice", "status": "{status}", "order_number": "{order}",
   "source_amount": "{price}", "source_currency": "{currency}",
   "invoice_total_sum": "{due}", "amount": "{paid}", "currency": "{ticker}", "psys_cid": "{ticker}",
   "confirmations": "{confirmations}"}
