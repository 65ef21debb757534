title: CloudPayments
algorithm: hmac-sha256
signed: "{body}"
signature: {header: Content-HMAC, encoding: base64}
event_type: OperationType
object_id: PaymentTransactionId|TransactionId
status: Status
statuses:
  ranks: [AwaitingAuthentication, Authorized]
  final: [Completed, Cancelled, Declined]
# A Check has the payer's card, and nothing yet of the bank's answer. A Confirm
# can look the same, but has no OperationType.
decisions:
  name: a Check notification
  has: [PaymentAmount, CardFirstSix, CardLastFour, CardType]
  needs: OperationType
  lacks: [AuthCode, GatewayName, TotalFee, ReasonCode, PaymentTransactionId]
answer: {content_type: application/json, body: '{"code":0}'}
weak_evidence: >-
  Only the URL tells the kinds of notification apart. A Check is recognised only if it has OperationType, card
  fields and none of a result, which is not confirmed against a live account.
notes:
  - Never give Postern's URL for Check notifications. They ask for a decision, and must go to your app.
  - The key is the API secret. Choose POST, and give each kind of notification a source of its own.
sample:
  body: TransactionId={id}&Amount=42.00&Currency=RUB&InvoiceId=1001&OperationType=Payment&Status=Completed&AuthCode=A1B2C3&TotalFee=1.20
