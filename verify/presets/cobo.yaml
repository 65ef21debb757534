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
sample:
  body: '{"event_id":"evt_{id}","type":"wallets.transaction.succeeded","data":{"transaction_id":"tx_{id}","wallet_id":"wallet1","status":"Completed"}}'
