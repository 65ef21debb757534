package providerapi_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/providerapi"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/scheme/lookup"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/providermock"
	"github.com/postern/postern/keyring"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func presetAt(t *testing.T, name string, handler http.HandlerFunc) *providerapi.Client {
	t.Helper()
	return clientOf(t, testenv.Must(scheme.Preset(name))(t), serve(t, handler))
}

// describedAt returns a client for an API that has the given lines in its lookup block.
func describedAt(t *testing.T, handler http.HandlerFunc, lines ...string) *providerapi.Client {
	t.Helper()
	text := `{algorithm: hmac-sha256, signed: "{body}", signature: {header: X-Sig},
		payment: &payment {id: id, outcome: {field: status, paid: [done]}}, lookup: {payment: *payment, ` + strings.Join(lines, ", ") + "}}"
	s := testenv.Must(scheme.Parse("test.yaml", []byte(strings.ReplaceAll(text, "\t", " "))))(t)
	return clientOf(t, s, serve(t, handler))
}

const plainRequest = `requests: {payment: {get: "/payments/{id}"}}`

func answering(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		maps.Copy(w.Header(), testenv.Header(header...))
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body) //nolint:gosec // No browser reads this.
	}
}

func wantFailure(t *testing.T, err error, verdict lookup.Verdict, text string) {
	t.Helper()
	if !providerapi.IsFailure(err, verdict) || !strings.Contains(err.Error(), text) {
		t.Fatalf("the error is %#v, want verdict %d and %q", err, verdict, text)
	}
}

func TestAnswersThatDescribeNoPayment(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		preset  string
		status  int
		body    string
		verdict lookup.Verdict
		text    string
	}{
		{"nowpayments", 503, `{}`, lookup.Down, "answered 503"},
		{"nowpayments", 408, ``, lookup.Down, "answered 408"},
		{"nowpayments", 200, `<html>Back soon</html>`, lookup.Down, "not JSON"},
		{"nowpayments", 200, ``, lookup.Down, "not JSON"},
		{"nowpayments", 200, `{"payment_id":7,"payment_id":42,"payment_status":"finished"}`, lookup.Down, "not JSON"},
		{"nowpayments", 200, `{}`, lookup.Unusable, "names none"},
		{"nowpayments", 200, `[{"payment_id":42}]`, lookup.Unusable, "names none"},
		{"nowpayments", 400, `{"message":"Bad id"}`, lookup.Unusable, "Bad id"},
		{"cryptomus", 200, `{"state":1,"message":"Server error, #1"}`, lookup.Unusable, "Server error"},
		{"cryptomus", 200, `{"state":1,"message":"Merchant not found"}`, lookup.Denied, "account"},
		{"bitpay", 200, `{"error":"This endpoint does not support the facade"}`, lookup.Denied, "api_key"},
		{"bitpay", 200, `{"error":"Try again","data":{"id":"42","status":"complete"}}`, lookup.Unusable, "Try again"},
		{"oxapay", 200, `{"error":{"key":"x"},"status":401}`, lookup.Denied, "api_key"},
		{"oxapay", 200, `{"error":{"key":"busy"},"status":400}`, lookup.Unusable, "busy"},
		{"cryptopay", 200, `{"ok":false,"error":{"code":401}}`, lookup.Denied, "api_key"},
		{"cryptopay", 200, `{"ok":false,"error":{"code":400}}`, lookup.Unusable, "refused"},
		{"cryptopay", 200, `{"ok":true,"result":{"items":[{"invoice_id":42},{"invoice_id":7}]}}`, lookup.Unusable, "another"},
		{"coinpayments-ipn", 200, `{"error":"This API Key does not have permission to use that command!"}`, lookup.Denied, "permission"},
		{"coinpayments-ipn", 200, `{"error":"ok","result":[]}`, lookup.Unusable, "names none"},
		{"binance-pay", 200, `{"status":"FAIL","code":"400003","errorMessage":"Timestamp is outside"}`, lookup.Unusable, "Timestamp"},
		{"razorpay", 400, `{"error":{"description":"The api key provided is invalid"}}`, lookup.Denied, "api_secret"},
		{"paystack", 200, `{"status":false,"data":{"reference":"42","status":"success"}}`, lookup.Unusable, "refused"},
		{"mollie", 400, `{"detail":"Invalid Authorization header"}`, lookup.Denied, "api_key"},
	} {
		t.Run(c.preset+" "+c.body, func(t *testing.T) {
			_, err := askPayment(t, presetAt(t, c.preset, answering(c.status, c.body)), "42")
			wantFailure(t, err, c.verdict, c.text)
		})
	}
}

