# What an app hears while a provider's API changes its answer. $id stands for the story's payment.
#
# callback is the usual callback, which claims a large payment. object is the API's description of a paid payment.
# ignored lists callbacks that lead to no lookup. Each step of a story changes the API, and then sends a callback:
#   has       gives the API the object, with these members changed
#   mock      gives it other objects, by collection and id
#   callback  replaces the usual callback
#   hears     is the message that follows, with its review and its credit; with is a piece of its data
#   raw       is the type of the event that a raw destination gets

yookassa:
  callback: '{"event":"payment.succeeded","object":{"id":"$id","status":"succeeded","amount":{"value":"9000.00","currency":"RUB"}}}'
  object: '{"id":"$id","status":"succeeded","amount":{"value":"20.00","currency":"RUB"},"metadata":{"order_id":"$id"},"test":false}'
  ignored: ['{"event":"deal.closed","object":{"id":"dl-1"}}']
  stories:
    refunds:
      - {has: '{"status":"waiting_for_capture"}', hears: payment.confirming 0.00}
      - &paid {has: "{}", hears: payment.paid 20.00, with: '"order_id":"$id"'}
      - has: '{"refunded_amount":{"value":"5.00","currency":"RUB"}}'
        callback: '{"event":"refund.succeeded","object":{"id":"r1","payment_id":"$id"}}'
        hears: payment.updated 15.00
        raw: payment.succeeded
      - has: '{"refunded_amount":{"value":"20.00","currency":"RUB"}}'
        mock: {refunds r2: '{"id":"r2","payment_id":"$id","status":"succeeded","amount":{"value":"15.00","currency":"RUB"}}'}
        callback: '{"event":"refund.succeeded","object":{"id":"r2"}}'
        hears: payment.refunded 0.00
    canceled: [{has: '{"status":"canceled"}', hears: payment.failed 0.00}]
    test: [{has: '{"test":true}', hears: payment.review test_payment 0.00}]
    payout:
      - mock: {payouts $id: '{"id":"$id","status":"succeeded","amount":{"value":"20.00","currency":"RUB"},"payout_destination":{"type":"sbp"}}'}
        callback: '{"event":"payout.succeeded","object":{"id":"$id"}}'
        hears: payout.paid 0.00

mollie-classic:
  callback: id=$id
  object: '{"id":"$id","mode":"live","status":"paid","amount":{"value":"20.00","currency":"EUR"},"metadata":{"order_id":"$id"}}'
  ignored: [id=ord_1]
  stories:
    refunds:
      - *paid
      - {has: '{"amountRefunded":{"value":"5.00","currency":"EUR"}}', hears: payment.updated 15.00}
      - {has: '{"amountRefunded":{"value":"20.00","currency":"EUR"}}', hears: payment.refunded 0.00}
      # The second refund is canceled.
      - {has: '{"amountRefunded":{"value":"5.00","currency":"EUR"}}', hears: payment.restored 15.00}
    chargebacks:
      - *paid
      - {has: '{"amountChargedBack":{"value":"8.00","currency":"EUR"}}', hears: payment.disputed 12.00}
      - {has: '{"amountChargedBack":{"value":"20.00","currency":"EUR"}}', hears: payment.updated 0.00}
      - &restored {has: "{}", hears: payment.restored 20.00}
    expired: [{has: '{"status":"expired"}', hears: payment.expired 0.00}]
    captured in part: [{has: '{"amountCaptured":{"value":"8.00","currency":"EUR"}}', hears: payment.review short 0.00}]
    test: [{has: '{"mode":"test"}', hears: payment.review test_payment 0.00}]

coingate:
  callback: id=$id&status=paid&price_amount=9000&token=$secret
  object: >-
    {"id":"$id","order_id":"$id","status":"paid","price_amount":"20.0","price_currency":"EUR","pay_amount":"0.0004",
    "pay_currency":"BTC","receive_amount":"19.8","receive_currency":"EUR","underpaid_amount":"0"}
  ignored: ['{"event":"contact.updated","object":"contact","data":{"id":1,"token":"$secret"}}']
  stories:
    refunds:
      - {has: '{"status":"confirming"}', hears: payment.confirming 0.00}
      - *paid
      - {has: '{"status":"partially_refunded"}', raw: payment.partially_refunded}
      - {has: '{"status":"refunded"}', hears: payment.refunded 0.00}
    channel:
      - {<<: *paid, callback: '{"event":"order.status.paid","object":"order","data":{"id":"$id","token":"$secret"}}'}
    underpaid: [{has: '{"underpaid_amount":"0.0001"}', hears: payment.review short 0.00, with: '"received":{"amount":"0.0003'}]
    invalid: [{has: '{"status":"invalid"}', hears: payment.failed 0.00}]

