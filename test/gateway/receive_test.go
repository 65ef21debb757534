package gateway_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestBodiesArriveAsSent(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	r := start(t, source("provider: generic", keys, "status: status_text", to(app, "")))
	for i, c := range []struct{ contentType, body, status string }{
		{"application/json", `{ "u":"a\/b", "n":1.10, "h":"<&>" }` + "\r\n", ""},
		{"application/x-www-form-urlencoded", "status_text=wait+%281%2F2%29&b=%7E&a=1", "wait (1/2)"},
		{"application/octet-stream", "\x00\xff not JSON", ""},
		{"application/json", `{"event_id":{"a":1}}`, ""},
		{"application/json", `{"event_id":{"a":2}}`, ""},
		{"application/json", strings.Repeat("[", 20_000), ""},
		{"", "", ""},
	} {
		r.post(generic(secret, now(0), c.body, "Content-Type", c.contentType), c.body).Want(t, http.StatusOK, "ok")
		got := app.Await(i + 1)[i]
		if got.Body != c.body || got.Header.Get("Content-Type") != c.contentType || got.Header.Get("Postern-Status") != c.status {
			t.Errorf("sent %+.60q, and the app got %.60q with %v", c, got.Body, got.Header)
		}
		if shown := r.event(got.ID()).Body; string(shown) != c.body {
			t.Errorf("sent %.60q, and the store shows %.60q", c.body, shown)
		}
	}
}

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	testenv.Must(io.WriteString(w, text))(t)
	testenv.Check(t, w.Close())
	return out.String()
}

func TestGzip(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	r := start(t, source("provider: generic", keys, "max_body: 10KiB", to(app, "")))
	const body = `{"event_id":"1"}`
	packed, bomb := gzipped(t, body), strings.Repeat("0", 1<<20)
	r.refuses(generic(secret, now(0), packed, "Content-Encoding", "gzip"), packed, "bad_signature")
	r.refuses(generic(secret, now(0), body, "Content-Encoding", "gzip"), packed[:20], "malformed_body")
	r.post(generic(secret, now(0), bomb, "Content-Encoding", "gzip"), gzipped(t, bomb)).Want(t, 413, "request entity too large")
	r.post(generic(secret, now(0), body, "Content-Encoding", "br"), packed).Want(t, 415, "unsupported media type")
	r.post(generic(secret, now(0), body, "Content-Encoding", "gzip, gzip"), gzipped(t, packed)).Want(t, 415, "unsupported media type")
	r.post(generic(secret, now(0), body, "Content-Encoding", "gzip"), packed).Want(t, http.StatusOK, "ok")

	testenv.Check(t, r.reload(source(keys, to(app, ""), `scheme: {algorithm: hmac-sha256, signed: "{timestamp}.{body}", gzip: compressed,
      signature: {header: X-Signature}, timestamp: {header: X-Timestamp}}`)))
	r.post(generic(secret, now(0), packed, "Content-Encoding", "gzip"), packed).Want(t, http.StatusOK, "ok")
	for _, got := range app.Await(2) {
		if got.Body != body || got.Header.Get("Content-Encoding") != "" {
			t.Errorf("the app got %q with %v, want it inflated", got.Body, got.Header)
		}
	}
}

func TestWrongContentEncoding(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	r := start(t, source("provider: generic", keys, to(app, "")))
	for i, c := range []struct{ encoding, body, sent string }{
		{encoding: "UTF-8", body: `{"event_id":"1"}`},
		{encoding: "ISO-8859-1", body: "event_id=2&name=Ren\xe9"},
		{encoding: "identity, binary", body: `{"event_id":"3"}`},
		{encoding: "gzip", body: `{"event_id":"4"}`},
		{encoding: "br", body: `{"event_id":"5"}`},
		{encoding: "utf-8, GZIP", body: `{"event_id":"6"}`, sent: gzipped(t, `{"event_id":"6"}`)},
	} {
		sent := cmp.Or(c.sent, c.body)
		r.refuses(generic("forged", now(0), c.body, "Content-Encoding", c.encoding), sent, "bad_signature")
		r.post(generic(secret, now(0), c.body, "Content-Encoding", c.encoding), sent).Want(t, http.StatusOK, "ok")
		if got := app.Await(i + 1)[i]; got.Body != c.body || got.Header.Get("Content-Encoding") != "" {
			t.Errorf("%s: the app got %q with %v", c.encoding, got.Body, got.Header)
		}
	}
}

