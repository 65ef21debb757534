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
  # A report's pspReference is its file name, which two accounts can share.
  - notificationItems[].NotificationRequestItem.merchantAccountCode?
former_event_ids: [[*reference, *code, *success]]
event_type: *code
# A capture or refund names its payment as the original.
object_id: notificationItems[].NotificationRequestItem.originalReference|notificationItems[].NotificationRequestItem.pspReference
status: [*code, *success]
max_body: 256KiB
retry_horizon: 30d
notes:
  - Your app must trust only the eight signed fields. In particular, live, reason and additionalData are unsigned.
  - >-
    A batch is one event, and every item must verify. Whoever captures items can send them again in
    other batches, so have your app skip an item whose merchantAccountCode, pspReference, eventCode and
    success it has seen.
  - >-
    The events of one dispute share a pspReference. If two differ only in unsigned fields, such as a second
    ISSUER_COMMENTS or a chargeback sent again with a new reason, nothing signed tells them apart. Only the
    first is delivered, so read a dispute's latest details from Adyen.
  - Queued events keep the old key's signature, so list an old key for 30 days after a rotation.
  - Set the webhook to accept any 2xx status; Postern does not answer [accepted].
sample:
  body: '{"live":"false","notificationItems":[{"NotificationRequestItem":{"amount":{"currency":"EUR","value":4200},"eventCode":"AUTHORISATION","eventDate":"2026-01-01T00:00:00Z","merchantAccountCode":"Shop","merchantReference":"1001","pspReference":"{id}","success":"true"}}]}'
