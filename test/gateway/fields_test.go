package gateway_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/test/internal/apptest"
)

func verifierOf(t *testing.T, preset string) *scheme.Verifier {
	t.Helper()
	keys := []keyring.Key{{ID: "v1", Secret: keyring.NewSecret(secret)}}
	return testenv.Must(scheme.NewVerifier(testenv.Must(scheme.Preset(preset))(t), keys, scheme.Policy{}))(t)
}

func (c wholeRequest) request() scheme.Request {
	return scheme.Request{
		Method: c.method, URL: "https://pay.example/h?" + c.query, Header: c.header, Body: []byte(c.body), At: time.Now(),
	}
}

func TestHintsNeedTheirKey(t *testing.T) {
	t.Parallel()
	for name, sign := range hintSigners() {
		v := verifierOf(t, name)
		if _, err := v.Verify(t.Context(), sign(secret, "paid").request()); err != nil || !v.Scheme().OnlyHints() {
			t.Errorf("%s: got %v for a genuine hint", name, err)
		}
		if _, err := v.Verify(t.Context(), sign("another key", "paid").request()); (err != nil) != v.Scheme().NeedsKeys() {
			t.Errorf("%s: got %v for another key", name, err)
		}
		sample := scheme.Request{Method: http.MethodPost, URL: "https://pay.example/h", At: time.Now()}
		sample.Body, sample.Header = v.Scheme().Sample("1")
		proof := testenv.Must(v.Verify(t.Context(), testenv.Must(v.Sign(sample, ""))(t)))(t)
		if hints, err := proof.Hints(); len(hints) != 1 || hints[0].Kind != "payment" {
			t.Errorf("%s: the sample names %v, %v", name, hints, err)
		}
	}
}

// Each case has the status of a paid payment and an earlier one, if the provider sends any.
func TestFieldPresets(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ paid, earlier, answer, message, identity string }{
		"blockonomics": {"2", "0", "", "bc1q:42 payment.paid 0.00052", "ed2ac7b010c6dd34"},
		"xendit":       {"PAID", "PENDING", "", "42 payment.paid 20.00", "edad5dd9ed9caea7"},
		"flutterwave":  {"successful", "pending", "", "42 payment.paid 20.00", "1c570765b4e2ec9c"},
		"transak":      {"COMPLETED", "PROCESSING", "", "42 payment.paid 20.00", "b1a43f8401c8199e"},
		"robokassa":    {"", "", "OK1001", "1001 payment.paid", "e1e73519a1a69b6d"},
		"tbank":        {"CONFIRMED", "AUTHORIZED", "OK", "42 payment.paid 20.00", "3f67d8a90524a3cc"},
		"yoomoney":     {"false", "true", "", "42 payment.paid 20.00", "f77034e81bc9a80b"},
		"liqpay":       {"success", "processing", "", "42 payment.paid 20.00", "49ea8eb9927d02eb"},
		"wayforpay":    {"Approved", "Pending", `"status":"accept"`, "1001 payment.paid 20.50", "e1f28d6b3320c0a1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x, sign := openTillOf(t, "provider: "+name, keys), fieldSigners()[name]
			accepts := func(request wholeRequest, answer string) {
				t.Helper()
				if got := x.receive(request); got.Status != http.StatusOK || !strings.Contains(got.Body, cmp.Or(c.answer, answer)) {
					t.Fatalf("got %d %s", got.Status, got.Body)
				}
			}
			x.receive(sign("another key", c.paid)).Want(t, http.StatusUnauthorized, "unauthorized")
			accepts(sign(secret, c.paid), "ok")
			accepts(sign(secret, c.paid), "duplicate")
			events := 1
			if c.earlier != "" {
				accepts(sign(secret, c.earlier), "ok")
				events++
			}
			x.hears(c.message)
			if stored := slices.DeleteFunc(x.events(""), isMessage); len(stored) != events {
				t.Errorf("stored %+v, want %d events", stored, events)
			}

			// Stores keep these identities for ever, so they must never change.
			v := verifierOf(t, name)
			proof := testenv.Must(v.Verify(t.Context(), sign(secret, c.paid).request()))(t)
			e := proof.Event()
			reread, identified := v.Reread(proof.Body())
			if got := toHex(e.Identity[:8]); got != c.identity || !identified || reread.Identity != e.Identity {
				t.Errorf("the identity is %s, and %x from the stored body", got, reread.Identity)
			}
		})
	}
}

func isMessage(e api.EventSummary) bool { return strings.HasPrefix(e.Type, "payment.") }

func openTillOf(t *testing.T, settings ...string) *till {
	t.Helper()
	app := apptest.New(t, nil)
	return &till{rig: start(t, source(append(settings, to(app, "format: payment"))...)), app: app}
}