// A flaw in one part of a body hides none of its other fields.
func TestFlawedBodiesAreRead(t *testing.T) {
	t.Parallel()
	s := secretSigners(t)["coinpayments-ipn"]
	for name, body := range map[string]string{
		"bad escape":      "ipn_id=$TRY&ipn_type=api&merchant=M1&txn_id=T1&status=100&item_name=A%u010D",
		"semicolon":       "ipn_id=$TRY&ipn_type=api&merchant=M1&txn_id=T1&status=100&item_name=A;B",
		"byte order mark": "\uFEFF" + `{"ipn_id":$TRY,"ipn_type":"api","merchant":"M1","txn_id":"T1","status":100}`,
	} {
		t.Run(name, func(t *testing.T) {
			app := apptest.New(t, nil)
			r := startPreset(t, "coinpayments-ipn", s, "expect: {merchant: M1}", to(app, ""))
			header, first := s.sign("", strings.Replace(body, "$TRY", "1", 1), time.Now())
			r.post(header, first).Want(t, http.StatusOK, "ok")
			r.post(s.sign("", strings.Replace(body, "$TRY", "2", 1), time.Now())).Want(t, http.StatusOK, "duplicate")
			if got := app.Await(1)[0]; got.Body != first || got.Header.Get("Postern-Status") != "100" {
				t.Errorf("the app got %q with %v", got.Body, got.Header)
			}
			header, foreign := s.sign("", strings.NewReplacer("$TRY", "3", "M1", "M2").Replace(body), time.Now())
			r.refuses(header, foreign, "unexpected_value")
		})
	}
}

func TestSizeLimits(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys, "max_body: 256KiB"))
	for _, c := range []struct{ size, status int }{{200_000, 200}, {256 << 10, 200}, {256<<10 + 1, 413}} {
		for fill, frame := range map[string]func(io.Reader) io.Reader{
			"a": func(r io.Reader) io.Reader { return r },
			"b": func(r io.Reader) io.Reader { return io.MultiReader(r) }, // No length, so chunked.
		} {
			body := strings.Repeat(fill, c.size)
			got := testenv.Must(testenv.Do(t.Context(), r.transport, http.MethodPost, "http://"+r.Addr()+"/hooks/shop",
				generic(secret, now(0), body), frame(strings.NewReader(body))))(t)
			if got.Status != c.status || c.status == http.StatusOK && r.events("")[0].BodyBytes != c.size {
				t.Errorf("%d bytes of %s: got %d, want %d and the whole body", c.size, fill, got.Status, c.status)
			}
		}
	}
	if got := r.post(testenv.Header("X-Padding", strings.Repeat("x", 32<<10)), ""); got.Status != 431 {
		t.Errorf("large headers: got %d, want 431", got.Status)
	}
}

func TestRoutes(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys))
	for _, c := range []struct {
		method, path string
		status       int
	}{
		{"POST", "/hooks/shop/", 200}, {"POST", "/hooks/shop?a=1", 200}, {"GET", "/hooks/shop", 405}, {"HEAD", "/hooks/shop", 405},
		{"POST", "/hooks/Shop", 404}, {"POST", "//hooks/shop", 404}, {"POST", "/hooks/../hooks/shop", 404}, {"POST", "/hooks/", 404},
		{"GET", "/metrics", 404}, {"GET", "/api/v1/events", 404},
	} {
		if got := r.do(c.method, c.path, generic(secret, now(0), ""), ""); got.Status != c.status {
			t.Errorf("%s %s: got %d, want %d", c.method, c.path, got.Status, c.status)
		}
	}
}

