package gateway_test

import (
	"crypto"
	"crypto/md5" //nolint:gosec // A provider's choice.
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1" //nolint:gosec // A provider's choice.
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/verify/presets"
)

// These providers sign single fields or the query, or send a token. Their callbacks are made here as each provider
// documents them, with no code of the presets.

// A wholeRequest is a callback with its method and query.
type wholeRequest struct {
	method, query string
	header        http.Header
	body          string
}

func (r *rig) receive(c wholeRequest) testenv.Answer {
	r.t.Helper()
	return r.do(c.method, strings.TrimSuffix("/hooks/shop?"+c.query, "?"), c.header, c.body)
}

func posted(body string, header ...string) wholeRequest {
	return wholeRequest{method: http.MethodPost, header: testenv.Header(header...), body: body}
}

// A fieldSigner makes a callback about payment 42 of order 1001, with the given key and status.
type fieldSigner func(key, status string) wholeRequest

func hintSigners() map[string]fieldSigner {
	return map[string]fieldSigner{
		"yookassa": func(_, status string) wholeRequest {
			return posted(`{"event":"payment.` + status + `","object":{"id":"42","status":"` + status + `"}}`)
		},
		"strike": func(key, _ string) wholeRequest {
			const body = `{"id":"e1","eventType":"invoice.updated","data":{"entityId":"42","changes":["state"]}}`
			return posted(body, "X-Webhook-Signature", strings.ToUpper(toHex(mac(sha256.New, key, body))))
		},
		"mollie-classic": func(_, _ string) wholeRequest { return posted("id=tr_42") },
		"coingate": func(key, status string) wholeRequest {
			return posted("id=42&token=" + url.QueryEscape(key) + "&order_id=1001&status=" + status)
		},
		"opennode": func(key, status string) wholeRequest {
			return posted("id=42&status=" + status + "&hashed_order=" + toHex(mac(sha256.New, key, "42")))
		},
		"mercadopago": func(key, _ string) wholeRequest {
			now := seconds(time.Now())
			c := posted(`{"type":"payment","data":{"id":"42"}}`, "X-Request-Id", "r1",
				"X-Signature", "ts="+now+",v1="+toHex(mac(sha256.New, key, "id:42;request-id:r1;ts:"+now+";")))
			c.query = "data.id=42&type=payment"
			return c
		},
		"midtrans": func(key, status string) wholeRequest {
			return posted(fmt.Sprintf(`{"order_id":"1001","transaction_id":"42","status_code":"200","gross_amount":"20.00",`+
				`"currency":"IDR","transaction_status":%q,"signature_key":"%x"}`, status, sum(sha512.New, "100120020.00"+key)))
		},
	}
}

// fieldSigners leaves out BlockBee, which has a key pair.
func fieldSigners() map[string]fieldSigner {
	return map[string]fieldSigner{
		"blockonomics": func(key, status string) wholeRequest {
			query := "secret=" + url.QueryEscape(key) + "&status=" + status + "&addr=bc1q&value=52000&txid=42"
			return wholeRequest{method: http.MethodGet, query: query}
		},
		"xendit": func(key, status string) wholeRequest {
			return posted(`{"id":"42","external_id":"1001","status":"`+status+`","amount":20,"currency":"IDR"}`,
				"X-Callback-Token", key)
		},
		"flutterwave": func(key, status string) wholeRequest {
			return posted(`{"event":"charge.completed","data":{"id":42,"tx_ref":"1001","amount":20,"currency":"NGN",`+
				`"status":"`+status+`"}}`, "Verif-Hash", key)
		},
		"transak": func(key, status string) wholeRequest {
			return posted(`{"data":"` + signJWT(key, `{"eventID":"ORDER_`+status+`","webhookData":{"id":"42","status":"`+status+
				`","partnerOrderId":"1001","fiatAmount":20,"fiatCurrency":"GBP","isBuyOrSell":"BUY"}}`) + `"}`)
		},
		"robokassa": func(key, _ string) wholeRequest {
			return posted(fmt.Sprintf("OutSum=20.000000&InvId=1001&Fee=1&Shp_b=2&Shp_a=x%%3Ay&SignatureValue=%X",
				sum(md5.New, "20.000000:1001:"+key+":Shp_a=x:y:Shp_b=2")))
		},
		"tbank": func(key, status string) wholeRequest {
			return posted(fmt.Sprintf(`{"TerminalKey":"T1","OrderId":"1001","Success":true,"Status":%q,"PaymentId":42,`+
				`"Amount":2000,"CardId":512,"Data":{"a":"b"},"Token":"%x"}`,
				status, sum(sha256.New, "2000"+"512"+"1001"+key+"42"+status+"true"+"T1")))
		},
		"yoomoney": func(key, unaccepted string) wholeRequest {
			sorted := "amount=20.00&codepro=false&currency=643&datetime=2026-05-28T20%3A26%3A40Z&firstname=A%20B~&label=1001" +
				"&notification_type=p2p-incoming&operation_id=42&sender=&unaccepted=" + unaccepted
			return posted("sign=" + toHex(mac(sha256.New, key, sorted)) + "&" + strings.Replace(sorted, "%20", "+", 1))
		},
		"liqpay": func(key, status string) wholeRequest {
			data := toBase64([]byte(`{"payment_id":42,"action":"pay","status":"` + status +
				`","order_id":"1001","amount":20,"currency":"UAH"}`))
			return posted(url.Values{"data": {data}, "signature": {toBase64(sum(sha1.New, key+data+key))}}.Encode())
		},
		"wayforpay": func(key, status string) wholeRequest {
			return posted(fmt.Sprintf(`{"merchantAccount":"m","orderReference":"1001","amount":20.50,"currency":"UAH",`+
				`"authCode":"7","cardPan":"41**11","transactionStatus":%q,"reasonCode":1100,"fee":0,"merchantSignature":"%x"}`,
				status, mac(md5.New, key, "m;1001;20.5;UAH;7;41**11;"+status+";1100")),
				"Content-Type", "application/x-www-form-urlencoded")
		},
	}
}

func signJWT(key, claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"typ":"JWT","alg":"HS256"}`)) + "." + encode([]byte(claims))
	return signed + "." + encode(mac(sha256.New, key, signed))
}

// blockBeeSigner returns the source's keys, and a function that makes the header over a URL or a body.
func blockBeeSigner(t *testing.T) (keys string, sign func(text string) http.Header) {
	key := testenv.Must(rsa.GenerateKey(rand.Reader, 1024))(t) //nolint:gosec // BlockBee's key has this size.
	public := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: testenv.Must(x509.MarshalPKIXPublicKey(key.Public()))(t)})
	return "keys: [{id: v1, public_key: " + strconv.Quote(string(public)) + "}]", func(text string) http.Header {
		return testenv.Header("X-Ca-Signature", toBase64(rsaSign(t, key, crypto.SHA256, text)))
	}
}

// bodyPresets lists the presets that have no signer in this file, except PayPal, which only hints.
func bodyPresets() []string {
	return slices.DeleteFunc(presets.Names(), func(name string) bool {
		return hintSigners()[name] != nil || fieldSigners()[name] != nil || name == "blockbee" || name == "paypal"
	})
}
