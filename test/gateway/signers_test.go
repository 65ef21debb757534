package gateway_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/md5" //nolint:gosec // A provider's choice.
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1" //nolint:gosec // A provider's choice.
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"hash"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/crypto/sha3"

	"github.com/postern/postern/internal/testenv"
)

// These sign as each provider documents it, and share no code with the presets.

// A signer has the key's setting, and signs one attempt at the event with that id.
type signer struct {
	key  string
	sign func(id, body string, at time.Time) (http.Header, string)
}

const (
	publicURL = "https://pay.example/h?x=1"
	account   = "account1"
	hexSecret = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
)

var (
	toHex    = hex.EncodeToString
	toBase64 = base64.StdEncoding.EncodeToString
)

func seconds(at time.Time) string { return strconv.FormatInt(at.Unix(), 10) }
func millis(at time.Time) string  { return strconv.FormatInt(at.UnixMilli(), 10) }

// inHeaders is a signer that leaves the body as it is.
func inHeaders(key string, headers func(id, body string, at time.Time) []string) signer {
	return signer{key, func(id, body string, at time.Time) (http.Header, string) {
		return testenv.Header(headers(id, body, at)...), body
	}}
}

func withSecret(headers func(id, body string, at time.Time) []string) signer {
	return inHeaders("secret: "+secret, headers)
}

// overBody is the commonest scheme: an HMAC of the body, in one header.
func overBody(name, prefix string, function func() hash.Hash, encode func([]byte) string, more ...string) signer {
	return withSecret(func(_, body string, _ time.Time) []string {
		return append(slices.Clip(more), name, prefix+encode(mac(function, secret, body)))
	})
}

// inField puts a signature of the JSON body into it.
func inField(name string, sign func(body string) []byte) signer {
	return signer{"secret: " + secret, func(_, body string, _ time.Time) (http.Header, string) {
		return nil, `{"` + name + `":"` + toHex(sign(body)) + `",` + body[1:]
	}}
}

func sum(function func() hash.Hash, message string) []byte {
	h := function()
	h.Write([]byte(message))
	return h.Sum(nil)
}

