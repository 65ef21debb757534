title: T-Bank
algorithm: sha256
signed: "{sorted_values:Password}"
insecure_joined_fields: true
signature: {field: Token, encoding: hex}
# The last three are the same in every genuine notification about a payment. They make an altered copy show.
event_id: [PaymentId, Status, Amount, "OrderId?", "TerminalKey?", "RequestKey?"]
object_id: PaymentId
status: Status
statuses:
  ranks: [NEW, AUTHORIZED]
  final: [CONFIRMED, REJECTED, AUTH_FAIL, REVERSED, CANCELED, DEADLINE_EXPIRED, REFUNDED]
  after_final: [PARTIAL_REFUNDED]
answer: {body: OK}
retry_horizon: 31d
addresses: [91.194.226.0/23, 91.218.132.0/22, 212.233.80.0/22, 212.49.24.0/24]
max_body: 256KiB
weak_evidence: >-
  The statuses and the addresses are from third parties. It is not confirmed that Amount is in kopecks, or what it means
  after a partial refund.
notes:
  - The key is the terminal's password. Data and Receipt are not signed.
  - >-
    Whoever sees a notification can move digits between its fields, such as from CardId to Amount or out of OrderId.
    Only the first of the two counts. The second is kept as a rejection, and raises the alert unexpected_values. In case
    the copy comes first, set lookup. Or set require_order, and register each order with its payment_id.
  - A terminal whose key ends in DEMO is a test. Those letters can be moved too, so set expect on TerminalKey.
  - >-
    The size of a partial refund is not known, so it raises the alert payment_conflict and does not lower the credit. Two
    of the same amount count as one event.
payment:
  # Notices about a receipt or a saved card come to the same URL.
  when: Status != RECEIPT and no RequestKey
  id: PaymentId
  order_id: OrderId
  account: TerminalKey
  outcome: &outcome
    field: Status
    pending: [NEW]
    confirming: [AUTHORIZED]
    expired: [DEADLINE_EXPIRED]
    failed: [REJECTED, AUTH_FAIL, REVERSED, CANCELED]
    paid: [CONFIRMED, PARTIAL_REFUNDED]
    refunded: [REFUNDED]
  price: {amount: Amount, currency: "fixed:RUB", unit: minor, when: Status != PARTIAL_*}
  refunded: {amount: "fixed:unknown", when: Status = PARTIAL_REFUNDED and Success != false}
  flags: {test: TerminalKey = *DEMO}
  cases:
    - when: Success = false
      outcome: {unchanged: [CONFIRMED, PARTIAL_REFUNDED, REFUNDED]}
lookup:
  url: https://securepay.tinkoff.ru
  signer: tbank
  notes:
    - >-
      api_key is the terminal's password. Postern asks about the terminal that a notification names. Set account to its
      TerminalKey too, for registered orders and for postern check --online.
    - >-
      If the API is asked after a partial refund, it may give what is left as the price. The credit then falls to that, or
      the payment needs a review if its order is registered.
  # Errors come with status 200.
  not_found: body.Message = Платеж не найден*
  denied: body.ErrorCode = 204
  failed: no body.Status
  requests:
    state:
      post: /v2/GetState
      json: {TerminalKey: "{account}", PaymentId: "{id}"}
      id: '[\w-]{1,64}'
  shows: [reversed]
  payment:
    id: PaymentId
    order_id: OrderId
    outcome:
      <<: *outcome
      pending: [NEW, FORM_SHOWED, AUTHORIZING, 3DS_CHECKING, 3DS_CHECKED]
      confirming: [AUTHORIZED, CONFIRMING]
    # Without a price in the answer, that of an altered notification would count.
    price: {amount: Amount, currency: "fixed:RUB", unit: minor, when: Amount > 0}
    flags: {test: TerminalKey = *DEMO}
sample:
  body: '{"TerminalKey":"1700000000001","OrderId":"1001","Success":true,"Status":"CONFIRMED","PaymentId":"{id}","ErrorCode":"0","Amount":149050,"Pan":"430000******0777","ExpDate":"1230"}'
