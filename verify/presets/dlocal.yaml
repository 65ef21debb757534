title: dLocal
algorithm: hmac-sha256
signed: "{account}{header:X-Date}{body}"
signature: {header: Authorization|Signature, prefix: "V2-HMAC-SHA256, Signature: ", encoding: hex}
timestamp: {header: X-Date, format: [rfc3339, iso8601], window: none}
event_id: [id, status]
event_type: status
object_id: id
status: status
statuses:
  ranks: [PENDING, AUTHORIZED]
  final: [PAID, REJECTED, CANCELLED, EXPIRED]
retry_horizon: 7d
weak_evidence: >-
  It is not known whether a retry gets a new date, so there is no time window. Refunds and chargebacks are told apart by
  the start of their ids, as in dLocal's examples. The form of the Signature header of platform notices is not confirmed.
notes:
  - Set account to your X-Login. The secret is the secret key.
  - Send the notifications of payments, refunds and chargebacks to one source, so that they count towards the same payment.
  - A chargeback has no time of its own, so a payment stays disputed after you win, until you resolve it.
  - No field marks a sandbox payment, so give the sandbox a separate source.
payment:
  currency: currency
  cases:
    - when: no payment_id
      id: id
      order_id: order_id
      outcome:
        field: status
        pending: [PENDING]
        confirming: [AUTHORIZED]
        expired: [EXPIRED]
        failed: [REJECTED, CANCELLED]
        paid: [PAID]
      price: amount

    - when: id = REF*
      id: payment_id
      outcome: {field: status}
      refund: {id: id, amount: amount, when: status = SUCCESS, undone: status = REJECTED|CANCELLED}

    - when: id = CHAR*
      id: payment_id
      outcome: {field: status, disputed: ["*"], dispute_won: [CANCELLED, REVERSAL], unchanged: [INQUIRY]}
      dispute: {id: id, amount: amount}
sample:
  body: '{"id":"D-4-{id}","amount":72.00,"status":"PAID","status_code":"200","currency":"BRL","country":"BR","order_id":"1001"}'
