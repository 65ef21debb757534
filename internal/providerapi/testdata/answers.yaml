# What each provider's callbacks and API add up to, on a source that confirms its payments.
#
# paid is a genuine callback about the payment that providermock.Paid describes. Each case starts from those two.
#   answer     changes members of that description; null removes one
#   mock       holds further objects, by collection and id
#   callbacks  replaces the callback; [] is none
#   ask        is the kind and the id of what is looked up; the default is the payment, or what a callback hints at
#   shows      is the kind and the id of the result, if that is not what is looked up
#   want       is the result: the outcome, the review, the credit, and the other facts of a payment that has passed

nowpayments:
  id: "42"
  paid: &nowpayments '{"payment_id":42,"payment_status":"finished","order_id":"1042","price_amount":20,"price_currency":"usd","pay_amount":20.04,"actually_paid":20.04,"pay_currency":"usdttrc20"}'
  want: paid, credit 20 USD, order 1042, due 20.04 USDT, received 20.04 USDT, tron, hash1
  cases:
    forged price and order:
      callbacks: ['{"payment_id":42,"payment_status":"finished","order_id":"7","price_amount":900,"price_currency":"usd","pay_amount":900,"actually_paid":900,"pay_currency":"usdttrc20"}']
      want: paid, credit 20 USD, order 1042, due 20.04 USDT, received 20.04 USDT, tron, hash1
    forged status:
      answer: '{"payment_status":"waiting","actually_paid":0,"payin_hash":null}'
      want: paid, not_confirmed, credit 0
    finished by hand:
      answer: '{"actually_paid":5}'
      want: paid, short, credit 0

btcpay:
  id: inv_7
  paid: &settled '{"type":"InvoiceSettled","storeId":"acct_mock","invoiceId":"inv_7","metadata":{"orderId":"1042"}}'
  want: paid, credit 20 USD, order 1042, received 20 USD
  cases:
    one method:
      callbacks:
        - '{"type":"InvoicePaymentSettled","storeId":"acct_mock","invoiceId":"inv_7","paymentMethodId":"BTC-CHAIN","payment":{"id":"hash1-0","value":"0.0003"}}'
        - *settled
      mock:
        methods inv_7: >-
          [{"paymentMethodId":"BTC-CHAIN","currency":"BTC","amount":"0.0003","due":"0","paymentMethodPaid":"0.0003","totalPaid":"0.0003","payments":[{"id":"hash1-0","status":"Settled"},{"id":"replaced-0","status":"Invalid"}]},
          {"paymentMethodId":"LTC-CHAIN","currency":"LTC","amount":"0.2","due":"0","paymentMethodPaid":"0","totalPaid":"0.2","payments":[]}]
      want: paid, credit 20 USD, order 1042, due 0.0003 BTC, received 0.0003 BTC, bitcoin, hash1
    on chain and over Lightning:
      mock:
        methods inv_7: >-
          [{"currency":"BTC","amount":"0.0003","paymentMethodPaid":"0.0001","totalPaid":"0.0003"},
          {"currency":"BTC","amount":"0.0003","paymentMethodPaid":"0.0002","totalPaid":"0.0003"}]
      want: paid, credit 20 USD, order 1042, due 0.0003 BTC, received 0.0003 BTC
    two coins:
      mock: &two-coins
        methods inv_7: >-
          [{"currency":"BTC","amount":"0.0003","paymentMethodPaid":"0.00015","totalPaid":"0.0003"},
          {"currency":"LTC","amount":"0.2","paymentMethodPaid":"0.1","totalPaid":"0.2"}]
      want: paid, credit 20 USD, order 1042, received 20 USD
    two coins on an old server:
      answer: '{"paidAmount":null}'
      mock: *two-coins
      want: paid, credit 20 USD, order 1042, due 0.2 LTC, received 0.2 LTC
    short within the store's tolerance:
      answer: '{"paidAmount":"19.33"}'
      mock: {methods inv_7: '[{"currency":"BTC","amount":"0.0003","paymentMethodPaid":"0.00029","totalPaid":"0.00029"}]'}
      want: paid, short, credit 0
    short, and only paidAmount is known:
      answer: '{"paidAmount":"19.33"}'
      want: paid, short, credit 0
    marked with nothing:
      answer: '{"paidAmount":"0","additionalStatus":"Marked"}'
      mock: {methods inv_7: '[{"currency":"BTC","amount":"0.0003","paymentMethodPaid":"0","totalPaid":"0"}]'}
      want: paid, short, credit 0
    marked on an old server:
      answer: '{"paidAmount":null,"additionalStatus":"Marked"}'
      want: paid, short, credit 0
    expired after a part:
      callbacks: []
      answer: '{"status":"Expired","additionalStatus":"PaidPartial","paidAmount":"5"}'
      want: underpaid, credit 0
    in another store:
      callbacks: ['{"type":"InvoiceSettled","storeId":"other","invoiceId":"inv_7"}']
      want: paid, not_confirmed, credit 0

