package gateway_test

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func startPreset(t *testing.T, name string, s signer, settings ...string) *rig {
	t.Helper()
	settings = append(settings, "provider: "+name, "keys: [{id: v1, "+s.key+"}]", "public_url: "+publicURL, "account: "+account)
	if field := integrations()[name].expect; field != "" {
		settings = append(settings, "expect: {"+field+": mine}")
	}
	return start(t, source(settings...))
}

func TestEveryPreset(t *testing.T) {
	t.Parallel()
	signers := allSigners(t)
	for _, name := range bodyPresets() {
		t.Run(name, func(t *testing.T) {
			c, s := integrations()[name], signers[name]
			if c.body == "" || s.sign == nil {
				t.Fatal("this preset has no integration or no signer")
			}
			app := apptest.New(t, nil)
			r := startPreset(t, name, s, to(app, ""))
			sign := func(id, try, status string, age time.Duration) (http.Header, string) {
				return s.sign(id, strings.NewReplacer("$ID", id, "$TRY", try, "$STATUS", status).Replace(c.body), time.Now().Add(-age))
			}
			want := func(answer string) string { return *cmp.Or(c.answer, &answer) }

			header, body := sign("e1", "1", c.done, 0)
			r.post(header, body).Want(t, http.StatusOK, want("ok"))
			r.post(header, body).Want(t, http.StatusOK, want("duplicate"))
			altered := strings.NewReplacer("2", "3", "e1", "e2", "push", "pull", "paid", "void", "0x1", "0x2").Replace(body)
			r.post(header, altered).Want(t, http.StatusUnauthorized, "unauthorized")

			r.post(sign("e1", "2", c.done, time.Minute)).Want(t, http.StatusOK, want("duplicate"))
			if old := r.post(sign("e1", "3", c.done, 72*time.Hour)); (old.Status == http.StatusUnauthorized) != c.window {
				t.Errorf("a retry with an old timestamp got %d; it should be refused: %v", old.Status, c.window)
			}
			r.post(sign("e2", "1", c.late, 2*time.Minute)).Want(t, http.StatusOK, want("ok"))

			events := r.settled(model.Delivered, 2)
			if first := events[1]; len(r.events("")) != 2 || first.Type != c.eventType || first.Object != c.object ||
				!strings.HasSuffix(first.Status, c.done) {
				t.Errorf("of %d events the first is %+v", len(r.events("")), first)
			}
			second := app.Received()[slices.IndexFunc(app.Received(),
				func(d apptest.Received) bool { return d.ID() == events[0].ID })].Header
			if c.object != "" && second.Get("Postern-Sequence") != "2" ||
				(second.Get("Postern-Stale") == "true") != (c.late != "" && !c.unranked) {
				t.Errorf("the second event was delivered with %v", second)
			}
			if c.expect != "" {
				r.post(s.sign("e3", strings.NewReplacer("mine", "theirs", "$TRY", "1").Replace(c.body),
					time.Now())).Want(t, http.StatusUnauthorized, "unauthorized")
			}
			checkSample(t, r, s)
		})
	}
}

// checkSample has the gateway take what "postern send" would sign.
func checkSample(t *testing.T, r *rig, s signer) {
	t.Helper()
	v := r.Config().Sources[0].Verifier
	request := scheme.Request{Method: http.MethodPost, At: time.Now()}
	for _, id := range []string{"s1", "s2"} {
		request.Body, request.Header = v.Scheme().Sample(id)
		signed, err := v.Sign(request, "")
		if strings.HasPrefix(s.key, "public_key") {
			testenv.Contains(t, err.Error(), "only the provider can sign")
			return
		}
		testenv.Check(t, err)
		if line := r.logged(func() { r.post(signed.Header, string(signed.Body)) }); line["verification_result"] != "verified" {
			t.Errorf("sample %s: %v", id, line)
		}
	}
}

