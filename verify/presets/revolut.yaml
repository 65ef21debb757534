title: Revolut
algorithm: hmac-sha256
secret:
  prefix: wsk_
  mistakes:
    sk_: &api-key a Revolut API key; use the webhook's signing secret, which starts with wsk_
    pk_: *api-key
signed: "v1.{timestamp}.{body}"
signature: {header: Revolut-Signature, separator: ",", prefix: "v1=", encoding: hex}
timestamp: {header: Revolut-Request-Timestamp, format: unix-ms}
event_type: event
object_id: order_id|data.id
status: event
statuses:
  ranks: [ORDER_AUTHORISED]
  final: [ORDER_COMPLETED, ORDER_CANCELLED, ORDER_FAILED]
notes:
  - >-
    Merchant events have no id. If the same event type occurs twice for an order, such as a second decline, the two
    bodies are equal. Postern treats them as one event.
  - The Merchant API retries only three times, ten minutes apart.
sample:
  body: '{"event":"ORDER_COMPLETED","order_id":"{id}","merchant_order_ext_ref":"1001"}'
