# Each preset has bodies, in which $1, $2, … are filled in, and stories that are made of them. A story lists its callbacks
# in the order in which the provider makes them. Each is the name of a body and its values. The story's `ends` is the
# outcome, the credit, and the reason for a review. A credit of "unknown" means that the provider names no amount.

generic:
  bodies:
    event: '{"payment_id":"p","order_id":"o","occurred_at":179000000$1,"status":"$2","amount":"20","currency":"USD","received":"$3","refunded":"$4","disputed":"5"}'
  stories:
    paid: {ends: paid 20.00 USD, of: [event 1 pending 0 0, event 2 confirming 20 0, event 3 paid 20 0]}
    topped up: {ends: paid 20.00 USD, of: [event 1 underpaid 5 0, event 2 paid 20 0]}
    expired: {ends: expired 0, of: [event 1 pending 0 0, event 2 expired 0 0]}
    refunded in part: {ends: paid 15.00 USD, of: [event 1 paid 20 0, event 2 paid 20 5]}
    refunded: {ends: refunded 0, of: [event 1 paid 20 0, event 2 paid 20 5, event 3 refunded 20 20]}
    disputed: {ends: disputed 15.00 USD, of: [event 1 paid 20 0, event 2 disputed 20 0]}
    dispute won: {ends: paid 20.00 USD, of: [event 1 paid 20 0, event 2 disputed 20 0, event 3 dispute_won 20 0]}
    failed after success: {ends: reversed 0, of: [event 1 paid 20 0, event 2 failed 20 0]}

triple-a:
  bodies:
    payment: '{"event":"payment","payment_reference":"p","status_date":"2026-01-01T00:00:0$1Z","payment_tier":"$2","order_amount":20,"order_currency":"USD","crypto_currency":"$4","crypto_amount":0.2,"payment_crypto_amount":$3}'
  stories:
    topped up: {ends: paid 20.00 USD, of: [payment 1 short 0.1 BTC, payment 2 hold 0.2 BTC, payment 3 good 0.2 BTC]}
    underpaid: {ends: underpaid 0, of: [payment 1 none 0 BTC, payment 2 short 0.1 BTC]}
    invalid after good: {ends: reversed 0, of: [payment 1 good 0.2 BTC, payment 2 invalid 0.2 BTC]}
    test coin: {ends: paid 0 test_payment, of: [payment 1 good 0.2 testBTC]}

bvnk:
  bodies:
    change: '{"event":"bvnk:payment:crypto:status-change","data":{"uuid":"u","type":"IN","status":"$1","displayCurrency":{"currency":"EUR","amount":20},"paidCurrency":{"currency":"USDT","amount":22,"actual":$2}}}'
  stories:
    paid: {ends: paid 20.00 EUR, of: [change PENDING 0, change PROCESSING 0, change COMPLETE 22]}
    overpaid: {ends: paid 20.00 EUR, of: [change PROCESSING 0, change OVERPAID 30]}
    underpaid: {ends: underpaid 0, of: [change PROCESSING 0, change UNDERPAID 5]}
    paid too late: {ends: expired 0, of: [change EXPIRED 0, change EXPIRED 22]}

xrocket:
  bodies:
    pay: '{"type":"invoicePay","data":{"id":1,"amount":$1,"currency":"USDT","totalActivations":$2,"status":"$3","payment":{"userId":7,"paymentNum":$4,"paymentAmount":$5,"paid":"2026-01-01T00:00:00Z"}}}'
  stories:
    paid: {ends: paid 20 USDT, of: [pay 20 1 paid 1 20]}
    others can still pay: {ends: paid 20 USDT, of: [pay 20 5 active 1 20, pay 20 5 expired 1 20]}
    three activations at once: {ends: paid 60 USDT, of: [pay 20 5 active 3 60]}
    the payer chooses the amount: {ends: paid 7 USDT, of: [pay 0 1 paid 1 7]}

ramp-network:
  bodies:
    purchase: '{"type":"$1","purchase":{"id":"p","fiatValue":20,"fiatCurrency":"EUR","cryptoAmount":"21000000","asset":{"symbol":"USDC","decimals":$2}}}'
  stories:
    released: {ends: paid 20.00 EUR, of: [purchase CREATED 6, purchase RELEASED 6]}
    returned: {ends: failed 0, of: [purchase CREATED 6, purchase RETURNED 6]}
    no scale: {ends: paid 0 amount_unknown, of: [purchase RELEASED null]}

bridge-xyz:
  bodies:
    transfer: '{"event_category":"transfer","event_created_at":"2026-01-01T00:00:0$1Z","event_object":{"id":"t","state":"$2","amount":"20.0","currency":"usd","receipt":{"initial_amount":"$3","final_amount":"1"}}}'
  stories:
    paid: {ends: paid 20.00 USD, of: [transfer 1 awaiting_funds 20, transfer 2 funds_received 20, transfer 3 payment_processed 20]}
    less came: {ends: paid 0 short, of: [transfer 1 awaiting_funds 20, transfer 2 payment_processed 15]}
    returned by the bank: {ends: reversed 0, of: [transfer 1 payment_processed 20, transfer 2 returned 20]}
    refunded: {ends: refunded 0, of: [transfer 1 funds_received 20, transfer 2 returned 20, transfer 3 refunded 20]}

monobank:
  bodies:
    invoice: '{"invoiceId":"i","modifiedDate":"2026-01-01T00:00:0$1Z","status":"$2","amount":2000,"ccy":980,"finalAmount":$3}'
    refund: '{"invoiceId":"i","modifiedDate":"2026-01-01T00:00:0$1Z","status":"$2","amount":2000,"ccy":980,"finalAmount":$3,"cancelList":[{"status":"failure","amount":100},{"status":"success","amount":$4}]}'
  stories:
    paid at the second attempt: {ends: paid 20.00 UAH, of: [invoice 1 failure 0, invoice 2 processing 0, invoice 3 success 2000]}
    hold settled for less: {ends: paid 0 amount_unknown, of: [invoice 1 hold 2000, invoice 2 success 1500]}
    refunded in part: {ends: paid 15.00 UAH, of: [invoice 1 success 2000, refund 2 reversed 1500 500]}
    refunded in part and still a success: {ends: paid 15.00 UAH, of: [invoice 1 success 2000, refund 2 success 1500 500]}
    refunded in two steps: {ends: refunded 0, of: [invoice 1 success 2000, refund 2 reversed 1500 500, refund 3 reversed 0 2000]}
    refunded in part without a list: {ends: paid 15.00 UAH, of: [invoice 1 success 2000, invoice 2 reversed 1500]}

