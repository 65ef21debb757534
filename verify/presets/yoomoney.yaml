title: YooMoney wallet
algorithm: hmac-sha256
signed: "{sorted_form}"
signature: {field: sign, encoding: hex}
event_id: [operation_id, "unaccepted?", "codepro?"]
event_type: notification_type
object_id: operation_id
retry_horizon: 2h
max_body: 64KiB
weak_evidence: The recipe of sign is from third parties.
notes:
  - The key is the secret of the wallet's HTTP notifications.
  - >-
    A notification with only the older sha1_hash is rejected. That hash leaves out unaccepted and test_notification, so
    held money or a test could pass as paid.
  - >-
    The payer can change the sum and the label, so compare the credit with your price. The credit is what reached the
    wallet, after fees.
payment:
  id: operation_id
  order_id: label
  outcome: {field: "fixed:accepted", paid: [accepted]}
  received: {amount: amount, currency: currency}
  flags: {test: [test_notification = true, operation_id = test-notification]}
  cases:
    - when: [unaccepted = true, codepro = true]
      outcome: {field: "fixed:held", confirming: [held]}
  tickers: {"643": RUB}
sample:
  body: notification_type=card-incoming&operation_id={id}&amount=970.00&withdraw_amount=1000.00&currency=643&datetime=2026-01-01T00%3A00%3A00Z&sender=&codepro=false&label=1001&unaccepted=false
