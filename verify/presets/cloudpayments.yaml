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
  - In CloudPayments, choose the POST method.
  - >-
    Send Pay, Confirm, Fail, Refund and Cancel to one source, so that they count towards the same payment. No
    notification reports a dispute.
payment:
  id: TransactionId
  order_id: InvoiceId
  currency: Currency
  flags: {test: TestMode = 1|true}
  # Only its fields tell the kind of a notification.
  cases:
    - when: OperationType = CardPayout
      kind: payout
      price: Amount
      cases:
        - &fail {when: ReasonCode > 0, outcome: {field: "fixed:Declined", failed: [Declined]}}
        - {when: Status and GatewayName, outcome: &status {field: Status, confirming: [Authorized], paid: [Completed]}}
        - kind: none
    # A Refund, or a refund that has failed.
    - when: [PaymentTransactionId, OperationType = Refund]
      id: PaymentTransactionId
      outcome: {field: OperationType}
      refund: {id: TransactionId, amount: Amount, when: [no ReasonCode, ReasonCode = 0]}
    # A Fail.
    - <<: *fail
      price: Amount
    # A Pay, or a Confirm. A Check has a Status too, but it has an OperationType and no GatewayName.
    - when: [Status and GatewayName, Status and no OperationType]
      outcome: *status
      words: {pending: [AwaitingAuthentication]}
      price: Amount
      received: {amount: Amount, when: Status = Completed}
    # A Cancel. A receipt has no Status or Currency either.
    - when: no Status and no Currency and no FiscalSign and no Type
      outcome: {field: "fixed:Cancelled", failed: [Cancelled]}
    - kind: none
sample:
  body: TransactionId={id}&Amount=42.00&Currency=RUB&InvoiceId=1001&OperationType=Payment&Status=Completed&GatewayName=Bank&AuthCode=A1B2C3&TotalFee=1.20