cryptomus: &cryptomus
  id: u-1
  paid: '{"type":"payment","uuid":"u-1","order_id":"1042","status":"paid","amount":"20.00","currency":"USD","payer_amount":"20.04","payment_amount":"20.04","payer_currency":"USDT","network":"tron","txid":"hash1"}'
  want: paid, credit 20 USD, order 1042, due 20.04 USDT, received 20.04 USDT, tron, hash1
  cases:
    test callback for a real invoice:
      answer: '{"payment_status":"check","payment_amount":null}'
      want: paid, not_confirmed, credit 0
    deposit to a static wallet:
      callbacks: &deposit ['{"type":"wallet","uuid":"u-1","order_id":"1042","status":"paid","amount":"20.04","currency":"USDT","payment_amount":"20.04","payer_currency":"USDT","txid":"hash1"}']
      answer: '{"amount":"20.04","currency":"USDT"}'
      want: paid, credit 20.04 USDT, order 1042, due 20.04 USDT, received 20.04 USDT, tron, hash1
    forged deposit:
      callbacks: *deposit
      answer: '{"type":"wallet","payment_amount":"1"}'
      want: paid, credit 1 USDT, order 1042, received 1 USDT, tron, hash1
    refunded:
      answer: '{"payment_status":"refund_paid"}'
      want: refunded, credit 0
heleket: *cryptomus

bitpay:
  id: inv_7
  paid: '{"event":{"name":"invoice_completed"},"data":{"id":"inv_7","orderId":"1042","status":"complete","price":20,"currency":"USD","transactionCurrency":"BTC","paymentTotals":{"BTC":28400},"amountPaid":28400}}'
  want: paid, credit 20 USD, order 1042, due 0.000284 BTC, received 0.000284 BTC, hash1
  cases:
    not yet confirmed: {answer: '{"status":"paid"}', want: "paid, not_confirmed, credit 0"}
    on the test host: {answer: '{"url":"https://test.bitpay.com/invoice?id=inv_7"}', want: "paid, test_payment, credit 0"}
    a refund stands:
      callbacks: ['{"event":{"name":"refund_success"},"data":{"id":"r1","invoice":"inv_7","status":"success","type":"partial","amount":5,"currency":"USD"}}']
      want: paid, credit 15 USD, order 1042, due 0.000284 BTC, received 0.000284 BTC, refunded 5 USD, hash1

