decimals: {other: 2}
body: |
  {"event": "charge.success",
   "data": {"id": {number}, "domain": "live", "status": "success", "reference": "ref_{id}", "paid_at": "{time}",
     "requested_amount": {price:minor}, "amount": {paid}, "currency": "{currency}",
     "metadata": {"order_id": "{order}"}}}
parts:
  refund: |
    {"event": "refund.{status}",
     "data": {"domain": "live", "status": "{status}", "transaction_reference": "ref_{id}",
       "refund_reference": {reference}, "amount": "{price:minor}", "currency": "{currency}"}}
callbacks:
  charge.success: {paid: "{price:minor}"}
  charge.success with less: {paid: "{less:minor}"}
  charge.success with more: {paid: "{more:minor}"}
  refund.pending: {body: "{refund}", status: pending, reference: "null"}
  refund.processed: {body: "{refund}", status: processed, reference: '"{number}1"'}
scenarios:
  paid: [charge.success]
  underpaid: [charge.success with less]
  overpaid: [charge.success with more]
  refunded: [charge.success, refund.pending, refund.processed]
impossible:
  expired: it sends no callback for a charge that is abandoned
