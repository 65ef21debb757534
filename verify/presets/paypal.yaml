title: PayPal
hint: true
algorithm: rsa-sha256
signed: "{header:PAYPAL-TRANSMISSION-ID}|{timestamp}|{account}|{body:crc32}"
signature: {header: PAYPAL-TRANSMISSION-SIG, encoding: base64}
timestamp: {header: PAYPAL-TRANSMISSION-TIME, format: rfc3339, window: none}
certificate:
  header: PAYPAL-CERT-URL
  folders:
    - https://api.paypal.com/v1/notifications/certs/
    - https://api-m.paypal.com/v1/notifications/certs/
    - https://api.sandbox.paypal.com/v1/notifications/certs/
    - https://api-m.sandbox.paypal.com/v1/notifications/certs/
  names: [messageverificationcerts.paypal.com, messageverificationcerts.sandbox.paypal.com]
event_type: event_type
max_body: 256KiB
weak_evidence: >-
  It is not known whether a retry gets a new time, so there is no time window. It is not confirmed that PayPal serves its
  certificate together with the intermediate one. If it does not, pin the certificate.
notes:
  - Set account to the webhook's id, which PayPal's dashboard shows.
  - >-
    Leave out keys, and Postern fetches the certificate that a callback names, only from PayPal's own hosts. Or pin the
    certificate as public_key, and replace it whenever PayPal does.
  - >-
    Only a CRC-32 of the body is signed, so whoever sees one callback can forge another body. A callback is a hint to ask
    PayPal's API.
payment:
  # In the event of a refund or a reversal, the resource is the refund.
  when: event_type = PAYMENT.CAPTURE.* and event_type != *.REFUNDED|*.REVERSED
  under: resource
  id: .id
  order_id: .custom_id|.invoice_id
  outcome:
    field: .status
    confirming: [PENDING]
    failed: [DECLINED, DENIED, FAILED]
    paid: [COMPLETED, PARTIALLY_REFUNDED]
    refunded: [REFUNDED]
  price: {amount: .amount.value, currency: .amount.currency_code}
sample:
  body: '{"id":"WH-{id}","event_type":"PAYMENT.CAPTURE.COMPLETED","resource_type":"capture","resource":{"id":"{id}","status":"COMPLETED","amount":{"currency_code":"USD","value":"42.00"},"custom_id":"1001"}}'
