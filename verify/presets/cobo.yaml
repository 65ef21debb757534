title: Cobo WaaS 2.0
algorithm: ed25519-double-sha256
signed: "{body}|{timestamp}"
signature: {header: BIZ_RESP_SIGNATURE|Biz-Resp-Signature, encoding: hex}
timestamp: {header: BIZ_TIMESTAMP|Biz-Timestamp, format: [unix-ms, unix], window: none}
shared_key: [data.wallet_id, url]
event_id: event_id
own_event_id: true
event_type: type
object_id: data.transaction_id
status: data.status
statuses:
  ranks: [Submitted, [PendingScreening, PendingAuthorization, PendingSignature], Broadcasting, Confirming]
  final: [Completed, Failed, Rejected]
decisions: {name: a Cobo callback message, has: [transaction_id, request_id], lacks: [event_id]}
# Never respond with "ok", because that word approves a transaction.
answer: {status: 200, body: ""}
weak_evidence: The timestamp's unit and the list of final statuses are not confirmed.
notes:
  - >-
    Register Postern only as the webhook endpoint. Cobo's callback messages ask for a decision, so they must go directly
    to your app.
  - In expect, check data.wallet_id rather than url. Another customer could register the same url.
  - The header names contain underscores. nginx drops such headers unless underscores_in_headers is on.
  - The currency is Cobo's token id, except for a few well-known tokens. You can rename others with tickers.
payment:
  under: data
  order_id: .request_id
  outcome:
    field: .status
    pending: [Submitted, PendingScreening, PendingAuthorization, PendingSignature]
    confirming: [Broadcasting, Confirming]
    failed: [Failed, Rejected]
    paid: [Completed]
  currency: .token_id
  network: .chain_id
  transactions: .transaction_hash
  flags: {test: .chain_id = SETH|XTN|TBTC|TTRON|SOLDEV*|*_TESTNET}
  cases:
    - when: .type = Deposit
      id: .transaction_id
      received: .destination.amount
    - when: .type = Withdrawal
      kind: payout
      id: .transaction_id
      price: .destination.amount|.destination.account_output.amount
  tickers: {ETH_USDT: [USDT], ETH_USDC: [USDC], TRON_USDT: [USDT], BSC_USDT: [USDT], TRON: [TRX]}
  networks: {bitcoin: [BTC], ethereum: [ETH], bsc: [BSC_BNB], solana: [SOL]}
sample:
  body: '{"event_id":"evt_{id}","type":"wallets.transaction.succeeded","data":{"transaction_id":"tx_{id}","wallet_id":"wallet1","request_id":"1001","type":"Deposit","status":"Completed","chain_id":"ETH","token_id":"ETH_USDT","destination":{"amount":"25.50"}}}'