lemonsqueezy:
  bodies:
    order: '{"data":{"type":"orders","id":"1","attributes":{"updated_at":"2026-01-01T00:00:0$1.000000Z","status":"$2","currency":"USD","total":2000,"refunded_amount":$3,"test_mode":$4}}}'
  stories:
    paid: {ends: paid 20.00 USD, of: [order 1 pending 0 false, order 2 paid 0 false]}
    refunded in part: {ends: paid 15.00 USD, of: [order 1 paid 0 false, order 2 partial_refund 500 false]}
    refunded: {ends: refunded 0, of: [order 1 paid 0 false, order 2 partial_refund 500 false, order 3 refunded 2000 false]}
    fraud: {ends: reversed 0, of: [order 1 paid 0 false, order 2 fraudulent 0 false]}
    test mode: {ends: paid 0 test_payment, of: [order 1 paid 0 true]}

authorize-net:
  bodies: &authorize-net
    event: '{"eventDate":"2026-01-01T00:00:0$1.1234567Z","eventType":"net.authorize.payment.$2","payload":{"id":"1","responseCode":$3,"authAmount":20.00}}'
  stories:
    captured later: {ends: paid unknown, of: [event 1 authorization.created 1, event 2 priorAuthCapture.created 1]}
    declined: {ends: failed 0, of: [event 1 authcapture.created 2]}
    held and approved: {ends: confirming 0, of: [event 1 authcapture.created 4, event 2 fraud.held 4, event 3 fraud.approved 1]}
    voided after capture: {ends: reversed 0, of: [event 1 authcapture.created 1, event 2 void.created 1]}
    void refused: {ends: paid unknown, of: [event 1 authcapture.created 1, event 2 void.created 3]}
authorize-net with a currency:
  fields: 'payment: {price: {amount: payload.authAmount, currency: "fixed:USD"}}'
  bodies: *authorize-net
  stories:
    paid: {ends: paid 20.00 USD, of: [event 1 authcapture.created 1]}

airwallex:
  bodies:
    intent: '{"created_at":"2026-01-01T00:00:0$1+0000","name":"payment_intent.$2","data":{"object":{"id":"i","amount":20,"currency":"USD","captured_amount":$3}}}'
    refund: '{"created_at":"2026-01-01T00:00:0$1+0000","name":"refund.$2","data":{"object":{"id":"r$3","payment_intent_id":"i","amount":$3,"currency":"USD"}}}'
    dispute: '{"created_at":"2026-01-01T00:00:0$1+0000","name":"payment_dispute.$2","data":{"object":{"dispute_id":"d","payment_intent_id":"i","dispute_amount":5,"dispute_currency":"USD"}}}'
  stories:
    paid at the second attempt: {ends: paid 20.00 USD, of: [intent 1 created 0, intent 2 payment_failed 0, intent 3 succeeded 20]}
    captured in part: {ends: paid 0 short, of: [intent 1 requires_capture 0, intent 2 succeeded 15]}
    refunded in part: {ends: paid 15.00 USD, of: [intent 1 succeeded 20, refund 2 accepted 5, refund 3 settled 5]}
    refunded in two steps: {ends: refunded 0, of: [intent 1 succeeded 20, refund 2 settled 5, refund 3 settled 15]}
    refund failed: {ends: paid 20.00 USD, of: [intent 1 succeeded 20, refund 2 accepted 20, refund 3 failed 20]}
    dispute lost: {ends: disputed 15.00 USD, of: [intent 1 succeeded 20, dispute 2 requires_response, dispute 3 lost]}
    dispute won: {ends: paid 20.00 USD, of: [intent 1 succeeded 20, dispute 2 requires_response, dispute 3 won]}

cashfree:
  bodies:
    payment: '{"type":"PAYMENT_$1_WEBHOOK","data":{"order":{"order_id":"o","order_amount":20,"order_currency":"INR"},"payment":{"cf_payment_id":"1","payment_status":"$1","payment_amount":$2,"payment_currency":"INR"}}}'
    refund: '{"type":"REFUND_STATUS_WEBHOOK","data":{"$1":{"cf_refund_id":$3,"cf_payment_id":1,"refund_status":"$2","refund_amount":$3,"refund_currency":"INR"}}}'
    dispute: '{"type":"DISPUTE_UPDATED","data":{"dispute":{"dispute_id":"d","updated_at":"2026-01-01T00:00:0$1+05:30","dispute_status":"CHARGEBACK_$2","dispute_amount":5},"order_details":{"cf_payment_id":1,"payment_currency":"INR"}}}'
  stories:
    a failure succeeds later: {ends: paid 20.00 INR, of: [payment FAILED 20, payment SUCCESS 20]}
    an offer: {ends: paid 0 short, of: [payment SUCCESS 18]}
    refunded in part: {ends: paid 15.00 INR, of: [payment SUCCESS 20, refund refund SUCCESS 5, refund refund CANCELLED 7]}
    refunded by Cashfree: {ends: refunded 0, of: [payment SUCCESS 20, refund auto_refund SUCCESS 20]}
    dispute lost: {ends: disputed 15.00 INR, of: [payment SUCCESS 20, dispute 1 CREATED, dispute 2 MERCHANT_LOST]}
    dispute won: {ends: paid 20.00 INR, of: [payment SUCCESS 20, dispute 1 CREATED, dispute 2 MERCHANT_WON]}

