package providermock

import (
	"strconv"
	"strings"
	"time"
)

// Paid returns a provider's description of a payment for order 1042, which is paid in full. Its price is 20 USD, or
// 20 USDT at Binance Pay. Put it into the collection "payments". A Stripe id must start with pi_.
func Paid(provider, id string, created time.Time) string {
	const cryptomus = `{"uuid":"$id","order_id":"1042","amount":"20.00","currency":"USD","payer_amount":"20.04",
		"payment_amount":"20.04","payer_currency":"USDT","network":"tron","txid":"hash1","payment_status":"paid",
		"is_final":true,"created_at":"$time"}`
	sample := map[string]string{
		"nowpayments": `{"payment_id":"$id","payment_status":"finished","order_id":"1042","price_amount":20,
			"price_currency":"usd","pay_amount":20.04,"actually_paid":20.04,"pay_currency":"usdttrc20","payin_hash":"hash1"}`,
		"btcpay": `{"id":"$id","status":"Settled","additionalStatus":"None","amount":"20.00","paidAmount":"20.00",
			"currency":"USD","metadata":{"orderId":"1042"},"createdTime":$unix}`,
		"cryptomus": cryptomus,
		"heleket":   cryptomus,
		"bitpay": `{"id":"$id","orderId":"1042","status":"complete","price":20,"currency":"USD","exceptionStatus":false,
			"transactionCurrency":"BTC","paymentTotals":{"BTC":28400},"amountPaid":28400,"transactions":[{"txid":"hash1"}]}`,
		"oxapay": `{"track_id":"$id","type":"invoice","status":"paid","order_id":"1042","amount":20,"currency":"USD","date":$unix,
			"txs":[{"tx_hash":"hash1","amount":20.04,"currency":"USDT","network":"Tron Network","status":"confirmed"}]}`,
		"cryptopay": `{"invoice_id":"$id","status":"paid","payload":"1042","currency_type":"fiat","fiat":"USD","amount":"20",
			"paid_asset":"USDT","paid_amount":"20.04","paid_at":"$time"}`,
		"coinpayments-ipn": `{"status":100,"coin":"USDT.TRC20","amount":2004000000,"amountf":"20.04000000","received":2004000000,
			"receivedf":"20.04000000","time_completed":$unix,
			"checkout":{"currency":"USD","amount":2000000000,"amountf":20,"invoice":"1042","custom":""}}`,
		"binance-pay": `{"prepayId":"$id","merchantTradeNo":"1042","status":"PAID","currency":"USDT","orderAmount":"20.00000000",
			"transactTime":$unix000,"paymentInfo":{"paymentInstructions":[{"currency":"USDT","amount":"20.00000000"}]}}`,
		"stripe": `{"id":"$id","object":"payment_intent","status":"succeeded","amount":2000,"amount_received":2000,
			"currency":"usd","livemode":true,"created":$unix,"metadata":{"order_id":"1042"},
			"latest_charge":{"id":"ch_1","object":"charge","amount_refunded":0,"refunded":false,"disputed":false}}`,
		"paddle": `{"id":"$id","status":"completed","custom_data":{"order_id":"1042"},"currency_code":"USD","created_at":"$time",
			"items":[],"details":{"totals":{"grand_total":"2000"},"tax_rates_used":[],"line_items":[]},
			"payments":[{"amount":"2000","status":"error"},{"amount":"2000","status":"captured","captured_at":"$time"}],
			"adjustments_totals":{"breakdown":{"credit":"0","refund":"0","chargeback":"0"}}}`,
		"razorpay": `{"id":"$id","entity":"payment","status":"captured","captured":true,"amount":2000,"amount_refunded":0,
			"currency":"USD","order_id":"order_1","notes":{"order_id":"1042"},"created_at":$unix}`,
		"paystack": `{"id":4099260516,"reference":"$id","status":"success","domain":"live","amount":2000,"requested_amount":2000,
			"currency":"USD","metadata":{"order_id":"1042"},"paid_at":"$time"}`,
		"square": `{"id":"$id","status":"COMPLETED","reference_id":"1042","amount_money":{"amount":2000,"currency":"USD"},
			"total_money":{"amount":2000,"currency":"USD"}}`,
		"checkout-com": `{"id":"$id","status":"Captured","reference":"1042","amount":2000,"currency":"USD",
			"balances":{"total_authorized":2000,"total_captured":2000,"total_refunded":0}}`,
		"mollie": `{"resource":"payment","id":"$id","mode":"live","status":"paid","amount":{"value":"20.00","currency":"USD"},
			"amountRefunded":{"value":"0.00","currency":"USD"},"metadata":{"order_id":"1042"},"paidAt":"$time","_links":{}}`,
		"revolut": `{"id":"$id","type":"payment","state":"completed","amount":2000,"outstanding_amount":0,"refunded_amount":0,
			"currency":"USD","merchant_order_data":{"reference":"1042"}}`,
		"gocardless": `{"id":"$id","status":"confirmed","amount":2000,"amount_refunded":0,"currency":"USD","created_at":"$time",
			"metadata":{"order_id":"1042"},"links":{"mandate":"MD1"}}`,
		"mercadopago": `{"id":"$id","status":"approved","external_reference":"1042","transaction_amount":20,"currency_id":"USD"}`,
		"midtrans": `{"transaction_id":"$id","order_id":"1042","status_code":"200","transaction_status":"settlement",
			"gross_amount":"20.00","currency":"USD"}`,
		"opennode": `{"id":"$id","status":"paid","order_id":"1042","amount":28400,"currency":"USD","source_fiat_value":20}`,
		"paypal":   `{"id":"$id","status":"COMPLETED","custom_id":"1042","amount":{"value":"20.00","currency_code":"USD"}}`,
		"xendit": `{"id":"$id","external_id":"1042","status":"PAID","amount":20,"paid_amount":20,"currency":"USD",
			"available_banks":[],"available_retail_outlets":[],"available_ewallets":[],"available_qr_codes":[],
			"available_direct_debits":[],"available_paylaters":[]}`,
	}[provider]
	return strings.NewReplacer(
		"$id", id, "$time", created.UTC().Format(time.RFC3339), "$unix", strconv.FormatInt(created.Unix(), 10), "\n", "", "\t", "",
	).Replace(sample)
}