oxapay:
  id: "42"
  paid: '{"track_id":"42","type":"invoice","status":"Paid","order_id":"1042","amount":20,"currency":"USD","txs":[{"status":"confirmed","tx_hash":"hash1","sent_amount":20.04,"received_amount":19.9,"currency":"USDT","network":"Tron Network"}]}'
  want: paid, credit 20 USD, order 1042, received 20.04 USDT, tron, hash1
  cases:
    sandbox:
      answer: '{"txs":[{"tx_hash":"sandbox","amount":20,"currency":"USDT"}]}'
      want: paid, test_payment, credit 0
    expired: {callbacks: [], answer: '{"status":"expired","txs":[]}', want: "expired, credit 0"}
    second deposit to a static address:
      callbacks: &static ['{"track_id":"42","type":"static_address","status":"Paid","txs":[{"status":"confirmed","tx_hash":"hash2","sent_amount":700,"currency":"USDT"}]}']
      ask: payment 42:hash2
      answer: '{"type":"static_address","txs":[{"status":"confirmed","tx_hash":"hash1","amount":5,"currency":"USDT"},{"status":"confirmed","tx_hash":"hash2","amount":7,"currency":"USDT"}]}'
      want: paid, credit 7 USDT, order 1042, received 7 USDT, hash2
    deposit that the address does not list:
      callbacks: *static
      ask: payment 42:hash2
      answer: '{"type":"static_address"}'
      want: paid, not_confirmed, credit 0

cryptopay:
  id: "42"
  paid: '{"update_type":"invoice_paid","payload":{"invoice_id":42,"status":"paid","payload":"1042","currency_type":"fiat","fiat":"USD","amount":"20","paid_asset":"USDT","paid_amount":"20.04"}}'
  want: paid, credit 20 USD, order 1042, received 20.04 USDT
  cases:
    still active: {answer: '{"status":"active","paid_amount":null}', want: "paid, not_confirmed, credit 0"}

coinpayments-ipn:
  id: CP1
  paid: ipn_type=api&txn_id=CP1&status=100&amount1=20&currency1=USD&amount2=20.04&currency2=USDT.TRC20&received_amount=20.04&invoice=1042
  want: paid, credit 20 USD, order 1042, due 20.04 USDT, received 20.04 USDT, tron
  cases:
    forged price:
      callbacks: ["ipn_type=api&txn_id=CP1&status=100&amount1=900&currency1=USD&amount2=20.04&currency2=USDT.TRC20&invoice=7"]
      want: paid, credit 20 USD, order 1042, due 20.04 USDT, received 20.04 USDT, tron
    button with shipping:
      answer: '{"status":101,"checkout":{"currency":"USD","amount":1500000000,"amountf":15,"total":2000000000,"custom":"1042"}}'
      want: paid, credit 20 USD, order 1042, due 20.04 USDT, received 20.04 USDT, tron
    test coin: {answer: '{"coin":"LTCT"}', want: "paid, test_payment, credit 0"}
    timed out after a part: {callbacks: [], answer: '{"status":-1,"receivedf":"5"}', want: "underpaid, credit 0"}
    withdrawal:
      callbacks: []
      ask: payout CW1
      mock: {payouts CW1: '{"status":2,"coin":"BTC","amountf":"0.5","send_txid":"hash9"}'}
      want: paid, credit 0.5 BTC, hash9

binance-pay:
  id: "42"
  paid: '{"bizType":"PAY","bizIdStr":"42","bizStatus":"PAY_SUCCESS","data":"{\"merchantTradeNo\":\"1042\",\"totalFee\":20,\"currency\":\"USDT\"}"}'
  want: paid, credit 20 USDT, order 1042, received 20 USDT
  cases:
    paid in another coin:
      answer: '{"paymentInfo":{"paymentInstructions":[{"currency":"BNB","amount":"0.03"}]}}'
      want: paid, credit 20 USDT, order 1042, received 0.03 BNB
    refunded in part:
      callbacks: ['{"bizType":"PAY_REFUND","bizIdStr":"42","bizStatus":"REFUND_SUCCESS","data":"{\"currency\":\"USDT\",\"refundInfo\":{\"orderAmount\":\"20\",\"refundedAmount\":\"5\"}}"}']
      answer: '{"status":"REFUNDED"}'
      want: paid, credit 15 USDT, order 1042, received 20 USDT, refunded 5 USDT
    refunded in full: {answer: '{"status":"FULL_REFUNDED"}', want: "refunded, credit 0"}

