title: Blockonomics
algorithm: token
methods: GET
signature: {query: secret}
# One transaction can pay several addresses.
event_id: [txid, addr, status]
object_id: [addr, txid]
status: status
statuses:
  ranks: ["0", "1"]
  final: ["2"]
max_body: 32KiB
weak_evidence: The unit of a USDT amount is not known. Nor is the meaning of the status -1.
notes:
  - >-
    The key is a secret that you choose. Use only letters and digits, and register the URL with ?secret=KEY at its end.
    Postern does not store or deliver the secret, but a proxy in front of it may write the URL to its log.
  - A callback names no order. Each transaction to an address is one payment, so your app finds the order by the address.
  - A USDT payment needs a review, because its amount cannot be read.
payment:
  id: [addr, txid]
  outcome: {field: status, confirming: ["0", "1"], paid: ["2"]}
  received: {amount: value, currency: "crypto|fixed:BTC", unit: minor}
  transactions: txid
  decimals: {"8": [BTC], unknown: [USDT]}
sample:
  body: status=2&addr=bc1qexample&value=52000&txid={id}