opennode:
  callback: id=$id&status=paid&price=900000000
  object: '{"id":"$id","order_id":"$id","status":"paid","amount":40000,"missing_amt":0,"currency":"USD","source_fiat_value":20}'
  stories:
    underpaid:
      - {has: '{"status":"underpaid","missing_amt":30000}', hears: payment.underpaid 0.00, with: '"received":{"amount":"0.0001'}
      - {has: '{"status":"underpaid","missing_amt":10000}', hears: payment.updated 0.00, with: '"received":{"amount":"0.0003'}
      - *paid
      - {has: '{"status":"refunded"}', hears: payment.refunded 0.00}
    in bitcoin:
      - {has: '{"currency":"BTC","source_fiat_value":40000,"order_id":"N/A"}', hears: payment.paid 0.0004, with: '"$id","outcome"'}
    overpaid: [{has: '{"overpaid_by":5,"order_id":"N/A"}', hears: payment.paid 20.00, with: '"flags":["overpaid"]'}]
    withdrawal:
      - mock: {payouts $id: '{"id":"$id","type":"chain","status":"confirmed","amount":40000}'}
        callback: id=$id&type=chain&status=confirmed
        hears: payout.paid 0

mercadopago:
  callback: '{"type":"payment","action":"payment.updated","data":{"id":"$id"}}'
  object: '{"id":"$id","status":"approved","external_reference":"$id","transaction_amount":20,"currency_id":"BRL","live_mode":true}'
  ignored: ['{"type":"topic_merchant_order_wh"}', '{"topic":"merchant_order"}']
  stories:
    refunds:
      - *paid
      - {has: '{"transaction_amount_refunded":5}', hears: payment.updated 15.00}
      - {has: '{"status":"refunded","transaction_amount_refunded":20}', hears: payment.refunded 0.00}
    mediation:
      - *paid
      - &mediation {has: '{"status":"in_mediation"}', hears: payment.disputed 0.00}
      - *restored
      - *mediation
    chargeback:
      - *paid
      - has: '{"status":"charged_back","status_detail":"in_process"}'
        mock: {disputes $id: '{"id":"$id","payment_id":"$id","amount":20}'}
        callback: '{"type":"topic_chargebacks_wh"}'
        hears: payment.disputed 0.00
      - {has: '{"status":"charged_back","status_detail":"reimbursed"}', hears: payment.restored 20.00}
    rejected: [{has: '{"status":"rejected"}', hears: payment.failed 0.00}]
    test: [{has: '{"live_mode":false}', hears: payment.review test_payment 0.00}]

midtrans:
  callback: '{"order_id":"$id","transaction_id":"other","status_code":"200","gross_amount":"9000.00","transaction_status":"settlement"}'
  object: '{"transaction_id":"$id","order_id":"$id","status_code":"200","transaction_status":"settlement","gross_amount":"20.00","currency":"IDR"}'
  stories:
    refunds:
      - *paid
      - {has: '{"transaction_status":"partial_refund","refund_amount":"5.00"}', hears: payment.updated 15.00}
      - {has: '{"transaction_status":"refund","refund_amount":"20.00"}', hears: payment.refunded 0.00}
    chargebacks:
      - *paid
      - {has: '{"transaction_status":"partial_chargeback","refund_amount":"8.00"}', hears: payment.disputed 12.00}
      - {has: '{"transaction_status":"chargeback"}', hears: payment.updated 0.00}
      - *restored
    challenge:
      - {has: '{"transaction_status":"capture","fraud_status":"challenge","status_code":"201"}', hears: payment.confirming 0.00}
      - {has: '{"transaction_status":"capture","fraud_status":"accept"}', hears: payment.paid 20.00}
      - {has: '{"transaction_status":"cancel"}', hears: payment.reversed 0.00}
    expired: [{has: '{"transaction_status":"expire","status_code":"407"}', hears: payment.expired 0.00}]
    order with a slash:
      - has: '{"order_id":"INV/1"}'
        callback: '{"order_id":"INV/1","transaction_id":"$id","status_code":"200","gross_amount":"20.00"}'
        hears: payment.paid 20.00

