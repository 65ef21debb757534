title: YooKassa
hint: true
algorithm: none
retry_horizon: 1d
max_body: 256KiB
addresses:
  - 185.71.76.0/27
  - 185.71.77.0/27
  - 77.75.153.0/25
  - 77.75.154.128/25
  - 77.75.156.11
  - 77.75.156.35
  - 2a02:5180::/32
weak_evidence: The addresses are from 2022. The IPv6 range is wider than the four networks that YooKassa lists in it.
notes:
  - YooKassa signs nothing, so a notification is only a hint to ask its API. The source needs no keys.
sample:
  body: '{"type":"notification","event":"payment.succeeded","object":{"id":"{id}","status":"succeeded","paid":true,"amount":{"value":"1490.00","currency":"RUB"},"metadata":{"order_id":"1001"},"test":false}}'