stripe:
  id: pi_1
  paid: &succeeded '{"type":"payment_intent.succeeded","created":1767225600,"livemode":true,"data":{"object":{"id":"pi_1","status":"succeeded","amount":2000,"amount_received":2000,"currency":"usd","metadata":{"order_id":"1042"}}}}'
  want: &stripe paid, credit 20 USD, order 1042, received 20 USD, refunded 0 USD
  cases:
    test mode: {answer: '{"livemode":false}', want: "paid, test_payment, credit 0"}
    refund without a callback:
      answer: '{"latest_charge":{"amount_refunded":500}}'
      want: paid, credit 15 USD, order 1042, received 20 USD, refunded 5 USD
    full refund: {answer: '{"latest_charge":{"amount_refunded":2000,"refunded":true}}', want: "refunded, credit 0"}
    forged refund:
      callbacks: &refund [*succeeded, '{"type":"refund.created","created":1767225700,"data":{"object":{"id":"re_1","payment_intent":"pi_1","status":"succeeded","amount":500,"currency":"usd"}}}']
      want: *stripe
    a charge that is not expanded denies no refund:
      callbacks: *refund
      answer: '{"latest_charge":"ch_1"}'
      want: paid, credit 15 USD, order 1042, received 20 USD, refunded 5 USD
    the intent denies no dispute:
      callbacks: &dispute [*succeeded, '{"type":"charge.dispute.created","created":1767225700,"data":{"object":{"id":"du_1","payment_intent":"pi_1","status":"needs_response","amount":2000,"currency":"usd"}}}']
      want: disputed, credit 0
    dispute without a callback:
      answer: &disputed '{"latest_charge":{"amount_refunded":0,"disputed":true}}'
      mock: {disputes pi_1: '[{"payment_intent":"pi_1","status":"won","amount":300},{"payment_intent":"pi_1","status":"lost","amount":500}]'}
      want: disputed, credit 15 USD
    dispute won without a callback:
      callbacks: *dispute
      answer: *disputed
      mock: {disputes pi_1: '[{"payment_intent":"pi_1","status":"won","amount":2000}]'}
      want: *stripe
    dispute that the key cannot read:
      answer: *disputed
      mock: {disputes pi_1: forbidden}
      want: paid, not_confirmed, credit 0
    order id of the Checkout session:
      callbacks: ['{"type":"checkout.session.completed","data":{"object":{"payment_intent":"pi_1","payment_status":"paid","client_reference_id":"forged"}}}']
      answer: &no-order '{"metadata":{}}'
      mock: {sessions pi_1: '[{"payment_intent":"pi_1","client_reference_id":"1042"}]'}
      want: *stripe
    session of another intent:
      callbacks: []
      answer: *no-order
      mock: {sessions pi_1: '[{"payment_intent":"pi_2","client_reference_id":"7"}]'}
      want: paid, credit 20 USD, received 20 USD, refunded 0 USD
    charge without an intent:
      callbacks: &charge ['{"type":"charge.succeeded","data":{"object":{"id":"ch_1","status":"succeeded","captured":true,"amount":2000,"amount_captured":2000,"currency":"usd"}}}']
      ask: payment ch_1
      mock: {charges ch_1: '{"id":"ch_1","payment_intent":null,"status":"succeeded","captured":true,"amount":2000,"amount_captured":2000,"amount_refunded":0,"currency":"usd","metadata":{"order_id":"1042"}}'}
      want: *stripe
    a charge with an intent cannot be credited again:
      callbacks: *charge
      ask: payment ch_1
      mock: &of-intent {charges ch_1: '{"id":"ch_1","payment_intent":"pi_1","status":"succeeded","captured":true,"amount":2000,"currency":"usd"}'}
      want: no payment
    thin event of an intent:
      callbacks: ['{"object":"v2.core.event","type":"v1.payment_intent.succeeded","related_object":{"id":"pi_1","type":"payment_intent"}}']
      want: *stripe
    thin event of a charge:
      callbacks: ['{"object":"v2.core.event","related_object":{"id":"ch_1"}}']
      mock: *of-intent
      want: *stripe
    thin event of a session:
      callbacks: ['{"object":"v2.core.event","related_object":{"id":"cs_1"}}']
      answer: *no-order
      mock: {sessions cs_1: '{"id":"cs_1","payment_intent":"pi_1","payment_status":"paid","amount_total":2000,"currency":"usd","client_reference_id":"1042"}'}
      want: *stripe
    thin event of a refund:
      callbacks: ['{"object":"v2.core.event","related_object":{"id":"re_1"}}']
      mock: {refunds re_1: '{"id":"re_1","payment_intent":"pi_1","charge":"ch_1","status":"succeeded","amount":500}'}
      answer: '{"latest_charge":{"amount_refunded":500}}'
      want: paid, credit 15 USD, order 1042, received 20 USD, refunded 5 USD
    thin event of a dispute:
      callbacks: ['{"object":"v2.core.event","related_object":{"id":"du_1"}}']
      answer: *disputed
      mock:
        disputes du_1: '{"id":"du_1","payment_intent":"pi_1","status":"lost"}'
        disputes pi_1: '[{"payment_intent":"pi_1","status":"lost","amount":2000}]'
      want: disputed, credit 0
    connected account:
      callbacks: ['{"type":"payment_intent.succeeded","account":"acct_mock","data":{"object":{"id":"pi_1","status":"succeeded"}}}']
      mock: &connected {connected pi_1: '{"id":"pi_1","status":"succeeded","amount":700,"amount_received":700,"currency":"jpy"}'}
      want: paid, credit 700 JPY, received 700 JPY
    thin event of a connected account:
      callbacks: ['{"object":"v2.core.event","context":"acct_mock","related_object":{"id":"ch_1"}}']
      mock: {<<: *connected, charges ch_1: '{"id":"ch_1","payment_intent":"pi_1"}'}
      want: paid, credit 700 JPY, received 700 JPY
    made-up account:
      callbacks: ['{"type":"payment_intent.succeeded","account":"acct_x","data":{"object":{"id":"pi_1","status":"succeeded"}}}']
      want: paid, not_confirmed, credit 0
    payout:
      callbacks: []
      ask: payout po_1
      mock: {payouts po_1: '{"id":"po_1","status":"paid","amount":900,"currency":"eur"}'}
      want: paid, credit 9 EUR