dlocal:
  bodies:
    payment: '{"id":"D-4-1","status":"$1","amount":20,"currency":"BRL"}'
    back: '{"id":"$1","payment_id":"D-4-1","status":"$2","amount":$3,"currency":"BRL"}'
  stories:
    paid: {ends: paid 20.00 BRL, of: [payment PENDING, payment AUTHORIZED, payment PAID]}
    expired: {ends: expired 0, of: [payment PENDING, payment EXPIRED]}
    refund rejected: {ends: paid 20.00 BRL, of: [payment PAID, back REF1 PENDING 20, back REF1 REJECTED 20]}
    refunded in two steps: {ends: refunded 0, of: [payment PAID, back REF1 SUCCESS 5, back REF2 SUCCESS 15]}
    charged back: {ends: disputed 0, of: [payment PAID, back CHAR1 PENDING 20, back CHAR1 COMPLETED 20]}

nowpayments:
  bodies:
    ipn: '{"payment_id":1,"order_id":"o","payment_status":"$1","price_amount":20,"price_currency":"usd","pay_amount":20.04,"actually_paid":$2,"pay_currency":"usdttrc20"}'
  stories:
    paid: {ends: paid 20.00 USD, of: [ipn waiting 0, ipn confirming 20.04, ipn sending 20.04, ipn finished 20.04]}
    topped up: {ends: paid 20.00 USD, of: [ipn waiting 0, ipn partially_paid 5, ipn finished 25]}
    finished by hand: {ends: paid 0 short, of: [ipn partially_paid 5, ipn finished 5]}
    expired: {ends: expired 0, of: [ipn waiting 0, ipn expired 0]}
    refunded: {ends: refunded 0, of: [ipn finished 20.04, ipn refunded 20.04]}

btcpay:
  bodies:
    invoice: '{"invoiceId":"i","timestamp":179000000$1,"type":"Invoice$2","partiallyPaid":$3}'
    transfer: '{"invoiceId":"i","timestamp":179000000$1,"type":"Invoice$2","afterExpiration":$3,"paymentMethodId":"BTC-CHAIN","payment":{"id":"$4-0","value":"0.1"}}'
  stories:
    paid in parts:
      ends: paid 0.2 BTC
      of: [transfer 1 ReceivedPayment false a, transfer 2 ReceivedPayment false b, transfer 3 PaymentSettled false a, invoice 4 Settled false]
    underpaid: {ends: underpaid 0, of: [transfer 1 ReceivedPayment false a, invoice 2 Expired true, invoice 2 ExpiredPaidPartial false]}
    paid too late: {ends: expired 0, of: [invoice 1 Expired false, transfer 2 ReceivedPayment true a, invoice 3 PaidAfterExpiration false]}
    refund offered: {ends: paid unknown, of: [invoice 1 Settled false, invoice 2 Refund false]}
    marked invalid: {ends: reversed 0, of: [invoice 1 Settled false, invoice 2 Invalid false]}

cryptomus: &cryptomus
  bodies:
    invoice: '{"type":"payment","uuid":"u","status":"$1","amount":"20","currency":"USD","payer_amount":"20.04","payment_amount":"$2","payer_currency":"USDT"}'
    deposit: '{"type":"wallet","uuid":"u","status":"$1","amount":"5","currency":"USDT","payment_amount":"5","payer_currency":"USDT","txid":"$2"}'
  stories:
    topped up: {ends: paid 20.00 USD, of: [invoice check 0, invoice wrong_amount_waiting 5, invoice paid 20.04]}
    underpaid: {ends: underpaid 0, of: [invoice confirm_check 5, invoice wrong_amount 5]}
    expired: {ends: expired 0, of: [invoice check 0, invoice cancel 0]}
    refund failed: {ends: paid 20.00 USD, of: [invoice paid 20.04, invoice refund_process 20.04, invoice refund_fail 20.04]}
    refunded: {ends: refunded 0, of: [invoice paid 20.04, invoice refund_process 20.04, invoice refund_paid 20.04]}
    two deposits with one uuid: {ends: paid 10 USDT, of: [deposit confirm_check a, deposit paid a, deposit paid b]}
heleket: *cryptomus

bitpay:
  bodies:
    invoice: '{"id":"i","status":"$1","exceptionStatus":$2,"price":20,"currency":"USD","transactionCurrency":"PAX","paymentTotals":{"PAX":20000000000000000000},"amountPaid":$3000000000000000000}'
    refund: '{"event":{"name":"refund_$1"},"data":{"id":"r$3","invoice":"i","status":"$1","type":"$2","amount":$3,"currency":"USD"}}'
  stories:
    paid: {ends: paid 20.00 USD, of: [invoice paid false 20, invoice confirmed false 20, invoice complete false 20]}
    underpaid and given back: {ends: underpaid 0, of: ['invoice expired "paidPartial" 5', refund success underpayment 5]}
    excess given back: {ends: paid 20.00 USD, of: ['invoice complete "paidOver" 25', refund success overpayment 5]}
    refunded in part: {ends: paid 15.00 USD, of: [invoice complete false 20, refund pending partial 5, refund success partial 5]}
    refunded: {ends: refunded 0, of: [invoice complete false 20, refund success full 20]}

oxapay:
  bodies:
    invoice: '{"track_id":"t","type":"invoice","status":"$1","amount":20,"currency":"USDT","txs":[{"tx_hash":"$2","sent_amount":$3,"currency":"USDT"}]}'
  stories:
    paid: {ends: paid 20 USDT, of: [invoice Paying a 20, invoice Paid a 20]}
    short but covered: {ends: paid 0 short, of: [invoice Paying a 10, invoice Paid a 10]}
    sandbox: {ends: paid 0 test_payment, of: [invoice Paid sandbox 20]}
    refunded: {ends: refunded 0, of: [invoice Paid a 20, invoice Refunding a 20, invoice Refunded a 20]}

plisio:
  bodies:
    ipn: txn_id=t&ipn_type=invoice&status=$1&amount=$2&invoice_total_sum=20&psys_cid=USDT_TRX&source_amount=$3&source_currency=USD
  stories: &plisio
    paid: {ends: paid 20.00 USD, of: [ipn new 0 20, ipn pending 0 20, ipn completed 20 20]}
    overpaid: {ends: paid 20.00 USD, of: [ipn pending 0 20, ipn mismatch 30 30]}
    underpaid: {ends: underpaid 0, of: [ipn pending 0 20, ipn expired 5 5]}
    expired: {ends: expired 0, of: [ipn new 0 20, ipn expired 0 0]}