func TestSeveralSignatures(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: stripe", keys))
	bad := "v1=" + strings.Repeat("0", 64)
	for _, order := range []string{"T,BAD,GOOD", "T,GOOD,BAD", "T,v1=zz,v1,,GOOD", "GOOD, T"} {
		header := stripe(0, order)
		timestamp, good, _ := strings.Cut(header.Get("Stripe-Signature"), ",")
		header.Set("Stripe-Signature", strings.NewReplacer("T", timestamp, "GOOD", good, "BAD", bad).Replace(order))
		r.post(header, order).Want(t, http.StatusOK, "ok")
	}
	testenv.Contains(t, r.refuses(nil, "{}", "missing_header")["detail"], "Stripe-Signature")
	for reason, value := range map[string]string{
		"malformed_signature": stripe(0, "{}").Get("Stripe-Signature") + strings.Repeat(","+bad, 16),
		"malformed_timestamp": stripe(0, "{}").Get("Stripe-Signature") + ",t=1",
	} {
		r.refuses(testenv.Header("Stripe-Signature", value), "{}", reason)
	}
}

func TestWindow(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys, `tolerance_by_type: {"payout.*": 2m}`))
	const payment, payout = `{"type":"payment.paid"}`, `{"type":"payout.paid"}`
	for timestamp, reason := range map[string]string{
		now(-301 * time.Second): "stale_timestamp", now(time.Hour): "future_timestamp", "0": "stale_timestamp",
		"-9223372036854775808": "stale_timestamp", "9223372036854775807": "future_timestamp", "yesterday": "malformed_timestamp",
	} {
		r.refuses(generic(secret, timestamp, payment), payment, reason)
	}
	r.refuses(generic("forged", "0", payment), payment, "bad_signature")
	r.refuses(generic(secret, now(-3*time.Minute), payout), payout, "stale_timestamp")
	for _, timestamp := range []string{now(-3 * time.Minute), now(3*time.Minute) + "123",
		time.Now().In(time.FixedZone("", 7200)).Format(time.RFC3339Nano)} {
		r.post(generic(secret, timestamp, payment, "X-Webhook-Id", timestamp), payment).Want(t, http.StatusOK, "ok")
	}
}