func TestBlockBee(t *testing.T) {
	t.Parallel()
	keys, sign := blockBeeSigner(t)
	app := apptest.New(t, nil)
	settings := []string{"provider: blockbee", keys, "expect: {address_out: mine}", to(app, "")}
	r := start(t, source(settings...))
	const query = "order_id=1001&uuid=42&address_out=mine&value_coin=0.5&coin=btc&txid_in=a%2Fb&pending="
	get := func(address, query string) wholeRequest {
		return wholeRequest{method: http.MethodGet, query: query, header: sign(address + "?" + query), body: "value_coin=9"}
	}

	// A proxy has changed the URL, and public_url is set only afterwards.
	r.receive(get("https://pay.example/h", query+"1")).Want(t, http.StatusUnauthorized, "unauthorized")
	testenv.Check(t, r.reload(source(append(settings, "public_url: "+publicURL)...)))
	r.recovers("", 1, 0, 0)
	r.receive(get("https://pay.example/h", query+"0")).Want(t, http.StatusOK, "*ok*")
	for i, got := range app.Await(2) {
		if got.Body != query+[]string{"1", "0"}[i] || got.Header.Get("Content-Type") != "application/x-www-form-urlencoded" {
			t.Errorf("the app got %q with %v", got.Body, got.Header)
		}
	}
	r.post(sign(query+"0"), query+"0").Want(t, http.StatusOK, "*ok*")

	other := strings.Replace(query, "42", "43", 1) + "0"
	r.receive(get("https://other.example/h", other)).Want(t, http.StatusUnauthorized, "unauthorized")
	r.receive(get("https://pay.example/h", other+"&address_out=theirs")).Want(t, http.StatusUnauthorized, "unauthorized")
	r.refuses(sign("https://other.example/h?"+other), "https://other.example/h?"+other, "malformed_body")
	// Anyone can choose the start of the query, and the provider signs it.
	asJSON := `{"uuid":"44","address_out":"mine","value_coin":9,"coin":"btc","pending":0,"x":"&address_out=theirs&y="}`
	r.receive(get("https://pay.example/h", asJSON)).Want(t, http.StatusUnauthorized, "unauthorized")
	if events := r.events(""); len(events) != 2 {
		t.Errorf("stored %+v", events)
	}
}

// Stores keep this identity for ever, so it must never change.
func TestBlockBeeIdentity(t *testing.T) {
	t.Parallel()
	s := testenv.Must(scheme.Preset("blockbee"))(t)
	v := testenv.Must(scheme.NewVerifier(s, nil, scheme.Policy{InsecureAnyAccount: true}))(t)
	for _, body := range []string{"uuid=42&pending=0&confirmations=1", "confirmations=2&pending=0&uuid=42"} {
		if e, identified := v.Reread([]byte(body)); !identified || toHex(e.Identity[:8]) != "b2c671f02c8ac281" {
			t.Errorf("the identity of %s is %x", body, e.Identity[:8])
		}
	}
}

func TestOnlySomeProvidersMayUseGet(t *testing.T) {
	t.Parallel()
	for preset, c := range map[string]struct{ method, allow string }{
		"xendit": {http.MethodGet, "POST"}, "blockonomics": {http.MethodPost, "GET"}, "robokassa": {http.MethodPut, "POST, GET"},
	} {
		got := start(t, source("provider: "+preset, keys)).do(c.method, "/hooks/shop", nil, "")
		if got.Status != http.StatusMethodNotAllowed || got.Header.Get("Allow") != c.allow {
			t.Errorf("%s: got %d with %v", preset, got.Status, got.Header)
		}
	}
}

func TestTokensAreNeverKeptButCanBeRecovered(t *testing.T) {
	t.Parallel()
	const token, mistyped = "hunter2-right", "hunter2-mistyped"
	const inField = "scheme: {algorithm: token, signature: {field: token}, event_id: id}"
	for name, c := range map[string]struct {
		scheme string
		sign   fieldSigner
	}{
		"query":  {"provider: blockonomics", fieldSigners()["blockonomics"]},
		"header": {"provider: flutterwave", fieldSigners()["flutterwave"]},
		"form":   {inField, hintSigners()["coingate"]},
		"JSON": {inField, func(key, status string) wholeRequest {
			return posted(`{"token":"` + key + `","id":` + status + `.50}`)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := apptest.New(t, nil)
			r := start(t, source(c.scheme, wrongKey, to(app, "")))
			echoed, misnamed := c.sign(token, "2"), c.sign(token, "1")
			echoed.header = testenv.Header("X-Request-Line", "GET /?secret="+token, "Verif-Hash", token)
			rename := strings.NewReplacer("secret=", "secert=", "token=", "tokn=", `"token"`, `"tokn"`)
			misnamed.query, misnamed.body, misnamed.header = rename.Replace(misnamed.query), rename.Replace(misnamed.body), nil
			for _, request := range []wholeRequest{echoed, c.sign(mistyped, "1"), misnamed} {
				r.receive(request).Want(t, http.StatusUnauthorized, "unauthorized")
			}
			testenv.Check(t, r.reload(source(c.scheme, "keys: [{id: v1, secret: "+token+"}]", to(app, ""))))
			var seen []string
			for _, listed := range ask[api.Rejections](r, "GET rejections").Rejections {
				kept := ask[api.Rejection](r, fmt.Sprint("GET rejections/", listed.ID))
				seen = append(seen, fmt.Sprint(kept), string(kept.Body))
				// What is kept in the token's place must not work as a token.
				replay := c.sign("", "2")
				replay.header = kept.Header
				r.receive(replay).Want(t, http.StatusUnauthorized, "unauthorized")
			}
			r.recovers("", 1, 0, 5)
			r.receive(c.sign(token, "2")).Want(t, http.StatusOK, "duplicate")
			seen = append(seen, fmt.Sprint(app.Await(1), r.log.Lines("request")))
			if all := strings.Join(seen, "\n"); strings.Contains(all, "hunter2") {
				t.Errorf("a token is in %s", all)
			}
		})
	}
}