plisio-json:
  bodies:
    ipn: '{"txn_id":"t","ipn_type":"invoice","status":"$1","amount":"$2","invoice_total_sum":"20","psys_cid":"USDT_TRX","source_amount":"$3","source_currency":"USD"}'
  stories: *plisio

cryptopay:
  bodies:
    paid: '{"payload":{"invoice_id":1,"status":"paid","currency_type":"fiat","fiat":"EUR","amount":"20","paid_asset":"TON","paid_amount":"8"}}'
  stories:
    paid: {ends: paid 20.00 EUR, of: [paid]}

coinspaid:
  bodies:
    invoice: '{"id":1,"type":"invoice","status":"$1","currency_sent":{"currency":"BTC","amount":"0.3"},"currency_received":{"currency":"EUR","amount":"20"},"transactions":[{"transaction_type":"blockchain","amount":$2,"confirmations":"$3"},{"transaction_type":"exchange","amount":9}]}'
    request: '{"payment_request_id":"r","type":"payment_request","status":"$1","payment_request_amount":{"currency":{"iso":"EUR"},"amount":"20"},"currency_sent":{"currency":{"iso":"BTC"},"expected_amount":"0.3","received_amount":"$2"}}'
  stories:
    topped up: {ends: paid 20.00 EUR, of: [invoice processing 0.1 0, invoice processing 0.3 1, invoice confirmed 0.3 3]}
    underpaid: {ends: underpaid 0, of: [invoice processing 0.1 0, invoice failed 0.1 3]}
    never confirmed: {ends: failed 0, of: [invoice processing 0.3 0, invoice failed 0.3 0]}
    request paid: {ends: paid 20.00 EUR, of: [request processing 0, request processing 0.3, request paid 0.3]}
    request expired: {ends: expired 0, of: [request processing 0, request expired 0]}

coinpayments-ipn:
  bodies:
    ipn: ipn_type=api&txn_id=t&status=$1&amount1=20&currency1=USD&amount2=0.3&currency2=$3&received_amount=$2
    deposit: ipn_type=deposit&deposit_id=d&txn_id=h&status=$1&amount=0.3&currency=BTC
  stories:
    topped up: {ends: paid 20.00 USD, of: [ipn 0 0 BTC, ipn 0 0.1 BTC, ipn 1 0.3 BTC, ipn 2 0.3 BTC, ipn 100 0.3 BTC]}
    paid with a higher status: {ends: paid 20.00 USD, of: [ipn 1 0.3 BTC, ipn 101 0.3 BTC]}
    underpaid: {ends: underpaid 0, of: [ipn 0 0 BTC, ipn -1 0.1 BTC]}
    test coin: {ends: paid 0 test_payment, of: [ipn 100 0.3 LTCT]}
    refunded: {ends: refunded 0, of: [ipn 100 0.3 BTC, ipn -2 0.3 BTC]}
    deposit: {ends: paid 0.3 BTC, of: [deposit 0, deposit 100]}

coinpayments-v2:
  bodies:
    invoice: '{"type":"Invoice$1","invoice":{"id":"i","amount":{"total":2000}}}'
    wallet: '{"transactionId":"t","transactionType":"UtxoExternalReceive","amount":"0.3","symbol":"BTC","confirmations":$1,"requiredConfirmations":2}'
  stories:
    paid: {ends: paid unknown, of: [invoice Created, invoice PaymentTimedOut, invoice Paid, invoice Completed]}
    expired: {ends: expired 0, of: [invoice Created, invoice TimedOut]}
    deposit waiting: {ends: confirming 0, of: [wallet 0, wallet 1]}
    deposit: {ends: paid 0.3 BTC, of: [wallet 1, wallet 2, wallet 10]}

binance-pay:
  bodies:
    order: '{"bizType":"PAY","bizIdStr":"1","bizStatus":"$1","data":"{\"totalFee\":20,\"currency\":\"USDT\"}"}'
    refund: '{"bizType":"PAY_REFUND","bizIdStr":"1","bizStatus":"REFUND_$1","data":"{\"totalFee\":20,\"currency\":\"USDT\",\"refundInfo\":{\"orderAmount\":\"20\",\"refundedAmount\":\"$2\"}}"}'
  stories:
    expired: {ends: expired 0, of: [order PAY_CLOSED]}
    refunded in part: {ends: paid 15 USDT, of: [order PAY_SUCCESS, refund REJECTED 0, refund SUCCESS 5]}
    refunded: {ends: refunded 0, of: [order PAY_SUCCESS, refund SUCCESS 5, refund SUCCESS 20]}

coinbase-commerce:
  bodies:
    charge: '{"event":{"type":"charge:x","data":{"code":"c","pricing":{"local":{"amount":"20","currency":"USD"},"bitcoin":{"amount":"0.3","currency":"BTC"}},"payments":[{"network":"bitcoin","value":{"crypto":{"amount":"$3","currency":"BTC"}}}],"timeline":[{"status":"NEW"},{"status":"$1","context":"$2"}]}}}'
  stories:
    paid: {ends: paid 20.00 USD, of: [charge PENDING - 0.3, charge COMPLETED - 0.3]}
    overpaid: {ends: paid 20.00 USD, of: [charge PENDING - 0.4, charge UNRESOLVED OVERPAID 0.4]}
    short and resolved: {ends: paid 0 short, of: [charge UNRESOLVED UNDERPAID 0.1, charge RESOLVED - 0.1]}

coinbase-cdp:
  bodies:
    checkout: '{"eventType":"checkout.x","id":"c","status":"$1","amount":"20","currency":"USDC","settlement":{"totalAmount":"20"},"refundedAmount":"$2"}'
    session: '{"data":{"paymentSession":{"paymentSessionId":"s","status":"$1","amount":"20","asset":"usdc","balances":{"captured":"$2","refunded":"$3"}}}}'
  stories:
    refunded in part: {ends: paid 15 USDC, of: [checkout COMPLETED 0, checkout PARTIALLY_REFUNDED 5]}
    refunded: {ends: refunded 0, of: [checkout COMPLETED 0, checkout REFUNDED 20]}
    captured in part: {ends: underpaid 0, of: [session authorization_succeeded 0 0, session capture_succeeded 5 0]}
    captured in parts: {ends: paid 20 USDC, of: [session capture_succeeded 5 0, session capture_succeeded 20 0, session refund_failed 20 0]}
    session refunded: {ends: refunded 0, of: [session capture_succeeded 20 0, session refund_succeeded 20 20]}