strike:
  callback: '{"eventType":"invoice.updated","data":{"entityId":"$id"}}'
  object: '{"invoiceId":"$id","correlationId":"$id","state":"PAID","amount":{"amount":"20.00","currency":"USD"}}'
  ignored: ['{"eventType":"payment-method.bank.updated","data":{"entityId":"1"}}', '{"eventType":"payout-originator.created"}']
  stories:
    invoice:
      - {has: '{"state":"UNPAID"}', hears: payment.pending 0.00}
      - {has: '{"state":"PENDING"}', hears: payment.confirming 0.00}
      - *paid
    receive:
      - mock:
          receives q1: '[{"receiveId":"$id","receiveRequestId":"q1","state":"COMPLETED","amountReceived":{"amount":"0.0004","currency":"BTC"}}]'
        callback: '{"eventType":"receive-request.receive-completed","data":{"entityId":"q1","receiveId":"$id"}}'
        hears: payment.paid 0.0004
        with: '"order_id":"q1"'
    payout:
      - mock: {payouts $id: '{"id":"$id","state":"COMPLETED","amount":{"amount":"20.00","currency":"USD"}}'}
        callback: '{"eventType":"payout.updated","data":{"entityId":"$id"}}'
        hears: payout.paid 0.00
    outgoing:
      - mock: {outgoing $id: '{"paymentId":"$id","state":"FAILED","amount":{"amount":"20.00","currency":"USD"}}'}
        callback: '{"eventType":"payment.updated","data":{"entityId":"$id"}}'
        hears: payout.failed 0.00

paypal:
  callback: '{"event_type":"PAYMENT.CAPTURE.COMPLETED","resource":{"id":"$id","status":"COMPLETED","amount":{"value":"9000.00"}}}'
  object: >-
    {"id":"$id","status":"COMPLETED","custom_id":"$id","amount":{"value":"20.00","currency_code":"USD"},
    "links":[{"rel":"up","href":"https://paypal.example/v2/checkout/orders/1"}]}
  ignored: ['{"event_type":"CHECKOUT.ORDER.APPROVED","resource":{"id":"1"}}']
  stories:
    refunds:
      - *paid
      - has: '{"status":"PARTIALLY_REFUNDED"}'
        mock:
          refunds $id-1: &refund >-
            {"id":"$id-1","status":"COMPLETED","amount":{"value":"5.00","currency_code":"USD"},"update_time":"2026-01-01T00:00:00Z",
            "links":[{"rel":"up","href":"https://paypal.example/v2/payments/captures/$id"}]}
        callback: &refunded >-
          {"event_type":"PAYMENT.CAPTURE.REFUNDED","resource":{"id":"$id-1","status":"COMPLETED",
          "links":[{"rel":"up","href":"https://paypal.example/v2/payments/captures/$id"}]}}
        hears: payment.updated 15.00
        raw: refund.COMPLETED
      - callback: *refunded
      # This one differs from the first only in its id.
      - mock:
          refunds $id-2: >-
            {"id":"$id-2","status":"COMPLETED","amount":{"value":"5.00","currency_code":"USD"},"update_time":"2026-01-01T00:00:00Z",
            "links":[{"rel":"up","href":"https://paypal.example/v2/payments/captures/$id"}]}
        callback: '{"event_type":"PAYMENT.CAPTURE.REFUNDED","resource":{"id":"$id-2"}}'
        hears: payment.updated 10.00
      - mock:
          refunds $id-1: >-
            {"id":"$id-1","status":"FAILED","amount":{"value":"5.00","currency_code":"USD"},"update_time":"2026-01-02T00:00:00Z",
            "links":[{"rel":"up","href":"https://paypal.example/v2/payments/captures/$id"}]}
        callback: '{"event_type":"PAYMENT.REFUND.FAILED","resource":{"id":"$id-1"}}'
        hears: payment.updated 15.00
    refund that cannot be read:
      - *paid
      - {has: '{"status":"REFUNDED"}', callback: *refunded, hears: payment.refunded 0.00}
    made up refund:
      - *paid
      - callback: *refunded
    lost refund:
      - *paid
      - mock:
          refunds $id-1: >-
            {"id":"$id-1","status":"COMPLETED","amount":{"value":"5.00","currency_code":"USD"},
            "seller_payable_breakdown":{"total_refunded_amount":{"value":"20.00","currency_code":"USD"}},
            "links":[{"rel":"up","href":"https://paypal.example/v2/payments/captures/$id"}]}
        callback: *refunded
        hears: payment.refunded 0.00
    dispute won:
      - *paid
      - &dispute
        mock:
          disputes $id-d: >-
            {"dispute_id":"$id-d","status":"UNDER_REVIEW","update_time":"2026-01-01T00:00:00Z",
            "dispute_amount":{"value":"8.00","currency_code":"USD"},"disputed_transactions":[{"seller_transaction_id":"$id"}]}
        callback: &disputed '{"event_type":"CUSTOMER.DISPUTE.UPDATED","resource":{"dispute_id":"$id-d"}}'
        hears: payment.disputed 12.00
        raw: dispute.UNDER_REVIEW
      - mock:
          disputes $id-d: >-
            {"dispute_id":"$id-d","status":"RESOLVED","update_time":"2026-01-02T00:00:00Z",
            "dispute_outcome":{"outcome_code":"RESOLVED_SELLER_FAVOUR"},
            "dispute_amount":{"value":"8.00","currency_code":"USD"},"disputed_transactions":[{"seller_transaction_id":"$id"}]}
        callback: *disputed
        hears: payment.restored 20.00
    dispute lost in part:
      - *paid
      - *dispute
      - mock:
          disputes $id-d: >-
            {"dispute_id":"$id-d","status":"RESOLVED","update_time":"2026-01-02T00:00:00Z",
            "dispute_outcome":{"outcome_code":"RESOLVED_BUYER_FAVOUR","amount_refunded":{"value":"5.00","currency_code":"USD"}},
            "dispute_amount":{"value":"8.00","currency_code":"USD"},
            "disputed_transactions":[{"seller_transaction_id":"$id","gross_amount":{"value":"20.00","currency_code":"USD"}}]}
        callback: *disputed
        hears: payment.restored 15.00
      # This is the same money.
      - {mock: {refunds $id-1: *refund}, callback: *refunded, raw: refund.COMPLETED}
    dispute lost:
      - *paid
      - *dispute
      - mock:
          disputes $id-d: >-
            {"dispute_id":"$id-d","status":"RESOLVED","update_time":"2026-01-02T00:00:00Z",
            "dispute_outcome":{"outcome_code":"RESOLVED_BUYER_FAVOUR","amount_refunded":{"value":"20.00","currency_code":"USD"}},
            "dispute_amount":{"value":"20.00","currency_code":"USD"},
            "disputed_transactions":[{"seller_transaction_id":"$id","gross_amount":{"value":"20.00","currency_code":"USD"}}]}
        callback: *disputed
        hears: payment.updated 0.00
    pending: [{has: '{"status":"PENDING"}', hears: payment.confirming 0.00}]
    payout:
      - mock: {payouts $id: '{"payout_item_id":"$id","transaction_status":"SUCCESS","payout_item":{"amount":{"value":"20.00","currency":"USD"}}}'}
        callback: '{"event_type":"PAYMENT.PAYOUTS-ITEM.SUCCEEDED","resource":{"payout_item_id":"$id"}}'
        hears: payout.paid 0.00

