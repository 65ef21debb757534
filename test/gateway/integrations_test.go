package gateway_test

import (
	"maps"
)

// An integration is what a provider does. In its body, $ID is the event's id if
// the provider has one, $TRY is what changes with each attempt, and $STATUS is
// first done and then late.
type integration struct {
	body, done, late string
	// unranked is set if late is not to be stale.
	unranked bool
	// object is what the events concern, and eventType the first one's type.
	object, eventType string
	expect            string
	// answer replaces "ok" and "duplicate".
	answer *string
	// window is set if an old signature is refused.
	window bool
}

func integrations() map[string]integration {
	cryptomus := integration{body: `{"type":"payment","uuid":"42","payment_amount":"1.5","status":"$STATUS"}`,
		done: "paid", late: "confirm_check", object: "42", eventType: "payment"}
	fireblocks := integration{
		body: `{"id":"$ID","workspaceId":"mine","eventType":"transaction.status.updated","createdAt":$TRY,` +
			`"data":{"id":"42","status":"$STATUS"}}`,
		done: "COMPLETED", late: "CONFIRMING", object: "42", eventType: "transaction.status.updated", expect: "workspaceId",
	}
	all := map[string]integration{
		"adyen": {body: "42::AUTHORISATION:$STATUS:$TRY", done: "true", late: "false", unranked: true,
			object: "42", eventType: "AUTHORISATION"},
		"adyen-header": {body: `{"type":"transfer.updated","data":{"id":"42","status":"$STATUS"}}`, done: "booked",
			late: "received", unranked: true, object: "42", eventType: "transfer.updated"},
		"alchemy": {body: `{"id":"$ID","type":"ADDRESS_ACTIVITY","createdAt":"$TRY"}`, eventType: "ADDRESS_ACTIVITY"},
		"binance-pay": {
			body: `{"bizType":"PAY","bizId":29383937493038367,"bizIdStr":"29383937493038367","bizStatus":"$STATUS","data":"{\"n\":1}"}`,
			done: "PAY_SUCCESS", late: "PAY_CLOSED", object: "29383937493038367",
			eventType: "PAY", answer: new(`{"returnCode":"SUCCESS","returnMessage":null}`),
		},
		"bitgo": {body: `{"type":"transfer","transfer":"42","state":"$STATUS"}`, done: "confirmed",
			late: "unconfirmed", object: "42", eventType: "transfer"},
		"bitpay": {body: `{"id":"42","status":"$STATUS","currentTime":$TRY}`, done: "complete", late: "paid",
			object: "42", eventType: "complete", answer: new("")},
		"btcpay": {
			body: `{"deliveryId":"d$TRY","originalDeliveryId":"$ID","type":"$STATUS","timestamp":1,"invoiceId":"42"}`,
			done: "InvoiceSettled", late: "InvoiceProcessing", object: "42", eventType: "InvoiceSettled",
		},
		"checkout-com": {body: `{"id":"$ID","type":"$STATUS","n":$TRY,"data":{"id":"42"}}`,
			done: "payment_captured", late: "payment_approved", object: "42", eventType: "payment_captured"},
		"circle": {
			body: `{"subscriptionId":"mine","notificationId":"$ID","notificationType":"transactions.inbound",` +
				`"timestamp":"$TRY","notification":{"id":"42","state":"$STATUS"}}`,
			done: "COMPLETE", late: "CONFIRMED", object: "42", eventType: "transactions.inbound", expect: "subscriptionId",
		},
		"cloudpayments": {
			body: "TransactionId=42&OperationType=Payment&Status=$STATUS&CardLastFour=4242&AuthCode=A1",
			done: "Completed", late: "Authorized", object: "42", eventType: "Payment", answer: new(`{"code":0}`),
		},
		"cobo": {
			body: `{"event_id":"$ID","type":"wallets.transaction.updated","data":{"transaction_id":"42",` +
				`"wallet_id":"mine","status":"$STATUS"}}`,
			done: "Completed", late: "Confirming", object: "42",
			eventType: "wallets.transaction.updated", expect: "data.wallet_id", answer: new(""),
		},
		"coinbase-cdp": {body: `{"data":{"transferId":"42","status":"$STATUS"},"n":$TRY}`, done: "completed",
			late: "processing", object: "42", eventType: "transfers.updated", window: true},
		"coinbase-commerce": {
			body: `{"id":"d$TRY","attempt_number":$TRY,"event":{"id":"$ID","type":"charge:x","data":{"code":"42",` +
				`"timeline":[{"status":"NEW"},{"status":"$STATUS"}]}}}`,
			done: "COMPLETED", late: "PENDING", object: "42", eventType: "charge:x",
		},
		"coinpayments-ipn": {body: "ipn_id=d$TRY&ipn_type=api&txn_id=42&status=$STATUS", done: "100", late: "1",
			object: "42", eventType: "api"},
		"coinpayments-v2": {body: `{"id":"d$TRY","type":"$STATUS","invoice":{"id":"42"}}`, done: "invoiceCompleted",
			late: "invoicePaid", object: "42", eventType: "invoiceCompleted", window: true},
		"coinspaid": {
			body: `{"id":42,"type":"deposit","transactions":[{"id":1,"confirmations":$TRY}],"status":"$STATUS"}`,
			done: "confirmed", late: "not_confirmed", object: "42", eventType: "deposit",
		},
		"cryptomus": cryptomus,
		"cryptopay": {
			body: `{"update_id":$TRY,"update_type":"invoice_paid","payload":{"invoice_id":42,"status":"$STATUS"}}`,
			done: "paid", late: "active", object: "42", eventType: "invoice_paid",
		},
		"fireblocks":        fireblocks,
		"fireblocks-legacy": fireblocks,
		"generic":           {body: `{"event_id":"$ID","type":"payment","n":$TRY}`, eventType: "payment", window: true},
		"github":            {body: `{"after":"$ID"}`, eventType: "push"},
		"gitlab":            {body: `{"object_kind":"push"}`, eventType: "push", window: true},
		"gocardless":        {body: `{"events":[{"id":"EV1"},{"id":"$ID"}],"meta":{"webhook_id":"d$TRY"}}`},
		"heleket":           cryptomus,
		"mollie": {
			body: `{"id":"$ID","type":"payment.x","entityId":"42","_embedded":{"entity":{"status":"$STATUS"}}}`,
			done: "paid", late: "open", object: "42", eventType: "payment.x",
		},
		"moonpay": {
			body: `{"type":"transaction_updated","data":{"id":"42","status":"$STATUS","updatedAt":"2026-01-01"}}`,
			done: "completed", late: "pending", object: "42", eventType: "transaction_updated",
		},
		"moralis": {
			body: `{"confirmed":$STATUS,"chainId":"0x1","streamId":"s","tag":"deposits","retries":$TRY,"block":{"hash":"0x42"}}`,
			done: "true", late: "false", object: "s:0x1:0x42", eventType: "deposits",
		},
		"nowpayments": {
			body: `{"payment_status":"$STATUS","payment_id":42,"actually_paid":1.5,"updated_at":$TRY}`,
			done: "finished", late: "confirming", object: "42", eventType: "finished",
		},
		"oxapay": {
			body: `{"track_id":"42","type":"invoice","status":"$STATUS","txs":[{"tx_hash":"0x1","confirmations":$TRY}]}`,
			done: "Paid", late: "paying", object: "42", eventType: "invoice", answer: new("ok"),
		},
		"paddle": {
			body: `{"event_id":"$ID","notification_id":"d$TRY","event_type":"transaction.updated","data":{"id":"42","status":"$STATUS"}}`,
			done: "completed", late: "paid", object: "42", eventType: "transaction.updated", window: true,
		},
		"paystack": {body: `{"event":"charge.success","data":{"reference":"42","status":"$STATUS"}}`,
			done: "success", late: "pending", object: "42", eventType: "charge.success"},
		"plisio": {body: "txn_id=42&ipn_type=invoice&status=$STATUS&amount=1.5&confirmations=$TRY",
			done: "completed", late: "pending", object: "42", eventType: "invoice"},
		"plisio-json": {
			body: `{"txn_id":"42","ipn_type":"invoice","status":"$STATUS","amount":"1.5","confirmations":"$TRY"}`,
			done: "completed", late: "pending", object: "42", eventType: "invoice",
		},
		"quicknode": {body: `{"data":["$ID"],"metadata":{"dataset":"block"}}`, eventType: "block", window: true},
		"razorpay": {
			body: `{"event":"payment.x","payload":{"payment":{"entity":{"id":"42","status":"$STATUS"}}}}`,
			done: "captured", late: "authorized", object: "42", eventType: "payment.x",
		},
		"revolut": {body: `{"event":"$STATUS","order_id":"42"}`, done: "ORDER_COMPLETED",
			late: "ORDER_AUTHORISED", object: "42", eventType: "ORDER_COMPLETED", window: true},
		"shopify": {body: `{"admin_graphql_api_id":"42","updated_at":"$ID"}`, object: "42", eventType: "orders/paid"},
		"square": {
			body: `{"event_id":"$ID","type":"payment.updated","n":$TRY,"data":{"type":"payment","id":"42",` +
				`"object":{"payment":{"status":"$STATUS"}}}}`,
			done: "COMPLETED", late: "APPROVED", object: "42", eventType: "payment.updated",
		},
		"standard-webhooks": {body: `{"type":"invoice.paid"}`, eventType: "invoice.paid", window: true},
		"stripe": {
			body: `{"id":"$ID","type":"payment_intent.x","pending_webhooks":$TRY,"data":{"object":{"id":"42","status":"$STATUS"}}}`,
			done: "succeeded", late: "processing", object: "42", eventType: "payment_intent.x", window: true,
		},
		"tatum": {body: `{"txId":"42","address":"$ID","subscriptionType":"ADDRESS_EVENT"}`, object: "42",
			eventType: "ADDRESS_EVENT"},
		"wise": {
			body: `{"subscription_id":"mine","event_type":"transfers#state-change","sent_at":"$TRY",` +
				`"data":{"resource":{"id":42,"type":"transfer"},"current_state":"$STATUS"}}`,
			done: "outgoing_payment_sent", late: "processing", object: "42", eventType: "transfers#state-change", expect: "subscription_id",
		},
	}
	maps.Copy(all, processorIntegrations())
	return all
}