moonpay:
  bodies:
    purchase: '{"type":"transaction_updated","data":{"id":"t","updatedAt":"2026-01-01T00:00:0$1Z","status":"$2","baseCurrencyAmount":20,"baseCurrency":{"code":"eur"}}}'
  stories:
    paid: {ends: paid 20.00 EUR, of: [purchase 1 waitingPayment, purchase 2 pending, purchase 3 completed]}
    failed: {ends: failed 0, of: [purchase 1 pending, purchase 2 failed]}

fireblocks: &fireblocks
  bodies:
    deposit: '{"data":{"id":"t","status":"$1","assetId":"$2","amountInfo":{"amount":"2"},"source":{"type":"UNKNOWN"},"destination":{"type":"VAULT_ACCOUNT"}}}'
  stories:
    paid: {ends: paid 2 ETH, of: [deposit PENDING_AML_SCREENING ETH, deposit CONFIRMING ETH, deposit COMPLETED ETH]}
    test coin: {ends: paid 0 test_payment, of: [deposit COMPLETED ETH_TEST5]}
    rejected: {ends: failed 0, of: [deposit CONFIRMING ETH, deposit REJECTED ETH]}
fireblocks-legacy: *fireblocks

circle:
  fields: "payment: {tickers: {5797fbd6-3795-519d-84ca-ec4c5f80c3b1: USDC}}"
  bodies:
    deposit: '{"notification":{"id":"t","transactionType":"INBOUND","state":"$1","amounts":["2"],"tokenId":"$2-3795-519d-84ca-ec4c5f80c3b1"}}'
  stories:
    paid: {ends: paid 2 USDC, of: [deposit CONFIRMED 5797fbd6, deposit COMPLETE 5797fbd6]}
    unknown token: {ends: paid 0 amount_unknown, of: [deposit CONFIRMED 00000000, deposit COMPLETE 00000000]}

bitgo:
  bodies:
    transfer: '{"type":"transfer","transfer":"t","state":"$1","coin":"$2","valueString":"30000000"}'
  stories:
    paid: {ends: paid 0.3 BTC, of: [transfer unconfirmed btc, transfer confirmed btc]}
    unknown coin: {ends: paid 0 amount_unknown, of: [transfer confirmed xyz]}

cobo:
  bodies:
    deposit: '{"data":{"transaction_id":"t","type":"Deposit","status":"$1","token_id":"TRON_USDT","destination":{"amount":"2"}}}'
  stories:
    paid: {ends: paid 2 USDT, of: [deposit Confirming, deposit Completed]}
    rejected: {ends: failed 0, of: [deposit PendingScreening, deposit Rejected]}

stripe:
  bodies:
    intent: '{"created":179000000$1,"type":"payment_intent.x","data":{"object":{"id":"pi","status":"$2","amount":2000,"amount_received":$3,"currency":"usd"}}}'
    charge: '{"created":179000000$1,"type":"charge.x","api_version":"2024-06-20","data":{"object":{"id":"ch","payment_intent":"pi","status":"$2","amount":2000,"captured":$3,"amount_captured":$4,"refunded":$5,"amount_refunded":$6,"currency":"usd"}}}'
    session: '{"created":179000000$1,"type":"checkout.session.$2","data":{"object":{"payment_intent":"pi","client_reference_id":"o","status":"complete","payment_status":"$3","amount_total":2000,"currency":"usd"}}}'
    share: '{"created":179000000$1,"type":"invoice_payment.paid","data":{"object":{"payment":{"payment_intent":"pi"},"status":"paid","amount_requested":500,"amount_paid":500,"currency":"usd"}}}'
    refund: '{"created":179000000$1,"type":"refund.updated","data":{"object":{"id":"re_$2","payment_intent":"pi","status":"$3","amount":$4,"currency":"usd"}}}'
    dispute: '{"created":179000000$1,"type":"charge.dispute.updated","data":{"object":{"id":"du","payment_intent":"pi","status":"$2","amount":$3,"currency":"usd"}}}'
  stories:
    paid four times after a decline:
      ends: paid 20.00 USD
      of:
        - charge 1 failed false 0 false 0
        - intent 1 requires_payment_method 0
        - charge 2 succeeded true 2000 false 0
        - intent 2 succeeded 2000
        - session 3 completed paid
        - share 4
    slow method paid: {ends: paid 20.00 USD, of: [session 1 completed unpaid, session 2 async_payment_succeeded paid]}
    slow method failed: {ends: failed 0, of: [session 1 completed unpaid, intent 2 requires_payment_method 0, session 2 async_payment_failed unpaid]}
    authorisation released: {ends: failed 0, of: [charge 1 succeeded false 0 false 0, charge 2 succeeded false 0 true 2000, intent 2 canceled 0]}
    captured in part: {ends: paid 0 short, of: [charge 1 succeeded false 0 false 0, charge 2 succeeded true 500 false 1500, intent 2 succeeded 500]}
    refunded in part: {ends: paid 15.00 USD, of: [intent 1 succeeded 2000, refund 2 a pending 500, charge 2 succeeded true 2000 false 500, refund 3 a succeeded 500]}
    refunded in two parts: {ends: refunded 0, of: [intent 1 succeeded 2000, refund 2 a succeeded 500, refund 3 b succeeded 1500]}
    refund bounced: {ends: paid 20.00 USD, of: [intent 1 succeeded 2000, refund 2 a succeeded 2000, charge 2 succeeded true 2000 true 2000, refund 3 a failed 2000]}
    dispute lost: {ends: disputed 15.00 USD, of: [intent 1 succeeded 2000, dispute 2 needs_response 500, dispute 3 lost 500]}
    dispute won: {ends: paid 20.00 USD, of: [intent 1 succeeded 2000, dispute 2 needs_response 2000, dispute 3 won 2000]}

