package antireplay_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

const secret = "a secret of enough bytes"

func key(id, text string) keyring.Key { return keyring.Key{ID: id, Secret: keyring.NewSecret(text)} }

func config(t testing.TB) antireplay.Config {
	return antireplay.Config{
		Audience: "payouts", Store: testenv.Must(antireplay.NewMemory(antireplay.MemoryConfig{}))(t),
		Clients: map[string][]keyring.Key{
			"billing": {key("billing-1", secret)},
			"support": {key("support-1", secret+"!")},
		},
	}
}

// A call signs itself as the manual describes. It shares no code with the package under test.
type call struct {
	secret, audience, keyID, timestamp, nonce, method, target, contentType, idempotencyKey, body string
}

func newCall(offset time.Duration) call {
	timestamp := strconv.FormatInt(time.Now().Add(offset).UnixMilli(), 10)
	return call{
		secret, "payouts", "billing-1", timestamp, rand.Text(),
		"POST", "/a%2Fb?q=x%20y&q=x+y", "application/json", "i1", `{"amount":1}`,
	}
}

func (c call) signature() string {
	digest := sha256.Sum256([]byte(c.body))
	mac := hmac.New(sha256.New, []byte(c.secret))
	mac.Write([]byte(strings.Join([]string{
		"postern-v1", c.audience, c.keyID, c.timestamp, c.nonce,
		c.method, c.target, c.contentType, c.idempotencyKey, hex.EncodeToString(digest[:]),
	}, "\n")))
	return hex.EncodeToString(mac.Sum(nil))
}

func (c call) request() *http.Request {
	r := httptest.NewRequestWithContext(context.Background(), c.method, c.target, strings.NewReader(c.body))
	r.Header = testenv.Header("X-Key-Id", c.keyID, "X-Timestamp", c.timestamp, "X-Nonce", c.nonce,
		"X-Signature", c.signature(), "Content-Type", c.contentType, "Idempotency-Key", c.idempotencyKey)
	return r
}

// A server's handler answers with the client's name and the body.
type server struct {
	http.Handler
	t       *testing.T
	verdict antireplay.Verdict
}

func serve(t *testing.T, c antireplay.Config) *server {
	t.Helper()
	s := &server{t: t}
	c.Report = func(_ *http.Request, v antireplay.Verdict) { s.verdict = v }
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(w, io.MultiReader(strings.NewReader(antireplay.Client(r.Context())+" "), r.Body))
	})
	s.Handler = testenv.Must(antireplay.New(c))(t).Middleware(echo)
	return s
}

// want serves r, checks the status and the reason, and returns the response's body.
func (s *server) want(r *http.Request, status int, reason string) string {
	s.t.Helper()
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	if w.Code != status || s.verdict.Reason != reason {
		s.t.Fatalf("got %d %s (%v), want %d %s", w.Code, s.verdict.Reason, s.verdict.Err, status, reason)
	}
	if status == http.StatusUnauthorized && w.Body.String() != "unauthorized" ||
		status == http.StatusServiceUnavailable && w.Header().Get("Retry-After") == "" {
		s.t.Errorf("the answer is %q with %v", w.Body, w.Header())
	}
	return w.Body.String()
}

func TestAdmitsOnce(t *testing.T) {
	s, c := serve(t, config(t)), newCall(0)
	forged := c
	forged.secret = "guessed"
	s.want(forged.request(), 401, "bad_signature")
	if got := s.want(c.request(), 200, ""); got != "billing "+c.body {
		t.Errorf("the handler saw %q", got)
	}
	s.want(c.request(), 409, "replay")
	c.body = "another request, with the same nonce"
	s.want(c.request(), 409, "replay")
	c.keyID, c.secret = "support-1", secret+"!"
	s.want(c.request(), 200, "")
}

func TestSignatureCannotBeMoved(t *testing.T) {
	s, genuine := serve(t, config(t)), newCall(0)
	for _, change := range []func(*call){
		func(c *call) { c.method = "PUT" },
		func(c *call) { c.target = "/a/b?q=x%20y&q=x+y" },
		func(c *call) { c.target = "/a%2Fb?q=x+y&q=x+y" },
		func(c *call) { c.target = "/a%2Fb" },
		func(c *call) { c.body += " " },
		func(c *call) { c.contentType = "text/plain" },
		func(c *call) { c.idempotencyKey = "" },
		func(c *call) { c.nonce += "x" },
		func(c *call) { c.timestamp = "0" + c.timestamp },
		func(c *call) { c.keyID = "support-1" },
	} {
		moved := genuine
		change(&moved)
		r := moved.request()
		r.Header.Set("X-Signature", genuine.signature())
		s.want(r, 401, "bad_signature")
	}
	elsewhere := genuine
	elsewhere.audience = "refunds"
	s.want(elsewhere.request(), 401, "bad_signature")

	// A router may strip a prefix, and a client may send the whole URL.
	s.Handler = http.StripPrefix("/a", s.Handler)
	r := genuine.request()
	r.RequestURI = "http://example.com" + r.RequestURI
	s.want(r, 200, "")
}

