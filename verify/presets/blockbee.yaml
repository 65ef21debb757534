title: BlockBee and CryptAPI
algorithm: rsa-sha256
insecure_short_rsa_key: true
methods: [GET, POST]
signed: "{body}"
signed_on_get: "{url}"
signature: {header: x-ca-signature, encoding: base64}
shared_key: [address_out, address_in]
event_id: [uuid, pending]
varies: [confirmations, price, value_coin_convert, value_forwarded_coin_convert]
object_id: uuid
status: pending
statuses:
  ranks: ["1"]
  final: ["0"]
answer: {body: "*ok*"}
addresses: [51.77.105.132, 135.125.112.47]
max_body: 64KiB
weak_evidence: The retry schedule, and the fields that change on a retry, are not confirmed.
notes:
  - The key is served at /pubkey/ on the provider's API. It has only 1024 bits, so set allow_ips to published too.
  - Anyone can name your URL in a request to the provider, so expect must pin your own address_out.
  - >-
    Set public_url to your callback URL without its query. Add order_id to that query when you create an address. Only
    a GET signs the query, so a payment has an order id only if you leave callbacks at GET.
  - >-
    The whole query of a GET is signed, stored and delivered, with your own parameters. So a nonce that you add reaches
    your app and the console. Put no secret there.
  - Each deposit is one payment, and has no price. Callbacks of the hosted checkout are not read.
payment:
  id: uuid
  order_id: order_id
  outcome: {field: pending, confirming: ["1"], paid: ["0"]}
  # A token's name starts with its network, as in trc20_usdt.
  received: {amount: value_coin, currency: {field: coin, pattern: "([^_/]+)$"}}
  network: {field: coin, pattern: "^([^_/]+)[_/]"}
  transactions: txid_in
  flags: {test: [uuid = TEST_*, txid_in = TEST_*, address_in = TEST_*]}
  networks: {ethereum: [erc20], tron: [trc20], bsc: [bep20], solana: [sol]}
sample:
  body: order_id=1001&uuid={id}&address_in=bc1qin&address_out=bc1qout&txid_in=tx{id}&confirmations=1&value_coin=0.00052&coin=btc&pending=0