adyen:
  bodies:
    item: '{"notificationItems":[{"NotificationRequestItem":{"eventCode":"$1","success":"$2","pspReference":"$3","originalReference":"p","amount":{"value":$4,"currency":"EUR"}}}]}'
  stories:
    paid: {ends: paid 20.00 EUR, of: [item AUTHORISATION true p 2000, item CAPTURE true c 2000, item REFUND false r 500]}
    refused: {ends: failed 0, of: [item AUTHORISATION false p 2000]}
    refunded in part: {ends: paid 15.00 EUR, of: [item AUTHORISATION true p 2000, item REFUND true r 500]}
    refunded: {ends: refunded 0, of: [item AUTHORISATION true p 2000, item REFUND true r 500, item REFUND true s 1500]}
    refund bounced: {ends: paid 20.00 EUR, of: [item AUTHORISATION true p 2000, item REFUND true r 2000, item REFUND_FAILED true r 2000]}
    # No signed time says that the win came last.
    dispute won: {ends: disputed 0, of: [item AUTHORISATION true p 2000, item CHARGEBACK true d 2000, item CHARGEBACK_REVERSED true d 2000]}
adyen with manual capture:
  fields: 'payment: {outcome: {confirming: "AUTHORISATION:true"}}'
  bodies:
    item: '{"notificationItems":[{"NotificationRequestItem":{"eventCode":"$1","success":"true","pspReference":"$2","originalReference":"p","amount":{"value":$3,"currency":"EUR"}}}]}'
  stories:
    authorised: {ends: confirming 0, of: [item AUTHORISATION p 2000]}
    captured in parts: {ends: paid 20.00 EUR, of: [item AUTHORISATION p 2000, item CAPTURE a 500, item CAPTURE b 1500]}
    cancelled: {ends: failed 0, of: [item AUTHORISATION p 2000, item CANCELLATION c 2000]}
    expired: {ends: expired 0, of: [item AUTHORISATION p 2000, item EXPIRE e 2000]}

paddle:
  bodies:
    transaction: '{"occurred_at":"2026-01-01T00:00:0$1Z","event_type":"transaction.x","data":{"id":"t","status":"$2","currency_code":"USD","details":{"totals":{"grand_total":"2000"}},"payments":[{"status":"$3","amount":"2000"}]}}'
    adjustment: '{"occurred_at":"2026-01-01T00:00:0$1Z","event_type":"adjustment.x","data":{"id":"$2","transaction_id":"t","action":"$2","type":"$3","status":"$4","currency_code":"USD","totals":{"total":"$5"}}}'
  stories:
    paid: {ends: paid 20.00 USD, of: [transaction 1 ready error, transaction 2 paid captured, transaction 3 completed captured, adjustment 4 credit partial approved 500]}
    refund rejected: {ends: paid 20.00 USD, of: [transaction 1 completed captured, adjustment 2 refund full pending_approval 2000, adjustment 3 refund full rejected 2000]}
    refunded in part: {ends: paid 15.00 USD, of: [transaction 1 completed captured, adjustment 2 refund partial approved 500]}
    refunded: {ends: refunded 0, of: [transaction 1 completed captured, adjustment 2 refund full approved 2000]}
    disputed: {ends: disputed 0, of: [transaction 1 completed captured, adjustment 2 chargeback full approved 2000]}
    dispute won:
      ends: paid 20.00 USD
      of: [transaction 1 completed captured, adjustment 2 chargeback full approved 2000, adjustment 3 chargeback_reverse full approved 2000, adjustment 3 chargeback full reversed 2000]

razorpay:
  bodies:
    payment: '{"created_at":179000000$1,"payload":{"payment":{"entity":{"id":"p","status":"$2","captured":$3,"amount":2000,"amount_refunded":$4,"currency":"INR"}}}}'
    dispute: '{"created_at":179000000$1,"payload":{"payment":{"entity":{"id":"p","status":"captured","captured":true,"amount":2000,"currency":"INR"}},"dispute":{"entity":{"id":"d","status":"$2","amount":500}}}}'
  stories:
    paid after failing: {ends: paid 20.00 INR, of: [payment 1 failed false 0, payment 2 authorized false 0, payment 3 captured true 0]}
    refunded in part: {ends: paid 15.00 INR, of: [payment 1 captured true 0, payment 2 captured true 500]}
    refunded: {ends: refunded 0, of: [payment 1 captured true 0, payment 2 refunded true 2000]}
    refund bounced: {ends: paid 20.00 INR, of: [payment 1 captured true 0, payment 2 refunded true 2000, payment 3 captured true 0]}
    dispute closed: {ends: disputed 15.00 INR, of: [payment 1 captured true 0, dispute 2 open, dispute 3 closed]}
    dispute won: {ends: paid 20.00 INR, of: [payment 1 captured true 0, dispute 2 open, dispute 3 won]}

paystack:
  bodies:
    charge: '{"event":"charge.success","data":{"reference":"r","status":"success","amount":2000,"currency":"NGN"}}'
    refund: '{"event":"refund.$1","data":{"transaction_reference":"r","refund_reference":$2,"amount":"$3","currency":"NGN"}}'
    dispute: '{"event":"charge.dispute.$1","data":{"id":1,"refund_amount":2000,"currency":"NGN","transaction":{"reference":"r","status":"$2","amount":2000}}}'
  stories:
    refunded in part: {ends: paid 15.00 NGN, of: [charge, refund pending null 500, refund processed 1 500, refund failed null 700]}
    refunded: {ends: refunded 0, of: [charge, refund processed 1 1000, refund processed 2 1000]}
    dispute lost: {ends: disputed 0, of: [charge, dispute create success, dispute resolve reversed]}

