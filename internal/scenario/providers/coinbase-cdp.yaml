coins:
  - {name: USDC}
headers: {X-Event-Type: "checkout.{type}"}
body: |
  {"id": "{id}", "eventType": "checkout.{type}", "status": "{status}", "updatedAt": "{time}",
   "amount": "{price}", "currency": "{currency}", "network": "base", "metadata": {"orderId": "{order}"} {rest}}
parts:
  settlement: |
    , "settlement": {"totalAmount": "{due}", "currency": "{name}"}, "transactionHash": "0x{hash}"
callbacks:
  checkout.payment.success: {type: payment.success, status: COMPLETED, rest: "{settlement}"}
  checkout.payment.expired: {type: payment.expired, status: EXPIRED, rest: ""}
  checkout.refund.success: {type: refund.success, status: REFUNDED, rest: '{settlement}, "refundedAmount": "{price}"'}
scenarios:
  paid: [checkout.payment.success]
  expired: [checkout.payment.expired]
  refunded: [checkout.payment.success, checkout.refund.success]
impossible:
  underpaid: a checkout is paid exactly, or not at all
  overpaid: a checkout is paid exactly, or not at all
