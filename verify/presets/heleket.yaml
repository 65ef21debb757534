title: Heleket
algorithm: md5
rewrite: php-json
signed: "{body:base64}{secret}"
signature: {field: sign, encoding: hex}
# The amount and txid tell successive payments apart. A failed payout is reported again when its failure becomes final.
event_id: ["type?", uuid, status, "payment_amount?", "is_final?", "txid?"]
former_event_ids:
  - ["type?", uuid, status, "payment_amount?"]
event_type: type
object_id: uuid
object_kind: type
status: status
statuses:
  ranks: [[check, process, confirm_check, wrong_amount_waiting]]
  final: [paid, paid_over, wrong_amount, fail, cancel, system_fail, locked]
  after_final: [refund_process, refund_fail, refund_paid]
max_body: 256KiB
addresses: [31.133.220.8]
notes:
  - Payments are signed with the payment API key, and payouts with the payout key. To receive both, list both keys.
  - The signature is a plain MD5 hash, not an HMAC, so consider setting allow_ips as well.
sample:
  body: '{"type":"payment","uuid":"{id}","order_id":"1001","amount":"25.50","payment_amount":"25.50","is_final":true,"status":"paid","currency":"USDT"}'
