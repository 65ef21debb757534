title: Stripe
algorithm: hmac-sha256
secret:
  prefix: whsec_
  mistakes:
    sk_: &api-key a Stripe API key; use the endpoint's signing secret, which starts with whsec_
    rk_: *api-key
    pk_: *api-key
signed: "{timestamp}.{body}"
signature: {header: Stripe-Signature, separator: ",", prefix: "v1=", encoding: hex}
timestamp: {header: Stripe-Signature, separator: ",", prefix: "t=", format: unix}
event_id: id
own_event_id: true
varies: pending_webhooks
event_type: type
# A Stripe id starts with the kind of object, so object_kind is not needed.
object_id: data.object.id
status: data.object.status
statuses:
  # A failed attempt moves a payment back to an earlier status, so these statuses have the same rank.
  ranks: [[requires_payment_method, requires_confirmation, requires_action, processing, requires_capture, pending, in_transit, draft, open]]
  final: [succeeded, canceled, failed, paid, void, complete, expired]
notes:
  - >-
    Each endpoint has its own secret, in test mode and in live mode. To accept only live events, set
    expect: {livemode: true}.
  - Stripe retries for three days. You can resend an event by hand for 30 days.
sample:
  body: '{"id":"evt_{id}","object":"event","type":"payment_intent.succeeded","livemode":false,"data":{"object":{"id":"pi_{id}","object":"payment_intent","amount":2000,"currency":"usd","status":"succeeded"}}}'
