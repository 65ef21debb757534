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
sample:
  body: '{"live":"false","notificationItems":[{"NotificationRequestItem":{"amount":{"currency":"EUR","value":4200},"eventCode":"AUTHORISATION","eventDate":"2026-01-01T00:00:00Z","merchantAccountCode":"Shop","merchantReference":"1001","pspReference":"{id}","success":"true"}}]}'