square:
  bodies:
    payment: '{"created_at":"2026-01-01T00:00:0$1Z","type":"payment.updated","data":{"object":{"payment":{"id":"p","status":"$2","amount_money":{"amount":2000,"currency":"USD"},"total_money":{"amount":2000},"refunded_money":{"amount":$3}}}}}'
    refund: '{"created_at":"2026-01-01T00:00:0$1Z","type":"refund.updated","data":{"object":{"refund":{"id":"r","payment_id":"p","status":"$2","amount_money":{"amount":$3,"currency":"USD"}}}}}'
    dispute: '{"created_at":"2026-01-01T00:00:0$1Z","type":"dispute.state.updated","data":{"object":{"dispute":{"id":"d","disputed_payment":{"payment_id":"p"},"state":"$2","amount_money":{"amount":2000,"currency":"USD"}}}}}'
  stories:
    cancelled: {ends: failed 0, of: [payment 1 APPROVED null, payment 2 CANCELED null]}
    refunded in part: {ends: paid 15.00 USD, of: [payment 1 COMPLETED null, refund 2 PENDING 500, refund 3 COMPLETED 500, payment 3 COMPLETED 500]}
    refunded: {ends: refunded 0, of: [payment 1 COMPLETED null, refund 2 COMPLETED 2000]}
    dispute lost: {ends: disputed 0, of: [payment 1 COMPLETED null, dispute 2 EVIDENCE_REQUIRED, dispute 3 LOST]}
    dispute won: {ends: paid 20.00 USD, of: [payment 1 COMPLETED null, dispute 2 EVIDENCE_REQUIRED, dispute 3 WON]}

checkout-com:
  bodies:
    payment: '{"created_on":"2026-01-01T00:00:0$1Z","type":"payment_$2","data":{"id":"p","amount":500,"currency":"GBP","balances":{"total_authorized":2000,"total_captured":$3,"total_refunded":$4}}}'
    old: '{"created_on":"2026-01-01T00:00:0$1Z","type":"payment_$2","data":{"id":"p","action_id":"a$1","amount":$3,"currency":"GBP"}}'
    dispute: '{"created_on":"2026-01-01T00:00:0$1Z","type":"dispute_$2","data":{"id":"d","payment_id":"p","amount":2000,"currency":"GBP"}}'
  stories:
    captured in parts: {ends: paid 20.00 GBP, of: [payment 1 approved 0 0, payment 2 captured 500 0, payment 3 captured 2000 0]}
    rest voided: {ends: paid 0 short, of: [payment 1 approved 0 0, payment 2 captured 500 0, payment 3 voided 500 0]}
    refunded in part: {ends: paid 15.00 GBP, of: [payment 1 captured 2000 0, payment 2 refunded 2000 500, payment 3 refund_declined 2000 500]}
    refunded: {ends: refunded 0, of: [payment 1 captured 2000 0, payment 2 refunded 2000 500, payment 3 refunded 2000 2000]}
    without balances: {ends: paid 15.00 GBP, of: [old 1 approved 2000, old 2 captured 1000, old 3 captured 1000, old 4 refunded 500]}
    dispute lost: {ends: disputed 0, of: [payment 1 captured 2000 0, dispute 2 received, dispute 3 lost]}
    dispute won: {ends: paid 20.00 GBP, of: [payment 1 captured 2000 0, dispute 2 received, dispute 3 won]}

mollie:
  bodies:
    payment: '{"createdAt":"2026-01-01T00:00:0$1Z","type":"payment.$2","entityId":"tr","_embedded":{"entity":{"status":"$2","metadata":"{\"order_id\":1}","amount":{"value":"20.00","currency":"EUR"}}}}'
    bare: '{"resource":"payment","id":"tr","mode":"$1","status":"paid","amount":{"value":"20.00","currency":"EUR"}}'
    simple: '{"type":"payment.$1","entityId":"tr"}'
    related: '{"createdAt":"2026-01-01T00:00:0$1Z","type":"$2.$3","entityId":"$2","_embedded":{"entity":{"paymentId":"tr","status":"$3","amount":{"value":"$4","currency":"EUR"}}}}'
  stories:
    expired: {ends: expired 0, of: [payment 1 open, payment 2 expired]}
    without a wrapper: {ends: paid 20.00 EUR, of: [bare live]}
    in test mode: {ends: paid 0 test_payment, of: [bare test]}
    simple payloads: {ends: paid unknown, of: [simple authorized, simple paid]}
    refund cancelled: {ends: paid 20.00 EUR, of: [payment 1 paid, related 2 refund queued 5.00, related 3 refund canceled 5.00]}
    refunded in part: {ends: paid 15.00 EUR, of: [payment 1 paid, related 2 refund processing 5.00, related 3 refund refunded 5.00]}
    refunded with postage: {ends: refunded 0, of: [payment 1 paid, related 2 refund refunded 22.00]}
    disputed: {ends: disputed 0, of: [payment 1 paid, related 2 chargeback received 20.00]}
    dispute won: {ends: paid 20.00 EUR, of: [payment 1 paid, related 2 chargeback received 20.00, related 3 chargeback reversed 20.00]}

revolut:
  bodies:
    order: '{"event":"ORDER_$1","order_id":"o"}'
  stories:
    paid after a decline: {ends: paid unknown, of: [order PAYMENT_DECLINED, order AUTHORISED, order COMPLETED]}
    expired: {ends: expired 0, of: [order PAYMENT_FAILED, order FAILED]}

cloudpayments:
  bodies:
    pay: TransactionId=1&Amount=20.00&Currency=RUB&OperationType=Payment&Status=$1&GatewayName=Bank
    confirm: TransactionId=1&Amount=20.00&Currency=RUB&Status=Completed
    cancel: TransactionId=1&Amount=20.00
    refund: TransactionId=$1&PaymentTransactionId=1&OperationType=Refund&Amount=$2&ReasonCode=$3
  stories:
    confirmed: {ends: paid 20.00 RUB, of: [pay Authorized, confirm]}
    cancelled: {ends: failed 0, of: [pay Authorized, cancel]}
    refunded in part: {ends: paid 15.00 RUB, of: [pay Completed, refund 2 5.00 0, refund 3 7.00 5001]}
    refunded: {ends: refunded 0, of: [pay Completed, refund 2 5.00 0, refund 3 15.00 0]}

