title: Shopify
algorithm: hmac-sha256
secret:
  mistakes:
    shpat_: a Shopify access token; use the app's client secret
signed: "{body}"
signature: {header: X-Shopify-Hmac-Sha256|Shopify-Hmac-Sha256, encoding: base64}
insecure_unsigned_headers: {topic: &topic X-Shopify-Topic|Shopify-Topic, event_type: *topic}
object_id: admin_graphql_api_id
forward_headers:
  - *topic
  - X-Shopify-Shop-Domain|Shopify-Shop-Domain
  - X-Shopify-Webhook-Id|Shopify-Webhook-Id
  - X-Shopify-Event-Id|Shopify-Event-Id
  - X-Shopify-Triggered-At|Shopify-Triggered-At
  - X-Shopify-API-Version|Shopify-API-Version
max_body: 8MiB
retry_horizon: 4h
notes:
  - >-
    Different topics can have equal bodies, so the unsigned topic header is part of the dedupe key. The risk is that
    anyone who has one genuine request can send it again with each other topic. Act on the body, such as its
    financial_status, and not on the topic alone.
  - The key belongs to the app, not to one shop. So the shop domain header does not prove which shop sent the event.
  - >-
    Two events with the same topic and equal bodies look like a replay, because nothing signed differs. An example is a
    second shop/redact for one shop. Only the first event is delivered.
sample:
  headers: {X-Shopify-Topic: orders/paid, X-Shopify-Shop-Domain: example.myshopify.com, X-Shopify-Webhook-Id: "{id}"}
  body: '{"admin_graphql_api_id":"gid://shopify/Order/{id}","financial_status":"paid","total_price":"42.00","currency":"EUR"}'
