title: GoCardless
algorithm: hmac-sha256
signed: "{body}"
signature: {header: Webhook-Signature, encoding: hex}
event_id: events[].id
own_event_id: true
varies: meta.webhook_id
notes:
  - >-
    Postern treats a batch as one event, and dedupes on the ids of all its items. A batch mixes event types and
    payments, so the event has no type and no payment. Your app must skip an item whose id it has already seen.
sample:
  body: '{"events":[{"id":"EV{id}","resource_type":"payments","action":"confirmed","links":{"payment":"PM1001"}}],"meta":{"webhook_id":"try_{id}"}}'