paddle:
  id: txn_1
  paid: '{"event_type":"transaction.completed","data":{"id":"txn_1","status":"completed","custom_data":{"order_id":"1042"},"currency_code":"USD","details":{"totals":{"grand_total":"2000"}},"payments":[{"amount":"2000","status":"captured"}]}}'
  want: &paddle paid, credit 20 USD, order 1042, received 20 USD, refunded 0 USD
  cases:
    refund:
      answer: '{"adjustments_totals":{"breakdown":{"refund":"500","chargeback":"0"}}}'
      want: paid, credit 15 USD, order 1042, received 20 USD, refunded 5 USD
    chargeback:
      answer: &chargeback '{"adjustments_totals":{"breakdown":{"refund":"0","chargeback":"500"}}}'
      want: disputed, credit 15 USD
    chargeback reversed:
      answer: *chargeback
      mock: {adjustments txn_1: '[{"transaction_id":"txn_1","action":"chargeback","status":"reversed"},{"transaction_id":"txn_1","action":"chargeback_reverse","status":"approved"}]'}
      want: *paddle
    second chargeback:
      answer: *chargeback
      mock: {adjustments txn_1: '[{"action":"chargeback","status":"reversed","totals":{"total":"200"}},{"action":"chargeback","status":"approved","totals":{"total":"300"}}]'}
      want: disputed, credit 17 USD

