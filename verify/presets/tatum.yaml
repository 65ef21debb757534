title: Tatum
algorithm: hmac-sha512
signed: "{body}"
signature: {header: x-payload-hash, encoding: base64}
event_type: subscriptionType
object_id: txId
notes:
  - Tatum does not sign callbacks until you set an HMAC secret for the API key.
  - One transaction can cause several notifications, so Postern dedupes on the body.
sample:
  body: '{"address":"0x01","amount":"25.50","asset":"ETH","blockNumber":20000001,"txId":"0x{id}","type":"native","subscriptionType":"ADDRESS_EVENT"}'
