body: |
  {"notificationId": "{event}", "eventType": "net.authorize.payment.{type}.created", "eventDate": "{time}",
   "payload": {"responseCode": 1, "authAmount": {price}, "invoiceNumber": "{order}", "entityName": "transaction",
     "id": "{number}"}}
callbacks:
  authorization.created: {type: authorization}
  priorAuthCapture.created: {type: priorAuthCapture}
scenarios:
  paid: [authorization.created, priorAuthCapture.created]
impossible:
  underpaid: a callback has only one amount
  overpaid: a callback has only one amount
  expired: it sends no callback for that
  refunded: a refund does not name its payment