razorpay:
  id: pay_1
  paid: '{"event":"payment.captured","payload":{"payment":{"entity":{"id":"pay_1","status":"captured","captured":true,"amount":2000,"amount_refunded":0,"currency":"USD","notes":{"order_id":"1042"}}}}}'
  want: &razorpay paid, credit 20 USD, order 1042, received 20 USD, refunded 0 USD
  cases:
    order id in the order's receipt:
      callbacks: []
      answer: '{"notes":[]}'
      mock: {orders order_1: '{"id":"order_1","receipt":"1042"}'}
      want: *razorpay
    order id that would leave the path:
      callbacks: []
      answer: '{"notes":[],"order_id":".."}'
      want: paid, credit 20 USD, received 20 USD, refunded 0 USD
    only authorised: {answer: '{"status":"authorized","captured":false}', want: "paid, not_confirmed, credit 0"}
    payout:
      callbacks: []
      ask: payout pout_1
      mock: {payouts pout_1: '{"id":"pout_1","status":"processed","amount":900,"currency":"INR","reference_id":"w7"}'}
      want: paid, credit 9 INR, order w7

paystack:
  id: ref.1=
  paid: '{"event":"charge.success","data":{"reference":"ref.1=","status":"success","amount":2000,"currency":"USD","metadata":{"order_id":"1042"}}}'
  want: paid, credit 20 USD, order 1042, received 20 USD
  cases:
    abandoned: {answer: '{"status":"abandoned"}', want: "paid, not_confirmed, credit 0"}
    reversed: {answer: '{"status":"reversed"}', want: "reversed, credit 0"}
    reversed in part:
      answer: '{"status":"reversed"}'
      mock: {refunds 4099260516: '[{"transaction":4099260516,"status":"processed","amount":500},{"transaction":4099260516,"status":"failed","amount":100}]'}
      want: paid, credit 15 USD, order 1042, received 20 USD, refunded 5 USD
    transfer:
      callbacks: []
      ask: payout TRF_1
      mock: {payouts TRF_1: '{"transfer_code":"TRF_1","reference":"w7","status":"success","amount":900,"currency":"NGN"}'}
      want: paid, credit 9 NGN, order w7

square:
  id: pay_1
  paid: '{"type":"payment.updated","data":{"object":{"payment":{"id":"pay_1","status":"COMPLETED","reference_id":"1042","amount_money":{"amount":2000,"currency":"USD"},"total_money":{"amount":2000,"currency":"USD"}}}}}'
  want: paid, credit 20 USD, order 1042, received 20 USD
  cases:
    refunded: {answer: '{"refunded_money":{"amount":2000,"currency":"USD"}}', want: "refunded, credit 0"}
    payout:
      callbacks: []
      ask: payout po_1
      mock: {payouts po_1: '{"id":"po_1","status":"PAID","amount_money":{"amount":900,"currency_code":"EUR"}}'}
      want: paid, credit 9 EUR

checkout-com:
  id: pay_1
  paid: '{"type":"payment_captured","data":{"id":"pay_1","reference":"1042","amount":2000,"currency":"USD","balances":{"total_authorized":2000,"total_captured":2000,"total_refunded":0}}}'
  want: paid, credit 20 USD, order 1042, received 20 USD, refunded 0 USD
  cases:
    captured in part:
      answer: '{"status":"Partially Captured","balances":{"total_authorized":2000,"total_captured":500}}'
      want: paid, short, credit 0
    captured in part, without balances:
      answer: '{"status":"Partially Captured","balances":null}'
      want: paid, not_confirmed, credit 0
    refunded in part:
      answer: '{"status":"Partially Refunded","balances":{"total_authorized":2000,"total_captured":2000,"total_refunded":500}}'
      want: paid, credit 15 USD, order 1042, received 20 USD, refunded 5 USD