func TestMovedDigitsAreNoMoney(t *testing.T) {
	t.Parallel()
	genuine := fieldSigners()["tbank"](secret, "CONFIRMED")
	moved := func(pairs ...string) wholeRequest { return posted(strings.NewReplacer(pairs...).Replace(genuine.body)) }
	larger := moved(`2000,"CardId":512`, `20005,"CardId":12`)
	otherPayment := moved(`"PaymentId":42`, `"PaymentId":4,"RebillId":2`, `"OrderId":"1001"`, `"OrderId":"100","Pan":"1"`)

	x := openTillOf(t, "provider: tbank", keys)
	for _, request := range []wholeRequest{genuine, larger, otherPayment} {
		x.receive(request).Want(t, http.StatusOK, "OK")
	}
	x.hears("42 payment.paid 20.00")

	x = openTillOf(t, "provider: tbank", keys, "require_order: true")
	x.register("1001", `{"amount":"20.00","currency":"RUB"}`)
	x.receive(larger).Want(t, http.StatusOK, "OK")
	x.hears("42 payment.review amount_differs 0.00")
}

func TestAnAlteredCopyCannotHideTheGenuineOne(t *testing.T) {
	t.Parallel()
	genuine := fieldSigners()["tbank"](secret, "CONFIRMED")
	r := start(t, source("provider: tbank", keys))
	otherOrder := posted(strings.Replace(genuine.body, `"OrderId":"1001"`, `"OrderId":"100","Pan":"1"`, 1))
	for _, request := range []wholeRequest{otherOrder, otherOrder, genuine} {
		r.receive(request).Want(t, http.StatusOK, "OK")
	}
	kept := ask[api.Rejections](r, "GET rejections").Rejections
	if len(kept) != 1 || string(ask[api.Rejection](r, fmt.Sprint("GET rejections/", kept[0].ID)).Body) != genuine.body {
		t.Fatalf("kept %+v", kept)
	}
	testenv.Contains(t, kept[0].Detail, "one of them is altered")
	if events := r.events(""); len(events) != 1 {
		t.Errorf("stored %+v", events)
	}
}

func TestMisdirectedTokensAreNotKept(t *testing.T) {
	t.Parallel()
	const token = "hunter2/right"
	const tokenKeys = "keys: [{id: v1, secret: " + token + "}]"
	r := start(t, source("provider: robokassa", keys)+"  other: {provider: generic, "+keys+"}\n"+
		"  tokens: {scheme: {algorithm: token, signature: {header: X-Shop}}, "+tokenKeys+"}\n")
	for _, path := range []string{"/hooks/shop&secret=", "/hooks/shop%3Fsecret=", "/hooks/shop/secret="} {
		r.do(http.MethodGet, path+token, nil, "").Want(t, http.StatusNotFound, "no such source")
	}
	r.receive(fieldSigners()["blockonomics"]("hunter2-mistyped", "2")).Want(t, http.StatusUnauthorized, "unauthorized")
	for _, request := range []wholeRequest{
		hintSigners()["coingate"](token, "paid"), posted(`{"token":"` + token + `"}`), posted("{}", "X-Shop", token),
	} {
		r.do(request.method, "/hooks/other", request.header, request.body).Want(t, http.StatusUnauthorized, "unauthorized")
	}
	r.do(http.MethodPost, "/hooks/tokens", testenv.Header("X-Shpo", token), "{}").Want(t, http.StatusUnauthorized, "unauthorized")
	if kept := ask[api.Rejections](r, "GET rejections").Rejections; len(kept) != 5 {
		t.Errorf("kept %+v", kept)
	}
	r.wantNotOnDisk("hunter2")
	testenv.Eventually(t, "the log lines", func() bool { return len(r.log.Lines("no such source")) == 3 })
	if all := fmt.Sprint(r.log.Lines("no such source"), r.log.Lines("request")); strings.Contains(all, "hunter2") {
		t.Errorf("a token is in %s", all)
	}
}
