package gateway_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"

	"github.com/postern/postern/internal/testenv"
)

// This file has the signers and the integrations of payment processors that sign the whole body.

func publicPEM(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

func processorSigners(t *testing.T, rsaKey *rsa.PrivateKey, ecKey *ecdsa.PrivateKey) map[string]signer {
	sha256Of := func(message string) []byte { return mac(sha256.New, secret, message) }
	pemOf := func(key crypto.Signer) string {
		return publicPEM(testenv.Must(x509.MarshalPKIXPublicKey(key.Public()))(t))
	}
	signECDSA := func(key *ecdsa.PrivateKey, message string) string {
		return toBase64(testenv.Must(ecdsa.SignASN1(rand.Reader, key, sum(sha256.New, message)))(t))
	}
	// The standard library signs on this curve, so the library that verifies does not judge its own signatures.
	k1Key := testenv.Must(secp256k1.GeneratePrivateKey())(t)
	k1Header := testenv.Must(hex.DecodeString("3056301006072a8648ce3d020106052b8104000a034200"))(t)
	k1PEM := publicPEM(append(k1Header, k1Key.PubKey().SerializeUncompressed()...))

	return map[string]signer{
		"bvnk":          overBody("X-Signature", "", sha256.New, toBase64),
		"lemonsqueezy":  overBody("X-Signature", "", sha256.New, toHex),
		"authorize-net": overBody("X-ANET-Signature", "sha512=", sha512.New, func(b []byte) string { return strings.ToUpper(toHex(b)) }),
		"triple-a": withSecret(func(_, body string, at time.Time) []string {
			return []string{"Triplea-Signature", "t=" + seconds(at) + ",v1=" + toHex(sha256Of(seconds(at)+"."+body))}
		}),
		"xrocket": withSecret(func(_, body string, _ time.Time) []string {
			return []string{"Rocket-Pay-Signature", toHex(mac(sha256.New, string(sum(sha256.New, secret)), body))}
		}),
		"airwallex": withSecret(func(_, body string, at time.Time) []string {
			return []string{"X-Timestamp", millis(at), "X-Signature", toHex(sha256Of(millis(at) + body))}
		}),
		"cashfree": withSecret(func(_, body string, at time.Time) []string {
			return []string{"X-Webhook-Timestamp", millis(at), "X-Webhook-Signature", toBase64(sha256Of(millis(at) + body))}
		}),
		"dlocal": withSecret(func(_, body string, at time.Time) []string {
			date := at.UTC().Format("2006-01-02T15:04:05.000Z")
			return []string{"X-Date", date, "Authorization", "V2-HMAC-SHA256, Signature: " + toHex(sha256Of(account+date+body))}
		}),
		"monobank": inHeaders("public_key: "+toBase64([]byte(pemOf(ecKey))), func(_, body string, _ time.Time) []string {
			return []string{"X-Sign", signECDSA(ecKey, body)}
		}),
		"bridge-xyz": inHeaders("public_key: "+strconv.Quote(pemOf(rsaKey)), func(_, body string, at time.Time) []string {
			signature := rsaSign(t, rsaKey, crypto.SHA256, string(sum(sha256.New, millis(at)+"."+body)))
			return []string{"X-Webhook-Signature", "t=" + millis(at) + ",v0=" + toBase64(signature)}
		}),
		"ramp-network": inHeaders("public_key: "+strconv.Quote(k1PEM), func(_, body string, _ time.Time) []string {
			// Go writes the keys of a map in order, at every depth.
			var event map[string]any
			testenv.Check(t, json.Unmarshal([]byte(body), &event))
			return []string{"X-Body-Signature", signECDSA(k1Key.ToECDSA(), string(testenv.Must(json.Marshal(event))(t)))}
		}),
	}
}

func processorIntegrations() map[string]integration {
	return map[string]integration{
		"airwallex": {
			body: `{"id":"$ID","name":"payment_intent.x","n":$TRY,"data":{"object":{"id":"42","status":"$STATUS"}}}`,
			done: "SUCCEEDED", late: "REQUIRES_CAPTURE", object: "42", eventType: "payment_intent.x",
		},
		"authorize-net": {
			body: `{"notificationId":"$ID","eventType":"net.authorize.payment.x","n":$TRY,` +
				`"payload":{"entityName":"transaction","id":"42"}}`,
			object: "42", eventType: "net.authorize.payment.x",
		},
		"bridge-xyz": {
			body: `{"event_id":"$ID","event_category":"transfer","event_type":"transfer.updated","n":$TRY,` +
				`"event_object_id":"42","event_object":{"state":"$STATUS"}}`,
			done: "payment_processed", late: "funds_received", object: "42", eventType: "transfer.updated", window: true,
		},
		"bvnk": {
			body: `{"event":"bvnk:payment:crypto:status-change","eventId":"$ID","timestamp":"$TRY",` +
				`"data":{"uuid":"42","status":"$STATUS"}}`,
			done: "COMPLETE", late: "PROCESSING", object: "42", eventType: "bvnk:payment:crypto:status-change",
		},
		"cashfree": {
			body: `{"type":"PAYMENT_X","event_time":"$TRY","data":{"payment":{"cf_payment_id":"42","payment_status":"$STATUS"}}}`,
			done: "SUCCESS", late: "FAILED", object: "42", eventType: "PAYMENT_X",
		},
		"dlocal": {body: `{"id":"42","status":"$STATUS"}`, done: "PAID", late: "PENDING", object: "42", eventType: "PAID"},
		"lemonsqueezy": {
			body: `{"meta":{"event_name":"order_created"},"data":{"type":"orders","id":"42",` +
				`"attributes":{"status":"$STATUS","updated_at":"$ID","urls":{"receipt":"r$TRY"}}}}`,
			done: "paid", late: "pending", object: "42", eventType: "order_created",
		},
		"monobank": {body: `{"invoiceId":"42","status":"$STATUS","modifiedDate":"2026-01-01T00:00:00Z"}`,
			done: "success", late: "processing", object: "42", eventType: "success"},
		"ramp-network": {body: `{"type":"$STATUS","purchase":{"receiverAddress":"mine","id":"42"}}`,
			done: "RELEASED", late: "CREATED", object: "42", eventType: "RELEASED", expect: "purchase.receiverAddress"},
		"triple-a": {body: `{"event":"payment","payment_reference":"42","payment_tier":"$STATUS","payment_crypto_amount":1.5}`,
			done: "good", late: "hold", object: "42", eventType: "payment", window: true},
		"xrocket": {
			body: `{"type":"invoicePay","timestamp":"$TRY","data":{"id":42,"status":"$STATUS","payment":{"userId":7,"paid":"$ID"}}}`,
			done: "paid", late: "active", unranked: true, object: "42", eventType: "invoicePay",
		},
	}
}

func similarProcessorEvents() []series {
	two := []string{"1", "2"}
	return []series{
		{"parts of a short payment", "triple-a", `{"payment_reference":"42","payment_tier":"short","payment_crypto_amount":$X}`, two},
		{"payers of one invoice", "xrocket",
			`{"type":"invoicePay","timestamp":"$TRY","data":{"id":42,"activationsLeft":$TRY,"payment":{"userId":$X,"paid":"t"}}}`, two},
		{"refunds in one second", "monobank", `{"invoiceId":"42","status":"reversed","modifiedDate":"t","finalAmount":$X}`, two},
		{"refunds of one payment", "cashfree",
			`{"type":"REFUND_STATUS_WEBHOOK","data":{"refund":{"cf_payment_id":42,"cf_refund_id":$X,"refund_status":"SUCCESS"}}}`, two},
		{"an order and an invoice", "lemonsqueezy",
			`{"meta":{"event_name":"x"},"data":{"type":"$X","id":"42","attributes":{"updated_at":"t"}}}`,
			[]string{"orders", "subscription-invoices"}},
	}
}