func TestSlowAnswers(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]string{"no header": "", "half a body": `{"id":`} {
		t.Run(name, func(t *testing.T) {
			c := describedAt(t, func(w http.ResponseWriter, r *http.Request) {
				if start != "" {
					_, _ = io.WriteString(w, start)
					_ = http.NewResponseController(w).Flush()
				}
				<-r.Context().Done()
			}, plainRequest)
			c.Timeout = 100 * time.Millisecond
			_, err := askPayment(t, c, "42")
			wantFailure(t, err, lookup.Down, "no answer within 100ms")
		})
	}
}

func TestAnswerSizeIsLimited(t *testing.T) {
	t.Parallel()
	const object = `{"id":"42","status":"done"}`
	largest := object + strings.Repeat(" ", 1<<20-len(object))
	if !testenv.Must(askPayment(t, describedAt(t, answering(200, largest), plainRequest), "42"))(t).Found {
		t.Error("an answer of 1 MiB is not read")
	}
	_, err := askPayment(t, describedAt(t, answering(200, largest+" "), plainRequest), "42")
	wantFailure(t, err, lookup.Unusable, "larger than 1 MiB")

	endless := presetAt(t, "stripe", func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, largest)
		}
	})
	_, err = askPayment(t, endless, "pi_1")
	wantFailure(t, err, lookup.Unusable, "larger than 1 MiB")
	_, err = listAll(t, endless, time.Now())
	wantFailure(t, err, lookup.Unusable, "larger than 8 MiB")
}

// unreachable returns the address of a server that must get no request.
func unreachable(t *testing.T) string {
	t.Helper()
	return serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s %s was sent", r.Method, r.URL) })
}

func TestRedirectIsNotFollowed(t *testing.T) {
	t.Parallel()
	for _, status := range []int{301, 302, 303, 307, 308} {
		for _, authentication := range []string{`query: {key: "{api_key}"}`, "oauth2: /token"} {
			_, err := askPayment(t, describedAt(t, answering(status, "{}", "Location", unreachable(t)), plainRequest, authentication), "42")
			wantFailure(t, err, lookup.Down, "follows no redirect")
		}
	}
}

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	for header, want := range map[string]time.Duration{"120": 2 * time.Minute, inAnHour: time.Hour, "": 0, "soon": 0, "-5": 0} {
		for _, authentication := range []string{`basic: "{api_key}:"`, "oauth2: /token"} {
			_, err := askPayment(t, describedAt(t, answering(429, "", "Retry-After", header), plainRequest, authentication), "42")
			wantFailure(t, err, lookup.Throttled, "429")
			failure, _ := errors.AsType[*providerapi.Failure](err)
			if got := failure.RetryAfter; got > want || got < want-time.Minute {
				t.Errorf("Retry-After %q gives a wait of %s, want %s", header, got, want)
			}
		}
	}
}

func TestIDsStayInTheirPath(t *testing.T) {
	t.Parallel()
	refused := []string{"", ".", "..", "/", "../keys", `..\keys`, "a/../../keys", "a b", "a\r\nX: y", "é", strings.Repeat("a", 257)}
	for _, name := range providermock.Providers() {
		c := clientOf(t, testenv.Must(scheme.Preset(name))(t), unreachable(t))
		for _, r := range c.API.Requests {
			for _, id := range refused {
				if testenv.Must(c.Ask(t.Context(), nil, r, id, ""))(t).Found {
					t.Errorf("%s finds %q", name, id)
				}
			}
		}
	}

	paystack := newRig(t, "paystack", provider{})
	for _, id := range []string{"a/b", "a?x=1", "a#b", "%2e%2e", "//keys", "{api_key}", "a;b"} {
		testenv.Must(askPayment(t, paystack.client, id))(t)
		if all, want := paystack.mock.Requests(), "GET /transaction/verify/"+url.PathEscape(id); all[len(all)-1] != want {
			t.Errorf("the request is %s, want %s", all[len(all)-1], want)
		}
	}

	btcpay := clientOf(t, testenv.Must(scheme.Preset("btcpay"))(t), unreachable(t))
	for _, store := range []string{"..", "a/b", `a\b`, "a\nb"} {
		_, err := btcpay.Ask(t.Context(), nil, btcpay.API.Requests[0], "inv_7", store)
		wantFailure(t, err, lookup.Unusable, "set account")
	}
}

