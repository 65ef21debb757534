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
# A Check has the payer's card details, but no result from the bank yet. A Confirm can look the same, but has no
# OperationType.
decisions:
  name: a Check notification
  has: [PaymentAmount, CardFirstSix, CardLastFour, CardType]
  needs: OperationType
  lacks: [AuthCode, GatewayName, TotalFee, ReasonCode, PaymentTransactionId]
answer: {content_type: application/json, body: '{"code":0}'}
weak_evidence: >-
  The kind of a notification is shown only by the URL that it is sent to. The preset recognises a Check only if it has
  OperationType and card fields, and no result fields. This is not confirmed with a live account.
notes:
  - Never use Postern's URL for Check notifications. They ask for a decision, so they must go directly to your app.
  - The key is the API secret.
  - In CloudPayments, choose the POST method. Use a separate source for each kind of notification.
sample:
  body: TransactionId={id}&Amount=42.00&Currency=RUB&InvoiceId=1001&OperationType=Payment&Status=Completed&AuthCode=A1B2C3&TotalFee=1.20