// Each pair is two events that a careless identity would merge.
func TestNearTwins(t *testing.T) {
	t.Parallel()
	signers := allSigners(t)
	for _, c := range []struct {
		provider, body, one, other string
		// sequence is the second event's.
		sequence int64
	}{
		{"nowpayments", `{"actually_paid":%s,"payment_id":42,"payment_status":"partially_paid"}`, "0.5", "0.7", 2},
		{"nowpayments", `{%s}`, `"payment_id":42,"payment_status":"finished"`, `"id":42,"status":"finished"`, 1},
		{"cryptomus", `{"type":"payment","uuid":"42","status":"wrong_amount_waiting","payment_amount":"%s"}`, "1", "2", 2},
		{"oxapay", `{"track_id":"42","status":"Paid","type":"%s"}`, "invoice", "payout", 1},
		{"oxapay", `{"track_id":"42","status":"Paid","type":"static_address","txs":[{"tx_hash":"%s"}]}`, "0x1", "0x2", 2},
		{"coinspaid", `{"id":42,"type":"invoice","status":"pending","transactions":[%s]}`, `{"id":1}`, `{"id":1},{"id":2}`, 2},
		{"coinpayments-ipn", "ipn_type=deposit&txn_id=0x1&status=100&deposit_id=%s", "1", "2", 1},
		{"binance-pay", `{"bizType":"PAY","bizStatus":"PAY_SUCCESS","bizId":%s}`, "29383937493038367", "29383937493038368", 1},
		{"binance-pay", `{"bizType":"PAY_REFUND","bizIdStr":"42","bizStatus":"REFUND_SUCCESS",` +
			`"data":"{\"refundInfo\":{\"refundRequestId\":\"%s\"}}"}`, "1", "2", 2},
		{"bitpay", `{"event":{"name":"%s"},"data":{"id":"42","status":"complete"}}`, "invoice_completed", "invoice_refundComplete", 2},
		{"cryptopay", `{"update_id":1,"update_type":"invoice_paid","payload":{"invoice_id":%s}}`, "1", "2", 1},
		{"wise", `{"subscription_id":"mine","event_type":"balances#credit","data":{"resource":{"id":42},"amount":%s}}`, "1", "2", 2},
		{"gocardless", `{"events":[%s]}`, `{"id":"a,b"}`, `{"id":"a"},{"id":"b"}`, 0},
		{"bitpay", `{%s}`, `"id":"42","status":"paid"`, `"data":{"id":42,"status":"complete"}`, 2},
		{"adyen", "%s:AUTHORISATION:true:1", "42:", "43:42", 2},
		// Moralis tests a stream with empty ids.
		{"moralis", `{"confirmed":true,"chainId":"","streamId":"","tag":"%s","block":{"hash":""}}`, "a", "b", 0},
	} {
		s := signers[c.provider]
		r := startPreset(t, c.provider, s)
		for _, value := range []string{c.one, c.other} {
			r.post(s.sign("", strings.Replace(c.body, "%s", value, 1), time.Now()))
		}
		if events := r.events(""); len(events) != 2 || events[0].Sequence != c.sequence {
			t.Errorf("%s %s: got %+v, want two events, the second of sequence %d", c.provider, c.body, events, c.sequence)
		}
		r.stop()
	}
}

func TestDecisionsAreNeverApproved(t *testing.T) {
	t.Parallel()
	signers := allSigners(t)
	const check = "TransactionId=42&Amount=1&PaymentAmount=1&CardFirstSix=411111&CardLastFour=1111&Status=Completed&OperationType=Payment"
	for provider, bodies := range map[string][]string{
		"cobo":          {`{"transaction_id":"42","request_id":"r1","data":{"wallet_id":"mine"},"status":"PendingSignature"}`},
		"cloudpayments": {check, check + "&AuthCode=", check + "&Description=a;b", check + "&Description=100%", check + `&Data={"a":1}`},
	} {
		r := startPreset(t, provider, signers[provider])
		for _, body := range bodies {
			header, _ := signers[provider].sign("", body, time.Now())
			testenv.Contains(t, r.refuses(header, body, "unexpected_value")["detail"], "asks for a decision")
		}
	}
}

func TestCloudPaymentsResultsAreNoChecks(t *testing.T) {
	t.Parallel()
	s := secretSigners(t)["cloudpayments"]
	r := startPreset(t, "cloudpayments", s)
	const confirm = "TransactionId=42&Amount=1&PaymentAmount=1&CardFirstSix=411111&CardLastFour=1111&Status=Completed"
	for _, body := range []string{
		confirm,
		confirm + "&AuthCode=",
		confirm + "&OperationType=Payment&AuthCode=A1&Name=A%u010D",
		"TransactionId=42&Amount=1&OperationType=Payment",
	} {
		r.post(s.sign("", body, time.Now())).Want(t, http.StatusOK, `{"code":0}`)
	}
	if events := r.events(""); len(events) != 4 {
		t.Errorf("got %+v, want four events", events)
	}
}

