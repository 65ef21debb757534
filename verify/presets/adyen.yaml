title: Adyen, standard notifications
algorithm: hmac-sha256
secret: {encoding: hex}
rewrite: adyen-fields
signed: "{body}"
signature: {field: hmacSignature, encoding: base64}
event_id:
  - &reference notificationItems[].NotificationRequestItem.pspReference
  - &code notificationItems[].NotificationRequestItem.eventCode
  - &success notificationItems[].NotificationRequestItem.success
  # A report's pspReference is its file name. Two accounts can have the same file name.
  - notificationItems[].NotificationRequestItem.merchantAccountCode?
former_event_ids: [[*reference, *code, *success]]
event_type: *code
# In a capture or a refund, originalReference identifies the payment.
object_id: notificationItems[].NotificationRequestItem.originalReference|notificationItems[].NotificationRequestItem.pspReference
status: [*code, *success]
max_body: 256KiB
retry_horizon: 30d
notes:
  - Your app must trust only the eight signed fields. In particular, live, reason and additionalData are not signed.
  - >-
    Postern treats a batch as one event, and every item in it must verify. An attacker who captures items can send them
    again in different batches. So your app must skip an item if it has already seen the same merchantAccountCode,
    pspReference, eventCode and success.
  - >-
    The events of one dispute share a pspReference. Postern cannot tell two of them apart if they differ only in
    unsigned fields. Examples are a second ISSUER_COMMENTS, or a chargeback that is sent again with a new reason. Only
    the first event is delivered, so get a dispute's latest details from Adyen.
  - Events that Adyen has already queued keep the old key's signature. Keep the old key for 30 days after a rotation.
  - In Adyen, set the webhook to accept any 2xx status. Postern does not respond with [accepted].
  - >-
    The preset assumes automatic capture, so a successful AUTHORISATION is paid. If you capture later, set payment:
    {outcome: {confirming: "AUTHORISATION:true"}} on the source. The payment is then paid on CAPTURE.
  - >-
    Adyen does not sign eventDate. So Postern cannot tell that a won dispute or a failed capture came last, and raises
    an alert instead. It cannot tell a test payment either, or what CANCEL_OR_REFUND did.
  - >-
    Turn on Adyen's setting that adds originalReference to CHARGEBACK_REVERSED. An event without that field may not
    reach its payment.
payment:
  each: notificationItems[]
  under: notificationItems[].NotificationRequestItem
  event_id: [.pspReference, .eventCode, .success]
  id: .originalReference|.pspReference
  outcome:
    field: [.eventCode, .success]
    expired: ["OFFER_CLOSED:true", "EXPIRE:true"]
    failed: ["AUTHORISATION:false", "CANCELLATION:true", "TECHNICAL_CANCEL:true", "CAPTURE_FAILED:true"]
    paid: ["AUTHORISATION:true", "CAPTURE:true"]
    disputed: ["NOTIFICATION_OF_CHARGEBACK:true", "CHARGEBACK:true", "SECOND_CHARGEBACK:true"]
    dispute_won: ["CHARGEBACK_REVERSED:true", "PREARBITRATION_WON:true", "SCHEME_ARBITRATION_WON:true"]
  currency: .amount.currency
  unit: minor
  cases:
    # A modification may have a merchantReference of its own, so only these events give the order id.
    - when: .eventCode = AUTHORISATION|OFFER_CLOSED
      order_id: .merchantReference
      price: .amount.value
    - when: .eventCode = CAPTURE|CAPTURE_FAILED
      order_may_follow: .eventCode = CAPTURE
      transfer:
        id: .pspReference
        amount: .amount.value
        when: .eventCode = CAPTURE and .success = true
        undone: .eventCode = CAPTURE_FAILED and .success = true
    - when: .eventCode = REFUND|REFUND_FAILED|REFUNDED_REVERSED
      refund:
        id: .pspReference
        amount: .amount.value
        when: .eventCode = REFUND and .success = true
        undone: .eventCode != REFUND and .success = true
    # Without originalReference, the id may be the dispute's own, and must not become a payment that is paid.
    - when: .eventCode = CHARGEBACK_REVERSED|*ARBITRATION_WON and no .originalReference
      outcome: {field: [.eventCode, .success]}
    - when: .eventCode = *CHARGEBACK*|*ARBITRATION_WON
      dispute: {id: .pspReference, amount: .amount.value}
    - when: .eventCode = CANCELLATION|TECHNICAL_CANCEL|EXPIRE|CANCEL_OR_REFUND
    - when: .eventCode = PAYOUT_THIRDPARTY|PAIDOUT_REVERSED
      kind: payout
      order_id: .merchantReference
      outcome:
        field: [.eventCode, .success]
        failed: ["PAYOUT_THIRDPARTY:false"]
        paid: ["PAYOUT_THIRDPARTY:true"]
        reversed: ["PAIDOUT_REVERSED:true"]
      price: .amount.value
    - kind: none
  decimals: {"0": [CVE, IDR], "2": [CLP, ISK]}
sample:
  body: '{"live":"false","notificationItems":[{"NotificationRequestItem":{"amount":{"currency":"EUR","value":4200},"eventCode":"AUTHORISATION","eventDate":"2026-01-01T00:00:00Z","merchantAccountCode":"Shop","merchantReference":"1001","pspReference":"{id}","success":"true"}}]}'
