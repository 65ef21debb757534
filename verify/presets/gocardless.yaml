title: GoCardless
algorithm: hmac-sha256
signed: "{body}"
signature: {header: Webhook-Signature, encoding: hex}
event_id: events[].id
own_event_id: true
varies: meta.webhook_id
notes:
  - >-
    A batch is one event, known by the ids of all its items. It mixes types and payments, so it has
    neither. Have your app skip an item whose id it has already seen.
sample:
  body: '{"events":[{"id":"EV{id}","resource_type":"payments","action":"confirmed","links":{"payment":"PM1001"}}],"meta":{"webhook_id":"try_{id}"}}'