func TestHeaders(t *testing.T) {
	s := serve(t, config(t))
	for name, malformed := range map[string][]string{
		"X-Key-Id":    nil,
		"X-Timestamp": {"now", "-1", "+1", "1.5", "2027-01-01T00:00:00Z", "99999999999999999999"},
		"X-Nonce": {
			strings.Repeat("a", 15), strings.Repeat("a", 129), strings.Repeat("a", 16) + "=", strings.Repeat("é", 16),
		},
		"X-Signature": {"abcd", strings.Repeat("z", 64), strings.Repeat("a", 66)},
	} {
		r := newCall(0).request()
		r.Header.Add(name, "again")
		s.want(r, 400, "malformed_header")
		r.Header.Del(name)
		testenv.Contains(t, s.want(r, 400, "missing_header"), name)
		for _, value := range malformed {
			r.Header.Set(name, value)
			testenv.Contains(t, s.want(r, 400, "malformed_header"), name)
		}
	}
	r := newCall(0).request()
	r.Header.Add("Idempotency-Key", "unsigned")
	s.want(r, 400, "malformed_header")
}

func TestKeysAndSize(t *testing.T) {
	c := config(t)
	old := key("billing-0", secret+"0")
	old.NotAfter = time.Now().Add(-time.Hour)
	c.Clients["billing"], c.MaxBody = append(c.Clients["billing"], old, key("billing-2", secret+"2")), 100
	s, one := serve(t, c), newCall(0)
	for _, step := range []struct {
		id, secret string
		size       int
		status     int
		reason     string
	}{
		{"billing-0", secret + "0", 0, 401, "expired_key"}, {"nobody", secret, 0, 401, "unknown_key"},
		{"billing-1", secret, 101, 413, "too_large"},
		{"billing-1", secret, 100, 200, ""}, {"billing-2", secret + "2", 0, 409, "replay"},
	} {
		one.keyID, one.secret, one.body = step.id, step.secret, strings.Repeat("x", step.size)
		s.want(one.request(), step.status, step.reason)
	}
}

func TestWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, config(t))
		time.Sleep(time.Hour - time.Millisecond)
		s.want(newCall(-5*time.Minute).request(), 200, "")
		s.want(newCall(-5*time.Minute-time.Millisecond).request(), 401, "stale_timestamp")
		s.want(newCall(time.Minute+time.Millisecond).request(), 401, "future_timestamp")
		c := newCall(0)
		for timestamp, reason := range map[string]string{
			"0": "stale_timestamp", "99999999999": "future_timestamp", "9223372036854775807": "future_timestamp",
		} {
			c.timestamp = timestamp
			s.want(c.request(), 401, reason)
		}

		c.timestamp = strconv.FormatInt(time.Now().Unix()+60, 10)
		s.want(c.request(), 200, "")
		time.Sleep(301 * time.Second)
		s.want(c.request(), 409, "replay")
		time.Sleep(59 * time.Second)
		s.want(c.request(), 409, "replay")
		time.Sleep(time.Millisecond)
		s.want(c.request(), 401, "stale_timestamp")
	})
}

// slow takes ten minutes over each read.
type slow struct{ io.Reader }

func (s slow) Read(p []byte) (int, error) {
	time.Sleep(10 * time.Minute)
	return s.Reader.Read(p)
}

// slowStore answers only when the nonce has expired, and so has forgotten it.
type slowStore struct{}

func (slowStore) Claim(_ context.Context, n antireplay.Nonce) error {
	time.Sleep(time.Until(n.Expires))
	return nil
}

func TestSlowReplayIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := config(t)
		s, one := serve(t, c), newCall(0)
		s.want(one.request(), 200, "")
		trickled := one.request()
		trickled.Body = io.NopCloser(slow{trickled.Body})
		s.want(trickled, 401, "stale_timestamp")

		c.Store = slowStore{}
		serve(t, c).want(newCall(0).request(), 401, "stale_timestamp")
	})
}

func TestDrainedBodyIsNotAccepted(t *testing.T) {
	s, r := serve(t, config(t)), newCall(0).request()
	r.Body = io.NopCloser(new(bytes.Buffer))
	s.want(r, 503, "unavailable")
	testenv.Contains(t, s.verdict.Err.Error(), "already read")
}

func TestNewRefusesUnsafeSettings(t *testing.T) {
	client := func(keys ...keyring.Key) func(*antireplay.Config) {
		return func(c *antireplay.Config) { c.Clients["x"] = keys }
	}
	wrongAlgorithm := key("k", secret+"x")
	wrongAlgorithm.Algorithm = "ed25519"
	for want, change := range map[string]func(*antireplay.Config){
		"audience":             func(c *antireplay.Config) { c.Audience = "a\nb" },
		"a store is needed":    func(c *antireplay.Config) { c.Store = nil },
		"no client":            func(c *antireplay.Config) { c.Clients = nil },
		"window":               func(c *antireplay.Config) { c.Window = 300 },
		"drift":                func(c *antireplay.Config) { c.MaxDrift = -time.Second },
		"body limit":           func(c *antireplay.Config) { c.MaxBody = -1 },
		"public URL":           func(c *antireplay.Config) { c.RFC9421 = &antireplay.RFC9421{} },
		"needs a key":          client(),
		"either a secret":      client(key("k", "")),
		"fewer than 16 bytes":  client(key("k", "short")),
		"must be unique":       client(key("billing-1", secret+"x")),
		"has the same secret":  client(key("k", secret)),
		"only RFC 9421":        client(keyring.Key{ID: "k", PublicKey: strings.Repeat("ab", 32)}),
		"must be hmac-sha256":  client(wrongAlgorithm),
		"its id must be 1 to ": client(key("", secret+"x")),
	} {
		c := config(t)
		change(&c)
		_, err := antireplay.New(c)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
