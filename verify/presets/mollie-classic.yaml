title: Mollie, classic webhooks
hint: true
algorithm: none
retry_horizon: 26h
max_body: 16KiB
notes:
  - A classic webhook has only an id, and is the same for every change. It is a hint to ask Mollie's API.
  - Nothing is signed, so the source needs no keys. For Mollie's signed webhooks, use the mollie preset.
sample:
  body: id=tr_{id}