func secretSigners(t *testing.T) map[string]signer {
	sha256Of := func(message string) []byte { return mac(sha256.New, secret, message) }
	standard := withSecret(func(id, body string, at time.Time) []string {
		signature := testenv.Must(testenv.Must(standardwebhooks.NewWebhook(secret))(t).Sign(id, at, []byte(body)))(t)
		return []string{"Webhook-Id", id, "Webhook-Timestamp", seconds(at), "Webhook-Signature", signature}
	})
	md5Signer := inField("sign", func(body string) []byte { return sum(md5.New, toBase64([]byte(body))+secret) })
	adyenKey := string(testenv.Must(hex.DecodeString(hexSecret))(t))
	return map[string]signer{
		"alchemy":           overBody("X-Alchemy-Signature", "", sha256.New, toHex),
		"bitgo":             overBody("X-Signature-Sha256", "", sha256.New, toHex),
		"bitpay":            overBody("X-Signature", "", sha256.New, toBase64),
		"btcpay":            overBody("BTCPay-Sig", "sha256=", sha256.New, toHex),
		"checkout-com":      overBody("Cko-Signature", "", sha256.New, toHex),
		"cloudpayments":     overBody("Content-HMAC", "", sha256.New, toBase64),
		"coinbase-commerce": overBody("X-CC-Webhook-Signature", "", sha256.New, toHex),
		"coinpayments-ipn":  overBody("HMAC", "", sha512.New, toHex),
		"coinspaid":         overBody("X-Processing-Signature", "", sha512.New, toHex),
		"github":            overBody("X-Hub-Signature-256", "sha256=", sha256.New, toHex, "X-GitHub-Event", "push"),
		"gocardless":        overBody("Webhook-Signature", "", sha256.New, toHex),
		"mollie":            overBody("X-Mollie-Signature", "sha256=", sha256.New, toHex),
		"oxapay":            overBody("HMAC", "", sha512.New, toHex),
		"paystack":          overBody("X-Paystack-Signature", "", sha512.New, toHex),
		"razorpay":          overBody("X-Razorpay-Signature", "", sha256.New, toHex),
		"shopify":           overBody("X-Shopify-Hmac-Sha256", "", sha256.New, toBase64, "X-Shopify-Topic", "orders/paid"),
		"tatum":             overBody("X-Payload-Hash", "", sha512.New, toBase64),
		"cryptomus":         md5Signer,
		"heleket":           md5Signer,
		"gitlab":            standard,
		"standard-webhooks": standard,
		"plisio-json":       inField("verify_hash", func(body string) []byte { return mac(sha1.New, secret, body) }),
		"generic": withSecret(func(_, body string, at time.Time) []string {
			return []string{"X-Timestamp", seconds(at), "X-Signature", toHex(sha256Of(seconds(at) + "." + body))}
		}),
		"stripe": withSecret(func(_, body string, at time.Time) []string {
			return []string{"Stripe-Signature", stripe(time.Until(at), body).Get("Stripe-Signature")}
		}),
		"paddle": withSecret(func(_, body string, at time.Time) []string {
			return []string{"Paddle-Signature", "ts=" + seconds(at) + ";h1=" + toHex(sha256Of(seconds(at)+":"+body))}
		}),
		"moonpay": withSecret(func(_, body string, at time.Time) []string {
			return []string{"Moonpay-Signature-V2", "t=" + seconds(at) + ",s=" + toHex(sha256Of(seconds(at)+"."+body))}
		}),
		"revolut": withSecret(func(_, body string, at time.Time) []string {
			return []string{"Revolut-Request-Timestamp", millis(at), "Revolut-Signature",
				"v1=" + toHex(sha256Of("v1."+millis(at)+"."+body))}
		}),
		"square": withSecret(func(_, body string, _ time.Time) []string {
			return []string{"X-Square-Hmacsha256-Signature", toBase64(sha256Of(publicURL + body))}
		}),
		"quicknode": withSecret(func(_, body string, at time.Time) []string {
			nonce := rand.Text()
			return []string{"X-QN-Nonce", nonce, "X-QN-Timestamp", seconds(at), "X-QN-Signature",
				toHex(sha256Of(nonce + seconds(at) + body))}
		}),
		"coinbase-cdp": withSecret(func(id, body string, at time.Time) []string {
			const names = "x-event-id x-event-type"
			signature := toHex(sha256Of(seconds(at) + "." + names + "." + id + ".transfers.updated." + body))
			return []string{"X-Event-Id", id, "X-Event-Type", "transfers.updated", "X-Hook0-Signature",
				"t=" + seconds(at) + ",h=" + names + ",v1=" + signature}
		}),
		"coinpayments-v2": withSecret(func(_, body string, at time.Time) []string {
			when := at.UTC().Format("2006-01-02T15:04:05")
			signature := toBase64(sha256Of("\xef\xbb\xbfPOST" + publicURL + "client1" + when + body))
			return []string{"X-CoinPayments-Client", "client1", "X-CoinPayments-Timestamp", when, "X-CoinPayments-Signature", signature}
		}),
		"cryptopay": withSecret(func(_, body string, _ time.Time) []string {
			return []string{"Crypto-Pay-Api-Signature", toHex(mac(sha256.New, string(sum(sha256.New, secret)), body))}
		}),
		"moralis": withSecret(func(_, body string, _ time.Time) []string {
			return []string{"X-Signature", "0x" + toHex(sum(sha3.NewLegacyKeccak256, body+secret))}
		}),
		"nowpayments": withSecret(func(_, body string, _ time.Time) []string {
			var members map[string]json.RawMessage
			testenv.Check(t, json.Unmarshal([]byte(body), &members))
			return []string{"X-Nowpayments-Sig", toHex(mac(sha512.New, secret, string(testenv.Must(json.Marshal(members))(t))))}
		}),
		"adyen-header": inHeaders("secret: "+hexSecret, func(_, body string, _ time.Time) []string {
			return []string{"HmacSignature", toBase64(mac(sha256.New, adyenKey, body))}
		}),
		// Its body is written as psp:original:code:success:date, an item a line. The account may follow.
		"adyen": {"secret: " + hexSecret, func(_, lines string, _ time.Time) (http.Header, string) {
			var items []string
			for line := range strings.SplitSeq(lines, "\n") {
				f := strings.Split(line+":Shop", ":")
				signed := strings.Join([]string{f[0], f[1], f[5], "order", "42", "EUR", f[2], f[3]}, ":")
				signature := toBase64(mac(sha256.New, adyenKey, signed))
				items = append(items, fmt.Sprintf(`{"NotificationRequestItem":{"pspReference":%q,`+
					`"originalReference":%q,"eventCode":%q,"success":%q,"eventDate":%q,`+
					`"merchantAccountCode":%q,"merchantReference":"order","amount":{"value":42,"currency":"EUR"},`+
					`"additionalData":{"hmacSignature":%q}}}`,
					f[0], f[1], f[2], f[3], f[4], f[5], signature))
			}
			return nil, `{"notificationItems":[` + strings.Join(items, ",") + `]}`
		}},
		"plisio": {"secret: " + secret, func(_, body string, _ time.Time) (http.Header, string) {
			form := testenv.Must(url.ParseQuery(body))(t)
			text := fmt.Appendf(nil, "a:%d:{", len(form))
			for _, name := range slices.Sorted(maps.Keys(form)) {
				text = fmt.Appendf(text, "s:%d:%q;s:%d:%q;", len(name), name, len(form.Get(name)), form.Get(name))
			}
			return nil, body + "&verify_hash=" + toHex(mac(sha1.New, secret, string(text)+"}"))
		}},
	}
}

