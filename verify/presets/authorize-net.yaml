title: Authorize.net
algorithm: hmac-sha512
signed: "{body}"
signature: {header: X-ANET-Signature, prefix: "sha512=", encoding: hex}
event_id: notificationId
own_event_id: true
event_type: eventType
event_time: eventDate
object_id: payload.id
object_kind: payload.entityName
weak_evidence: >-
  The signature and the fields come from third parties, who disagree on whether the key is decoded. The preset uses it as
  text, which fits a delivery that was published on the provider's forum.
notes:
  - The secret is the Signature Key, exactly as it is shown.
  - >-
    A callback names no currency, so no amount is read. Name your account's currency on the source, as in
    payment: {price: {amount: payload.authAmount, currency: "fixed:USD"}}.
  - >-
    A refund has a new transaction id, and does not name the payment. It shows as a refunded payment of its own, and does
    not lower the first payment's credit.
  - >-
    When you approve a held transaction, the callback does not say whether it is captured. It stays confirming until a
    capture is reported, or until you resolve it.
  - No field marks a sandbox payment, so give the sandbox a separate source.
payment:
  when: eventType = net.authorize.payment.*
  under: payload
  id: .id
  order_id: .invoiceNumber|.merchantReferenceId
  outcome:
    field: eventType
    confirming: ["*.authorization.created", "*.fraud.held", "*.fraud.approved"]
    failed: ["*.void.created", "*.fraud.declined"]
    refunded: ["*.refund.created"]
  # The response code is 1 for approved, 2 for declined, 3 for an error and 4 for held.
  cases:
    - when: .responseCode = 1
      outcome: {paid: ["*.authcapture.created", "*.priorAuthCapture.created", "*.capture.created"]}
    - when: .responseCode = 4
      outcome: {confirming: ["*.authcapture.created", "*.capture.created"]}
    # A capture, void or refund that is refused leaves the payment as it was.
    - when: .responseCode = 2|3
      outcome:
        failed: ["*.authorization.created", "*.authcapture.created", "*.capture.created"]
        unchanged: ["*.void.created", "*.refund.created"]
sample:
  body: '{"notificationId":"evt_{id}","eventType":"net.authorize.payment.authcapture.created","payload":{"responseCode":1,"authAmount":45.00,"invoiceNumber":"1001","entityName":"transaction","id":"{id}"}}'
