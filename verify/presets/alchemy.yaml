title: Alchemy Notify
algorithm: hmac-sha256
signed: "{body}"
signature: {header: X-Alchemy-Signature, encoding: hex}
event_id: id
own_event_id: true
event_type: type
max_body: 16MiB
addresses: [54.236.136.17, 34.237.24.169]
notes:
  - Each webhook has its own signing key.
  - On most plans, Alchemy retries for only 10 minutes.
  - >-
    After a chain reorganisation, a block is sent again as a new event. The event with the highest sequenceNumber is the
    valid one.
sample:
  body: '{"webhookId":"wh_1","id":"whevt_{id}","type":"ADDRESS_ACTIVITY","event":{"network":"ETH_MAINNET","activity":[{"asset":"USDC","value":25.5}]}}'