mollie:
  id: tr_1
  paid: '{"resource":"event","type":"payment.paid","entityId":"tr_1","_embedded":{"entity":{"status":"paid","amount":{"value":"20.00","currency":"USD"},"metadata":{"order_id":"1042"}}}}'
  want: &mollie paid, credit 20 USD, order 1042, received 20 USD, refunded 0 USD
  cases:
    simple payload: {callbacks: ['{"resource":"event","type":"payment.paid","entityId":"tr_1"}'], want: *mollie}
    test mode: {answer: '{"mode":"test"}', want: "paid, test_payment, credit 0"}
    chargeback: {answer: &charged-back '{"amountChargedBack":{"value":"5.00","currency":"USD"}}', want: "disputed, credit 15 USD"}
    chargeback reversed:
      answer: *charged-back
      mock: {chargebacks tr_1: '[{"paymentId":"tr_1","amount":{"value":"5.00"},"reversedAt":"2026-01-02T00:00:00+00:00"}]'}
      want: *mollie
    one of two chargebacks reversed:
      answer: *charged-back
      mock: {chargebacks tr_1: '[{"amount":{"value":"2.00"},"reversedAt":"2026-01-02T00:00:00+00:00"},{"amount":{"value":"3.00"},"reversedAt":null}]'}
      want: disputed, credit 17 USD

revolut:
  id: o-1
  paid: &completed '{"event":"ORDER_COMPLETED","order_id":"o-1","merchant_order_ext_ref":"1042"}'
  want: &revolut paid, credit 20 USD, order 1042, received 20 USD, refunded 0 USD
  cases:
    answer without a type: {answer: '{"type":null,"outstanding_amount":null}', want: *revolut}
    a part is outstanding: {answer: '{"outstanding_amount":500}', want: "paid, short, credit 0"}
    expired: {callbacks: ['{"event":"ORDER_FAILED","order_id":"o-1"}'], answer: '{"state":"failed"}', want: "expired, credit 0"}
    a refund order is no payment:
      callbacks: &refund-order ['{"event":"ORDER_COMPLETED","order_id":"o-2"}']
      ask: payment o-2
      mock: &refund-of-order {payments o-2: '{"id":"o-2","type":"refund","state":"completed","amount":500,"currency":"USD","related_order_id":"o-1"}'}
      want: no payment
    a refund order leads to its payment:
      callbacks: *refund-order
      ask: payment o-2
      shows: payment o-1
      answer: '{"refunded_amount":500}'
      mock: *refund-of-order
      want: paid, credit 15 USD, order 1042, received 20 USD, refunded 5 USD
    dispute:
      callbacks: [*completed, &hint '{"event":"DISPUTE_ACTION_REQUIRED","dispute_id":"d-1"}']
      mock: {disputes d-1: '{"id":"d-1","state":"needs_response","amount":500,"currency":"USD","payment":{"order_id":"o-1"}}'}
      want: disputed, credit 15 USD
    dispute won:
      callbacks: [*completed, *hint]
      mock: {disputes d-1: '{"id":"d-1","state":"won","amount":500,"currency":"USD","payment":{"order_id":"o-1"}}'}
      want: *revolut
    payout:
      callbacks: []
      ask: payout p-1
      mock: {payouts p-1: '{"id":"p-1","state":"completed","destination_type":"current_pocket","amount":900,"currency":"GBP"}'}
      want: paid, credit 9 GBP

gocardless:
  id: PM1
  paid: '{"events":[{"id":"EV1","resource_type":"payments","action":"confirmed","links":{"payment":"PM1"},"resource_metadata":{"order_id":"1042"}}]}'
  want: paid, credit 20 USD, order 1042, received 20 USD, refunded 0 USD
  cases:
    charged back: {answer: '{"status":"charged_back"}', want: "disputed, credit 0"}
    failure that may be retried:
      callbacks: []
      answer: '{"status":"failed","retry_if_possible":true}'
      want: pending, credit 0
    refund event:
      callbacks: ['{"events":[{"id":"EV2","resource_type":"refunds","action":"paid","links":{"refund":"RF1"}}]}']
      answer: '{"amount_refunded":500}'
      mock: {refunds RF1: '{"id":"RF1","amount":500,"currency":"USD","status":"paid","links":{"payment":"PM1"}}'}
      want: paid, credit 15 USD, order 1042, received 20 USD, refunded 5 USD
    payout:
      callbacks: []
      ask: payout PO1
      mock: {payouts PO1: '{"id":"PO1","status":"paid","amount":900,"currency":"GBP"}'}
      want: paid, credit 9 GBP