func TestNoErrorHoldsAKey(t *testing.T) {
	t.Parallel()
	const key, secret = "k3y+/=&zq", "s3cret+/=zq"
	echo := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			inPHP := strings.ReplaceAll(key, "/", `\/`)
			answering(status, fmt.Sprintf(`{"a":"%s","b":%q,"c":%q,"d":%q}`, inPHP, r.Header.Get("Authorization"), r.URL, body))(w, r)
		}
	}
	raw := func(format string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.WriteString(conn, strings.ReplaceAll(format, "$", r.URL.String()))
				_ = conn.Close()
			}
		}
	}
	for fault, handler := range map[string]http.HandlerFunc{
		"echo in 200": echo(200), "echo in 401": echo(401), "echo in 409": echo(409), "echo in 500": echo(500),
		"hangs up": raw(""), "no HTTP": raw("$\r\n\r\n"), "bad redirect": raw("HTTP/1.1 302 Found\r\nLocation: :$\r\n\r\n"),
	} {
		for _, c := range []*providerapi.Client{
			presetAt(t, "bitpay", handler), presetAt(t, "razorpay", handler), presetAt(t, "coinpayments-ipn", handler),
			presetAt(t, "square", handler), describedAt(t, handler, plainRequest, "oauth2: /token"),
		} {
			c.Access.Key, c.Access.Secret = keyring.NewSecret(key), keyring.NewSecret(secret)
			_, err := askPayment(t, c, "42")
			login := base64.StdEncoding.EncodeToString([]byte(key + ":" + secret))
			holds := func(piece string) bool { return strings.Contains(fmt.Sprintf("%+v %#v", err, err), piece) }
			if err == nil || slices.ContainsFunc([]string{"k3y", "s3cret", login[:4], login[16:24]}, holds) {
				t.Errorf("%s: the error is %v, want one without a credential", fault, err)
			}
		}
	}
}

// A tokenServer gives out numbered tokens, and accepts only the latest.
type tokenServer struct {
	lifetime      int
	given, latest atomic.Int32
}

func (s *tokenServer) serve(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	switch {
	case r.URL.Path != "/token" && r.Header.Get("Authorization") == fmt.Sprint("Bearer t", s.latest.Load()):
		answering(200, `{"id":"42","status":"done"}`)(w, r)
	case r.URL.Path == "/token" && r.PostFormValue("grant_type") == "client_credentials" &&
		id == providermock.Key && secret == providermock.Secret:
		s.latest.Store(s.given.Add(1))
		token := fmt.Sprintf(`{"access_token":"t%d","expires_in":%d}`, s.latest.Load(), s.lifetime)
		answering(200, token, "Content-Type", "application/json")(w, r)
	default:
		w.WriteHeader(http.StatusUnauthorized)
	}
}

func TestOAuthToken(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lifetime int
		revoked  bool
		want     int32
	}{"is reused": {3600, false, 1}, "is renewed before it expires": {1, false, 3}, "is renewed if it is refused": {3600, true, 3}} {
		t.Run(name, func(t *testing.T) {
			server := &tokenServer{lifetime: c.lifetime}
			client := describedAt(t, server.serve, plainRequest, "oauth2: /token")
			for range 3 {
				testenv.Must(askPayment(t, client, "42"))(t)
				if c.revoked {
					server.latest.Store(0)
				}
			}
			if got := server.given.Load(); got != c.want {
				t.Errorf("%d tokens were fetched, want %d", got, c.want)
			}
		})
	}

	client := describedAt(t, new(tokenServer).serve, plainRequest, "oauth2: /token")
	client.Access.Secret = keyring.NewSecret("wrong-secret")
	wantFailure(t, client.Check(t.Context()), lookup.Denied, "POST /token")
}