func TestKeys(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", `keys:
      - {id: old, secret: one, not_after: 2020-01-01}
      - {id: a, secret: two}
      - {id: b, secret: three, not_before: 2020-01-01}
      - {id: next, secret: four, not_before: 2999-01-01}`))
	r.refuses(generic("one", now(0), ""), "", "expired_key")
	r.refuses(generic("four", now(0), ""), "", "expired_key")
	r.refuses(generic("wrong", now(0), "", "X-Key-Id", "old"), "", "bad_signature")
	r.refuses(generic("two", now(0), "", "X-Key-Id", "b"), "", "bad_signature")
	r.refuses(generic("two", now(0), "", "X-Key-Id", "made-up"), "", "unknown_key")
	r.post(generic("three", now(0), "x"), "x").Want(t, http.StatusOK, "ok")
	if key := r.events("")[0].KeyID; key != "b" {
		t.Errorf("the event's key is %q, want b", key)
	}
	if strings.Contains(r.metrics(), "made-up") {
		t.Error("an unverified request made a metric label")
	}
}

func TestExpect(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: stripe", keys, "expect: {livemode: true, account: [acct_1, 007]}"))
	for _, body := range []string{
		`{"livemode":false,"account":"acct_1"}`, `{"account":"acct_1"}`, `{"livemode":true,"account":null}`, `not JSON`,
		`{"livemode":true,"livemode":false,"account":"acct_1"}`, `{"livemode":false,"livemode":true,"account":"acct_1"}`,
		`{"livemode":true,"account":["acct_1"]}`, `{"livemode":true,"account":7}`,
	} {
		r.refuses(stripe(0, body), body, "unexpected_value")
	}
	const body = `{"livemode":true,"account":"007"}`
	r.post(stripe(0, body), body).Want(t, http.StatusOK, "ok")
}

func TestPublicURL(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: square", keys))
	header := testenv.Header("X-Square-Hmacsha256-Signature", base64.StdEncoding.EncodeToString(mac(sha256.New, secret,
		"https://pay.example/h{}")),
		"X-Forwarded-Host", "pay.example")
	r.refuses(header, "{}", "bad_signature")
	testenv.Check(t, r.reload(source("provider: square", keys, "public_url: https://pay.example/h")))
	r.post(header, "{}").Want(t, http.StatusOK, "ok")
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	shop := source("provider: generic", keys, "allow_ips: [203.0.113.0/24]")
	r := start(t, shop)
	from := func(forwarded string) testenv.Answer {
		return r.post(generic(secret, now(0), "{}", "X-Forwarded-For", forwarded), "{}")
	}
	from("203.0.113.7").Want(t, http.StatusForbidden, "forbidden")

	testenv.Check(t, r.reload("trusted_proxies: [127.0.0.1, 10.0.0.0/8]\n"+shop))
	for _, forwarded := range []string{"", "203.0.113.7, 198.51.100.1", "203.0.113.7, nonsense"} {
		from(forwarded).Want(t, http.StatusForbidden, "forbidden")
	}
	from("198.51.100.1, 203.0.113.7, 10.1.1.1").Want(t, http.StatusOK, "ok")
	line := r.refuses(generic("forged", now(0), "{}", "X-Forwarded-For", "203.0.113.7"), "{}", "bad_signature")
	if line["remote_addr"] != "203.0.113.7" {
		t.Errorf("logged %s as the sender", line["remote_addr"])
	}
}

func TestLogAndMetrics(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	r := start(t, source("provider: generic", keys, to(app, "paused: true")))
	const body = `{"event_id":"e1","card":"private"}`
	header := generic(secret, now(0), body, "X-Webhook-Id", "w\t1")
	line := r.logged(func() { r.post(header, body) })
	digest := sha256.Sum256([]byte(body))
	for name, want := range map[string]string{
		"provider": "generic", "source": "shop", "webhook_id": `w\u00091`, "key_id": "v1", "timestamp": header.Get("X-Timestamp"),
		"signature_prefix": header.Get("X-Signature")[:8], "verification_result": "verified", "reject_reason": "",
		"remote_addr": "127.0.0.1", "body_sha256": hex.EncodeToString(digest[:]), "body_bytes": "34", "trace_id": r.events("")[0].TraceID,
	} {
		if got, ok := line[name]; !ok || got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	testenv.Must(time.Parse(time.RFC3339, line["request_received_at"]))(t)

	r.repeats(header, body, "replay")
	r.repeats(generic(secret, now(-time.Minute), body), body, "duplicate")
	r.refuses(header, body+" ", "bad_signature")
	r.refuses(generic(secret, "1", body), body, "stale_timestamp")
	const labels = `provider="generic",source="shop"}`
	testenv.Contains(t, r.metrics(),
		`webhook_requests_total{`+labels+" 5\n",
		`webhook_verified_total{key_id="v1",`+labels+" 1\n",
		`webhook_replay_reject_total{kind="replay",`+labels+" 1\n",
		`webhook_replay_reject_total{kind="duplicate",`+labels+" 1\n",
		`webhook_signature_failures_total{provider="generic",reason="bad_signature",source="shop"} 1`+"\n",
		`webhook_timestamp_reject_total{`+labels+" 1\n",
		`webhook_ack_duration_seconds_count{`+labels+" 3\n",
		`postern_delivery_backlog{destination="app",source="shop"} 1`+"\n",
		`postern_delivery_oldest_pending_seconds{destination="app",source="shop"} `)
	for _, private := range []string{secret, "private", header.Get("X-Signature"), r.Token().Reveal()} {
		if strings.Contains(r.log.String(), private) {
			t.Errorf("the log holds %q", private)
		}
	}
}
