package verify_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/verify"
)

func keys(secret string) []keyring.Key {
	return []keyring.Key{{ID: "v1", Secret: keyring.NewSecret(secret)}}
}

func TestNewFailsClosed(t *testing.T) {
	for want, c := range map[string]verify.Config{
		"one of Provider and Scheme": {Keys: keys("x")},
		`did you mean "stripe"`:      {Provider: "strype", Keys: keys("x")},
		"no key":                     {Provider: "stripe"},
		"exactly one of a secret":    {Provider: "stripe", Keys: keys("")},
		"a Stripe API key":           {Provider: "stripe", Keys: keys("sk_live_x")},
		"signs a time":               {Provider: "github", Keys: keys("x"), Tolerance: time.Minute},
		"ToleranceByType needs":      {Provider: "github", Keys: keys("x"), ToleranceByType: map[string]time.Duration{"*": 1}},
		"has no value":               {Provider: "stripe", Keys: keys("x"), Expect: map[string][]string{"mode": nil}},
		"pin yours":                  {Provider: "cobo", Keys: []keyring.Key{{PublicKey: strings.Repeat("ab", 32)}}},
		"do not prove a payment":     {Provider: "opennode", Keys: keys("x")},
		"set account":                {Provider: "dlocal", Keys: keys("x")},
		"leaves the body unsigned": {
			Scheme: "{algorithm: hmac-sha256, signed: '{url}', signature: {header: S}}", Keys: keys("x"),
		},
	} {
		if _, err := verify.New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRefusalProvesNothing(t *testing.T) {
	v := testenv.Must(verify.New(verify.Config{Provider: "stripe", Keys: keys("x")}))(t)
	r := testenv.Must(v.Sign(verify.Request{Body: []byte(`{"id":"1"}`), At: time.Now().Add(-time.Hour)}))(t)
	testenv.Must(v.Verify(t.Context(), r))(t)
	r.At = time.Time{}
	proof, err := v.Verify(t.Context(), r)
	refusal, ok := errors.AsType[*verify.Error](err)
	if !ok || refusal.Reason != "stale_timestamp" || proof.Event() != (verify.Event{}) {
		t.Errorf("got %+v, %v", proof.Event(), err)
	}
}

func TestMiddleware(t *testing.T) {
	var log testenv.Log
	v := testenv.Must(verify.New(verify.Config{
		Provider: "cloudpayments", Keys: keys("x"), MaxBody: 100, Log: slog.New(slog.NewJSONHandler(&log, nil)),
	}))(t)
	guarded := v.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e, _ := verify.FromContext(r.Context())
		_, _ = io.WriteString(w, e.Object+" "+r.PostFormValue("CardType")) //nolint:gosec // No browser reads it.
	}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/drained" {
			_, _ = io.Copy(io.Discard, r.Body)
		}
		guarded.ServeHTTP(w, r)
	}))
	defer server.Close()

	// This request asks for a decision. A handler writes its own response, so the request is allowed.
	const form = "TransactionId=42&CardType=Visa"
	header := testenv.Header("Content-Type", "application/x-www-form-urlencoded")
	header = testenv.Must(v.Sign(verify.Request{Body: []byte(form), Header: header}))(t).Header
	post := func(path, body string) testenv.Answer {
		transport, sent := server.Client().Transport, strings.NewReader(body)
		return testenv.Must(testenv.Do(t.Context(), transport, http.MethodPost, server.URL+path, header, sent))(t)
	}
	post("/", form).Want(t, http.StatusOK, "42 Visa")
	post("/", form+"!").Want(t, http.StatusUnauthorized, "unauthorized")
	post("/", strings.Repeat("x", 101)).Want(t, http.StatusRequestEntityTooLarge, "request entity too large")
	post("/drained", form).Want(t, http.StatusServiceUnavailable, "service unavailable")
	testenv.Contains(t, log.String(), "bad_signature", "too_large", "already read, probably by a middleware")

	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	testenv.Must(io.WriteString(w, form))(t)
	testenv.Check(t, w.Close())
	header.Set("Content-Encoding", "gzip")
	post("/", packed.String()).Want(t, http.StatusOK, "42 Visa")
}

func TestMiddlewareAnswersTestNotices(t *testing.T) {
	v := testenv.Must(verify.New(verify.Config{
		Scheme: "{algorithm: hmac-sha256, signed: '{body}', signature: {header: S}, test_notice: type = ping}",
		Keys:   keys("x"), Expect: map[string][]string{"account": {"mine"}}, Log: slog.New(slog.DiscardHandler),
	}))(t)
	guarded := v.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusAccepted)
	}))
	for body, want := range map[string]int{
		"type=ping":                http.StatusOK,
		"type=ping&account=mine":   http.StatusAccepted,
		"type=paid&account=theirs": http.StatusUnauthorized,
	} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body))
		r.Header = testenv.Must(v.Sign(verify.Request{Body: []byte(body)}))(t).Header
		w := httptest.NewRecorder()
		guarded.ServeHTTP(w, r)
		if w.Code != want {
			t.Errorf("%s: got %d, want %d", body, w.Code, want)
		}
	}
}

func TestFormerIdentity(t *testing.T) {
	event := func(fields, body string) verify.Event {
		scheme := "{algorithm: hmac-sha256, signed: '{body}', signature: {header: S}, " + fields + "}"
		v := testenv.Must(verify.New(verify.Config{Scheme: scheme, Keys: keys("x")}))(t)
		r := testenv.Must(v.Sign(verify.Request{Body: []byte(body)}))(t)
		return testenv.Must(v.Verify(t.Context(), r))(t).Event()
	}
	const today = "event_id: [a, 'b?'], former_event_ids: [[a]]"
	if got, want := event(today, "a=1&b=2").FormerIdentity, event("event_id: a", "a=1&b=2").Identity; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := event(today, "a=1").FormerIdentity; got != "" {
		t.Errorf("an identity that has not changed has the former one %q", got)
	}
}

func TestLinksNoDriverBrokerOrExporter(t *testing.T) {
	linked := testenv.Must(exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "../antireplay").Output())(t)
	testenv.Contains(t, string(linked), "postern/verify", "postern/antireplay")
	// The standard library's database/sql holds no driver. The packages for decimal numbers import its interfaces.
	heavy := regexp.MustCompile(`.*\..*/.*(sql|pgx|redis|valkey|nats|franz|prometheus|cobra).*|.*opentelemetry.*`)
	if found := heavy.FindAll(linked, -1); found != nil {
		t.Errorf("it links %s", found)
	}
}