func TestFurtherRequests(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		optional bool
		status   int
		want     lookup.Verdict
	}{
		{true, 403, lookup.Found}, {true, 404, lookup.Found}, {true, 400, lookup.Found},
		{true, 500, lookup.Down}, {true, 429, lookup.Throttled}, {false, 403, lookup.Denied}, {false, 404, lookup.Unusable},
	} {
		mux := http.NewServeMux()
		mux.Handle("/42", answering(200, `{"id":"42","status":"done"}`))
		mux.Handle("/42/more", answering(c.status, `{}`))
		request := fmt.Sprintf(`requests: {payment: {get: "/{id}", also: {more: {get: "/{id}/more", optional: %t}}}}`, c.optional)
		client, paced := describedAt(t, mux.ServeHTTP, request), 0
		pace := func(context.Context) error { paced++; return nil }
		result, err := client.Ask(t.Context(), pace, client.API.Requests[0], "42", "")
		if c.want != lookup.Found {
			wantFailure(t, err, c.want, "GET /{id}/more")
		}
		if result.Found != (c.want == lookup.Found) || paced != 2 {
			t.Errorf("%+v: found is %t after %d waits, with the error %v", c, result.Found, paced, err)
		}
	}
}

func TestListThatCannotBeFollowed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		preset     string
		status     int
		body, text string
	}{
		{"stripe", 200, `{"has_more":true,"data":[]}`, "not how to ask"},
		{"stripe", 200, `{"has_more":true,"data":[{"id":"pi_1"}]}`, "same page again"},
		{"stripe", 200, `{"data":["pi_1"]}`, "not a list"},
		{"stripe", 404, `{}`, "answered 404"},
		{"btcpay", 200, `[{"id":"a"}]`, "same page again"},
		{"btcpay", 200, `{"code":"busy"}`, "not a list"},
		{"cryptomus", 200, `{"state":0,"result":{"items":[],"paginate":{"nextCursor":"a"}}}`, "same page again"},
		{"razorpay", 400, `{"error":{"description":"from must be later"}}`, "from must be later"},
	} {
		_, err := listAll(t, presetAt(t, c.preset, answering(c.status, c.body)), time.Now())
		wantFailure(t, err, lookup.Unusable, c.text)
	}
}

func TestNextPageGivesOnlyItsParameters(t *testing.T) {
	t.Parallel()
	first := fmt.Sprintf(`{"data":[{"id":"a"}],"next":"%s/other?page=2&key=%s"}`, unreachable(t), providermock.Key)
	mux := http.NewServeMux()
	mux.HandleFunc("/payments", func(w http.ResponseWriter, r *http.Request) {
		pages := map[string]string{"key=" + providermock.Key: first, "key=" + providermock.Key + "&page=2": `{"data":[{"id":"b"}]}`}
		_, _ = io.WriteString(w, pages[r.URL.RawQuery])
	})
	c := describedAt(t, mux.ServeHTTP, plainRequest, `query: {key: "{api_key}"}`, `list: {get: /payments, items: "data[]", next: next}`)
	if next := testenv.Must(c.List(t.Context(), nil, time.Now(), lookup.Position{}))(t).Next; next.Query != "page=2" {
		t.Errorf("the position holds %q, want only the page", next.Query)
	}
	if listed := testenv.Must(listAll(t, c, time.Now()))(t); len(listed) != 2 {
		t.Errorf("the list is %q, want two payments", listed)
	}
}

func TestKeyInBase64IsNotQuoted(t *testing.T) {
	t.Parallel()
	const key = "short-key"
	echo := base64.StdEncoding.EncodeToString([]byte("u:" + key))
	c := presetAt(t, "nowpayments", answering(http.StatusBadRequest, `{"got":"Basic `+echo+`"}`))
	c.Access.Key = keyring.NewSecret(key)
	_, err := askPayment(t, c, "42")
	wantFailure(t, err, lookup.Unusable, `"Basic [secret]"`)
}

func TestCheckFindsAWrongURL(t *testing.T) {
	t.Parallel()
	page := presetAt(t, "nowpayments", answering(http.StatusNotFound, "<html>Not Found</html>"))
	wantFailure(t, page.Check(t.Context()), lookup.Unusable, "check lookup.url")
	otherAPI := presetAt(t, "stripe", answering(http.StatusNotFound, `{"message":"no such route"}`))
	wantFailure(t, otherAPI.Check(t.Context()), lookup.Unusable, "check lookup.url")
}