func TestBTCPayRedeliveryAcrossItsUpgrade(t *testing.T) {
	t.Parallel()
	s := secretSigners(t)["btcpay"]
	r := startPreset(t, "btcpay", s)
	r.post(s.sign("", `{"deliveryId":"1","orignalDeliveryId":"1"}`, time.Now())).Want(t, http.StatusOK, "ok")
	r.post(s.sign("", `{"deliveryId":"2","originalDeliveryId":"1"}`, time.Now())).Want(t, http.StatusOK, "duplicate")
}

func TestCircleProbe(t *testing.T) {
	t.Parallel()
	r := startPreset(t, "circle", allSigners(t)["circle"])
	r.do(http.MethodHead, "/hooks/shop", nil, "").Want(t, http.StatusOK, "")
	if events := r.events(""); len(events) != 0 {
		t.Errorf("the probe was stored: %+v", events)
	}
}

func TestCircleTestNotice(t *testing.T) {
	t.Parallel()
	s := allSigners(t)["circle"]
	const zeros = "00000000-0000-0000-0000-000000000000"
	notice := func(kind, notification string) string {
		return `{"subscriptionId":"` + zeros + `","notificationId":"` + zeros + `",` + kind + `,"notification":` + notification + `}`
	}
	const test, inbound = `"notificationType":"webhooks.test"`, `"notificationType":"transactions.inbound"`
	for _, expect := range []string{"{notification.walletId: mine}", "{notification.walletId: mine, subscriptionId: " + zeros + "}"} {
		app := apptest.New(t, nil)
		r := start(t, source("provider: circle", "keys: [{id: v1, "+s.key+"}]", "expect: "+expect, to(app, "")))
		header, body := s.sign("", notice(test, `{"hello":"world"}`), time.Now())
		for range 2 {
			line := r.logged(func() { r.post(header, body).Want(t, http.StatusOK, "ok") })
			if line["verification_result"] != "test_notice" {
				t.Errorf("the test notice was logged as %v", line)
			}
		}
		r.refuses(header, body+" ", "bad_signature")

		// Neither the notice's ids nor a second type lets another customer's event in.
		for _, kind := range []string{inbound, test + "," + inbound} {
			header, body := s.sign("", notice(kind, `{"walletId":"theirs"}`), time.Now())
			r.refuses(header, body, "unexpected_value")
		}
		// The notice has claimed no id.
		header, body = s.sign("", notice(inbound, `{"walletId":"mine"}`), time.Now())
		r.post(header, body).Want(t, http.StatusOK, "ok")
		if events := r.events(""); len(events) != 1 || app.Await(1)[0].Body != body {
			t.Errorf("got %+v, want the real event alone", events)
		}
	}
}

func TestShopifyTopicsAreApart(t *testing.T) {
	t.Parallel()
	s := secretSigners(t)["shopify"]
	for _, setting := range []string{"", "event_id: id"} {
		r := startPreset(t, "shopify", s, setting)
		header, body := s.sign("", `{"id":42}`, time.Now())
		r.post(header, body).Want(t, http.StatusOK, "ok")
		header.Set("X-Shopify-Webhook-Id", "new")
		r.repeats(header, body, "replay")
		header.Set("X-Shopify-Topic", "orders/updated")
		r.post(header, body).Want(t, http.StatusOK, "ok")
	}
}