func jwks(kid string, key *rsa.PrivateKey) string {
	return `{"keys":[{"kty":"RSA","kid":"` + kid + `","e":"AQAB","n":"` + base64.RawURLEncoding.EncodeToString(key.N.Bytes()) + `"}]}`
}

func rsaSign(t *testing.T, key *rsa.PrivateKey, function crypto.Hash, message string) []byte {
	return testenv.Must(rsa.SignPKCS1v15(nil, key, function, sum(function.New, message)))(t)
}

func detachedJWS(t *testing.T, kid string, key *rsa.PrivateKey, body string) string {
	encode := base64.RawURLEncoding.EncodeToString
	header := encode([]byte(`{"alg":"RS512","kid":"` + kid + `"}`))
	return header + ".." + encode(rsaSign(t, key, crypto.SHA512, header+"."+encode([]byte(body))))
}

// allSigners has each public key in the form that its provider shows.
func allSigners(t *testing.T) map[string]signer {
	rsaKey := testenv.Must(rsa.GenerateKey(rand.Reader, 2048))(t)
	ecKey := testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	edPublic, edKey, err := ed25519.GenerateKey(nil)
	testenv.Check(t, err)
	rsaPEM := "public_key: " + strconv.Quote(string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY",
		Bytes: testenv.Must(x509.MarshalPKIXPublicKey(rsaKey.Public()))(t)})))
	rsaOver := func(name string, function crypto.Hash) signer {
		return inHeaders(rsaPEM, func(_, body string, _ time.Time) []string {
			return []string{name, toBase64(rsaSign(t, rsaKey, function, body))}
		})
	}
	signers := secretSigners(t)
	maps.Copy(signers, processorSigners(t, rsaKey, ecKey))
	maps.Copy(signers, map[string]signer{
		"wise":              rsaOver("X-Signature-SHA256", crypto.SHA256),
		"fireblocks-legacy": rsaOver("Fireblocks-Signature", crypto.SHA512),
		"fireblocks": inHeaders("public_key: "+jwks("k1", rsaKey), func(_, body string, _ time.Time) []string {
			return []string{"Fireblocks-Webhook-Signature", detachedJWS(t, "k1", rsaKey, body)}
		}),
		"binance-pay": inHeaders(rsaPEM, func(_, body string, at time.Time) []string {
			nonce := rand.Text()
			signature := toBase64(rsaSign(t, rsaKey, crypto.SHA256, millis(at)+"\n"+nonce+"\n"+body+"\n"))
			return []string{"BinancePay-Timestamp", millis(at), "BinancePay-Nonce", nonce, "BinancePay-Signature", signature}
		}),
		"circle": inHeaders("public_key: "+toBase64(testenv.Must(x509.MarshalPKIXPublicKey(ecKey.Public()))(t)),
			func(_, body string, _ time.Time) []string {
				return []string{"X-Circle-Key-Id", "k1", "X-Circle-Signature",
					toBase64(testenv.Must(ecdsa.SignASN1(rand.Reader, ecKey, sum(sha256.New, body)))(t))}
			}),
		"cobo": inHeaders("public_key: "+toHex(edPublic), func(_, body string, at time.Time) []string {
			digest := sum(sha256.New, string(sum(sha256.New, body+"|"+millis(at))))
			return []string{"BIZ_TIMESTAMP", millis(at), "BIZ_RESP_SIGNATURE", toHex(ed25519.Sign(edKey, digest))}
		}),
	})
	return signers
}