# The callbacks of the remaining providers are events, and the API confirms them.

xendit:
  callback: '{"id":"$id","external_id":"other","status":"PAID","amount":9000,"paid_amount":9000,"currency":"IDR"}'
  object: '{"id":"$id","external_id":"$id","status":"SETTLED","amount":20,"paid_amount":20,"currency":"IDR"}'
  stories:
    paid: [*paid]
    unpaid: [{has: '{"status":"PENDING","paid_amount":null}', hears: payment.review not_confirmed 0.00}]
    made up: &made-up [{hears: payment.review not_confirmed 0.00}]

flutterwave:
  callback: '{"event":"charge.completed","data":{"id":"$id","tx_ref":"other","status":"successful","amount":9000,"currency":"NGN"}}'
  object: '{"id":"$id","tx_ref":"$id","status":"successful","amount":20,"currency":"NGN"}'
  stories:
    paid: [*paid]
    failed: [{has: '{"status":"failed"}', hears: payment.review not_confirmed 0.00}]
    made up: *made-up

tbank:
  callback: '{"TerminalKey":"17","PaymentId":"$id","OrderId":"other","Status":"CONFIRMED","Amount":"900000"}'
  object: '{"Success":true,"ErrorCode":"0","TerminalKey":"17","PaymentId":"$id","OrderId":"$id","Status":"CONFIRMED","Amount":2000}'
  stories:
    refunds:
      - *paid
      - has: '{"Status":"PARTIAL_REFUNDED","Amount":1500}'
        callback: '{"TerminalKey":"17","PaymentId":"$id","OrderId":"$id","Status":"PARTIAL_REFUNDED","Amount":"1500"}'
        hears: payment.updated 15.00
    test: [{has: '{"TerminalKey":"17DEMO"}', hears: payment.review test_payment 0.00}]
    made up: *made-up

monobank:
  callback: '{"invoiceId":"$id","status":"success","amount":2000,"ccy":980,"reference":"$id","modifiedDate":"2026-01-01T00:00:00Z"}'
  object: '{"invoiceId":"$id","status":"success","amount":2000,"finalAmount":2000,"ccy":980,"reference":"$id"}'
  stories:
    paid: [*paid]
    of another merchant: *made-up