// What a rewriting scheme leaves unsigned can neither renew a request nor hide
// another value in it.
func TestRewrittenBodies(t *testing.T) {
	t.Parallel()
	signers := secretSigners(t)
	const twoItems = "1::CAPTURE:true:x\n2::CAPTURE:true:x"
	for _, c := range []struct{ provider, body, from, to, result string }{
		{"nowpayments", `{"a":1.5,"b":"x"}`, `"a":1.5,"b":"x"`, ` "b":"\u0078", "a":15e-1`, "replay"},
		{"nowpayments", `{"a":1.5}`, `{`, `{"a":1000,`, "malformed_body"},
		{"nowpayments", `{"a":1.5}`, `{`, `{"\u0061":1000,`, "malformed_body"},
		{"nowpayments", `{"a":1.5}`, `}`, `}{"a":1000}`, "malformed_body"},
		{"nowpayments", `{"a":9007199254740992}`, `992}`, `993}`, "bad_signature"},
		{"nowpayments", `{"a":9007199254740992}`, `992}`, `993.0}`, "malformed_body"},
		{"nowpayments", `{"a":0}`, `0`, `1e-999`, "malformed_body"},
		{"nowpayments", `{"a":null}`, `null`, `1e999`, "malformed_body"},
		{"cryptomus", `{"a":"1"}`, `"a":`, `"a":"1000","a":`, "malformed_body"},
		{"cryptomus", `{"a":"1"}`, `"a":`, ` "a" : `, "replay"},
		{"plisio", "a=1&b=2", "a=1&b=2", "b=%32&a=1", "replay"},
		{"plisio", "a=1", "a=1", "a=1&a=1000", "malformed_body"},
		{"plisio", "a=1", "a=1", "a=1&x=1;a=1000", "malformed_body"},
		{"adyen", twoItems, `"eventDate":"x"`, `"eventDate":"y"`, "replay"},
		{"adyen", twoItems, `"value":42`, `"value":42,"Value":1000`, "malformed_body"},
		{"adyen", twoItems, `"pspReference":"2"`, `"pspReference":"3"`, "bad_signature"},
		{"adyen", twoItems, `]}`, `],"NotificationItems":[]}`, "malformed_body"},
	} {
		r := startPreset(t, c.provider, signers[c.provider])
		header, body := signers[c.provider].sign("", c.body, time.Now())
		r.post(header, body).Want(t, http.StatusOK, "ok")
		line := r.logged(func() { r.post(header, strings.Replace(body, c.from, c.to, 1)) })
		if got := cmp.Or(line["reject_reason"], line["verification_result"]); got != c.result {
			t.Errorf("%s with %s: got %s, want %s", c.provider, c.to, got, c.result)
		}
		r.stop()
	}
}

func TestPublishedAddresses(t *testing.T) {
	t.Parallel()
	s := secretSigners(t)["heleket"]
	r := start(t, "trusted_proxies: 127.0.0.1\n"+source("provider: heleket", keys, "allow_ips: published"))
	_, body := s.sign("", `{"uuid":"1"}`, time.Now())
	r.post(nil, body).Want(t, http.StatusForbidden, "forbidden")
	r.post(testenv.Header("X-Forwarded-For", "31.133.220.8"), body).Want(t, http.StatusOK, "ok")
}

func TestKeySetURL(t *testing.T) {
	t.Parallel()
	key := testenv.Must(rsa.GenerateKey(rand.Reader, 2048))(t)
	var fetches atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fetches.Add(1); r.URL.Path == "/down" {
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = io.WriteString(w, jwks("k1", key))
	}))
	defer server.Close()
	yaml := func(path string) string {
		return source("provider: fireblocks", "insecure_any_account: true", `keys: [{id: v1, jwks_url: "`+server.URL+path+`"}]`)
	}
	r := start(t, yaml("/down"))
	post := func(kid, body string) testenv.Answer {
		return r.post(testenv.Header("Fireblocks-Webhook-Signature", detachedJWS(t, kid, key, body)), body)
	}
	if got := post("k1", "1"); got.Status != http.StatusServiceUnavailable || got.Header.Get("Retry-After") == "" {
		t.Errorf("with no key set: got %d and %v, want 503 with Retry-After", got.Status, got.Header)
	}
	testenv.Check(t, r.reload(yaml("/up")))
	post("k2", "1").Want(t, http.StatusUnauthorized, "unauthorized")
	post("k1", "1").Want(t, http.StatusOK, "ok")
	testenv.Check(t, r.reload(yaml("/up")))
	post("k1", "2").Want(t, http.StatusOK, "ok")
	if fetches.Load() != 2 {
		t.Errorf("%d fetches, want one for each URL", fetches.Load())
	}
}