gocardless:
  bodies:
    event: '{"events":[{"id":"e$1","created_at":"2026-01-01T00:00:0$1Z","resource_type":"payments","action":"$2","links":{"payment":"p"},"details":{"will_attempt_retry":$3}}]}'
  stories:
    paid on a retry: {ends: paid unknown, of: [event 1 submitted null, event 2 failed true, event 3 confirmed null, event 4 paid_out null]}
    failed late: {ends: reversed 0, of: [event 1 confirmed null, event 2 failed false, event 3 late_failure_settled null]}
    failed late and to be retried: {ends: reversed 0, of: [event 1 confirmed null, event 2 failed true]}
    disputed: {ends: disputed 0, of: [event 1 confirmed null, event 2 charged_back null]}
    dispute won: {ends: paid unknown, of: [event 1 confirmed null, event 2 charged_back null, event 3 chargeback_cancelled null]}

blockonomics:
  bodies:
    btc: status=$1&addr=a&value=52000&txid=t
    usdt: status=$1&addr=a&value=52000&txid=t&crypto=USDT
  stories:
    paid: {ends: paid 0.00052 BTC, of: [btc 0, btc 1, btc 2]}
    unconfirmed: {ends: confirming 0, of: [btc 0, btc 1]}
    unknown unit: {ends: paid 0 amount_unknown, of: [usdt 0, usdt 2]}

xendit:
  bodies:
    open: '{"id":"i","external_id":"o","status":"$1","amount":150000,"currency":"IDR"}'
    paid: '{"id":"i","external_id":"o","status":"$1","amount":150000,"paid_amount":$2,"currency":"IDR"}'
  stories:
    paid: {ends: paid 150000.00 IDR, of: [open PENDING, paid PAID 150000, paid SETTLED 150000]}
    short: {ends: paid 0 short, of: [paid PAID 100000]}
    expired: {ends: expired 0, of: [open PENDING, open EXPIRED]}

flutterwave:
  bodies:
    charge: '{"event":"charge.completed","data":{"id":1,"tx_ref":"o","amount":7500,"currency":"NGN","status":"$1"}}'
  stories:
    paid: {ends: paid 7500.00 NGN, of: [charge pending, charge successful]}
    failed: {ends: failed 0, of: [charge pending, charge failed]}

blockbee:
  bodies:
    deposit: order_id=o&uuid=$2&pending=$1&value_coin=25.5&coin=trc20_usdt
  stories:
    paid: {ends: paid 25.5 USDT, of: [deposit 1 u, deposit 0 u]}
    test: {ends: paid 0 test_payment, of: [deposit 1 TEST_u, deposit 0 TEST_u]}

transak:
  bodies:
    order: '{"eventID":"ORDER_$1","webhookData":{"id":"i","status":"$1","isBuyOrSell":"BUY","fiatAmount":53,"amountPaid":$2,"fiatCurrency":"GBP"}}'
  stories:
    paid: {ends: paid 53.00 GBP, of: [order AWAITING_PAYMENT_FROM_USER 0, order PROCESSING 53, order COMPLETED 53]}
    expired: {ends: expired 0, of: [order AWAITING_PAYMENT_FROM_USER 0, order EXPIRED 0]}
    refunded: {ends: refunded 0, of: [order PROCESSING 53, order FAILED 53, order REFUNDED 53]}

robokassa:
  bodies:
    result: OutSum=990.500000&InvId=1
  stories:
    paid: {ends: paid unknown, of: [result]}

robokassa with a currency:
  fields: 'payment: {price: {amount: OutSum, currency: "fixed:RUB"}}'
  bodies:
    result: OutSum=990.500000&InvId=1
  stories:
    paid: {ends: paid 990.50 RUB, of: [result]}

tbank:
  bodies:
    notice: '{"TerminalKey":"$3","OrderId":"o","Success":true,"Status":"$1","PaymentId":1,"Amount":$2}'
  stories:
    paid: {ends: paid 1490.50 RUB, of: [notice AUTHORIZED 149050 T, notice CONFIRMED 149050 T]}
    released: {ends: failed 0, of: [notice AUTHORIZED 149050 T, notice REVERSED 149050 T]}
    refunded in two steps: {ends: refunded 0, of: [notice CONFIRMED 149050 T, notice PARTIAL_REFUNDED 50 T, notice REFUNDED 149000 T]}
    refunded: {ends: refunded 0, of: [notice CONFIRMED 149050 T, notice REFUNDED 149050 T]}
    test: {ends: paid 0 test_payment, of: [notice CONFIRMED 149050 1DEMO]}

yoomoney:
  bodies:
    transfer: operation_id=1&label=o&amount=970.00&currency=643&unaccepted=$1&codepro=$2&test_notification=$3
  stories:
    paid: {ends: paid 970.00 RUB, of: [transfer true false false, transfer false false false]}
    protected by a code: {ends: confirming 0, of: [transfer false true false]}
    test: {ends: paid 0 test_payment, of: [transfer false false true]}

liqpay:
  bodies:
    status: '{"payment_id":1,"order_id":"o","status":"$1","amount":349.5,"currency":"UAH"}'
    refund: '{"payment_id":1,"order_id":"o","status":"reversed","amount":349.5,"refund_amount":$1,"currency":"UAH"}'
  stories:
    paid: {ends: paid 349.50 UAH, of: [status 3ds_verify, status hold_wait, status success]}
    refunded in part: {ends: paid 300.00 UAH, of: [status success, refund 49.5]}
    refunded: {ends: refunded 0, of: [status success, refund 49.5, refund 349.5]}
    test: {ends: paid 0 test_payment, of: [status sandbox]}

wayforpay:
  bodies:
    status: '{"merchantAccount":"$2","orderReference":"o","amount":20.5,"currency":"UAH","transactionStatus":"$1"}'
    refund: '{"merchantAccount":"m","orderReference":"o","amount":$1,"currency":"UAH","transactionStatus":"Refunded"}'
  stories:
    paid at the second try: {ends: paid 20.50 UAH, of: [status Declined m, status InProcessing m, status Approved m]}
    refunded: {ends: refunded 0, of: [status Approved m, status RefundInProcessing m, status Refunded m]}
    refunded in part: {ends: paid 15.00 UAH, of: [status Approved m, refund 5.50]}
    refunded in two steps: {ends: refunded 0, of: [status Approved m, refund 5.50, refund 15]}
    test: {ends: paid 0 test_payment, of: [status Approved test_merch_n1]}
