package antireplay_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

// listen serves a guard for both formats.
func listen(t *testing.T, c antireplay.Config, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(nil)
	c.RFC9421 = &antireplay.RFC9421{PublicURL: "http://" + server.Listener.Addr().String()}
	c.Report = func(*http.Request, antireplay.Verdict) {}
	server.Config.Handler = testenv.Must(antireplay.New(c))(t).Middleware(handler)
	server.Start()
	t.Cleanup(server.Close)
	// RFC 9421 timestamps are in whole seconds, and the current second began before the store did. Wait for the next.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	return server.URL
}

func TestEverySigner(t *testing.T) {
	t.Parallel()
	rsaKey := testenv.Must(rsa.GenerateKey(rand.Reader, 2048))(t)
	c := config(t)
	signers := []antireplay.Signer{
		{Audience: "payouts", Key: key("billing-1", secret)},
		{RFC9421: true, Key: key("billing-1", secret)},
	}
	for algorithm, private := range map[string]crypto.Signer{
		"ed25519":           ed25519.NewKeyFromSeed(make([]byte, 32)),
		"ecdsa-p256-sha256": testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t),
		"rsa-pss-sha512":    rsaKey, "rsa-v1_5-sha256": rsaKey,
	} {
		public := base64.StdEncoding.EncodeToString(testenv.Must(x509.MarshalPKIXPublicKey(private.Public()))(t))
		k := keyring.Key{ID: algorithm, Algorithm: algorithm, PublicKey: public}
		c.Clients["billing"] = append(c.Clients["billing"], k)
		signers = append(signers, antireplay.Signer{RFC9421: true, Key: k, PrivateKey: private})
	}
	echo := func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }
	url := listen(t, c, echo) + "/a%2Fb c?q=x%20y&q=x+y"
	for _, signer := range signers {
		transport := testenv.Must(antireplay.NewTransport(signer, nil))(t)
		header := testenv.Header("Content-Type", "text/plain", "Idempotency-Key", " padded ")
		for _, body := range []string{"one", "one", ""} {
			testenv.Must(testenv.Do(t.Context(), transport, http.MethodPost, url, header, strings.NewReader(body)))(t).
				Want(t, http.StatusOK, body)
		}
		testenv.Must(testenv.Do(t.Context(), transport, http.MethodGet, url, nil, nil))(t).Want(t, http.StatusOK, "")
		if len(header) != 2 {
			t.Errorf("the caller's request was changed: %v", header)
		}
	}

	// The server's key fixes the algorithm, although this signature would verify with the other RSA algorithm.
	otherAlgorithm := keyring.Key{ID: "rsa-pss-sha512", Algorithm: "rsa-v1_5-sha256"}
	confused := antireplay.Signer{RFC9421: true, Key: otherAlgorithm, PrivateKey: rsaKey}
	transport := testenv.Must(antireplay.NewTransport(confused, nil))(t)
	testenv.Must(testenv.Do(t.Context(), transport, http.MethodGet, url, nil, nil))(t).
		Want(t, http.StatusUnauthorized, "unauthorized")
	for _, unsafe := range []antireplay.Signer{
		{Key: key("k", secret)}, {Audience: "a", Key: key("k", "short")},
		{Audience: "a", Key: keyring.Key{ID: "k"}, PrivateKey: rsaKey},
		{RFC9421: true, Key: keyring.Key{ID: "k"}, PrivateKey: rsaKey},
	} {
		if _, err := antireplay.NewTransport(unsafe, nil); err == nil {
			t.Errorf("took %+v", unsafe.Key)
		}
	}
}

func TestRedirects(t *testing.T) {
	t.Parallel()
	redirect := func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect) //nolint:gosec // The test's own servers.
		}
	}
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Signature")+r.Header.Get("X-Key-Id") != "" {
			t.Errorf("the other server got %v", r.Header)
		}
		redirect(w, r)
	}))
	defer other.Close()
	home := listen(t, config(t), redirect)
	signer := antireplay.Signer{Audience: "payouts", Key: key("billing-1", secret)}
	client := http.Client{Transport: testenv.Must(antireplay.NewTransport(signer, nil))(t)}
	for to, want := range map[string]int{"/moved": 200, other.URL: 200, other.URL + "?to=" + home + "/payouts": 400} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, home+"?to="+to, strings.NewReader("x"))
		testenv.Check(t, err)
		response := testenv.Must(client.Do(request))(t) //nolint:bodyclose // On the next line.
		testenv.Check(t, response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("to %s: got %d, want %d", to, response.StatusCode, want)
		}
	}
}

func TestBrokenConnectionRepeatsNoNonce(t *testing.T) {
	t.Parallel()
	url := listen(t, config(t), func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/crash" {
			panic(http.ErrAbortHandler)
		}
	})
	signer := antireplay.Signer{Audience: "payouts", Key: key("billing-1", secret)}
	transport := testenv.Must(antireplay.NewTransport(signer, new(http.Transport)))(t)
	for _, c := range []struct{ method, body string }{{"POST", "x"}, {"POST", ""}, {"GET", ""}} {
		header := testenv.Header("Idempotency-Key", "i1")
		testenv.Must(testenv.Do(t.Context(), transport, c.method, url, header, strings.NewReader(c.body)))(t).
			Want(t, http.StatusOK, "")
		answer, err := testenv.Do(t.Context(), transport, c.method, url+"/crash", header, strings.NewReader(c.body))
		if err == nil {
			t.Errorf("%v: got %d, want the connection's error", c, answer.Status)
		}
	}
}

func TestBrokenBodyIsTheSendersFault(t *testing.T) {
	r := newCall(0).request()
	r.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
	serve(t, config(t)).want(r, 400, "incomplete_body")
}

// messageSigned writes the signature base out by hand.
func messageSigned(components, params, body string) *http.Request {
	toBase64, digest := base64.StdEncoding.EncodeToString, sha256.Sum256([]byte(body))
	values := map[string]string{
		"@method": "POST", "@authority": "api.example", "@path": "/v1/pay", "@query": "?a=1",
		"@target-uri":    "https://api.example/v1/pay?a=1",
		"content-digest": "sha-256=:" + toBase64(digest[:]) + ":", "idempotency-key": "i1",
	}
	input := `("` + strings.ReplaceAll(components, " ", `" "`) + `")` +
		strings.NewReplacer("NOW", fmt.Sprint(time.Now().Unix()+1), "NONCE", `"`+rand.Text()+`"`).Replace(params)
	mac := hmac.New(sha256.New, []byte(secret))
	for name := range strings.FieldsSeq(components) {
		fmt.Fprintf(mac, "%q: %s\n", name, values[name])
	}
	fmt.Fprintf(mac, `"@signature-params": %s`, input)
	r := call{method: "POST", target: "/pay?a=1", body: body}.request()
	r.Header = testenv.Header("Signature-Input", "s="+input, "Signature", "s=:"+toBase64(mac.Sum(nil))+":",
		"Content-Digest", values["content-digest"], "Idempotency-Key", "i1")
	return r
}

func TestRFC9421Profile(t *testing.T) {
	const (
		all    = "@method @authority @path @query content-digest idempotency-key"
		params = `;created=NOW;keyid="billing-1";nonce=NONCE`
	)
	c := config(t)
	testenv.Contains(t, serve(t, c).want(messageSigned(all, params, "x"), 400, "missing_header"),
		"does not take RFC 9421")
	c.RFC9421 = &antireplay.RFC9421{PublicURL: "https://API.example:443/v1/"}
	s := serve(t, c)

	for component := range strings.FieldsSeq(all) {
		thin := strings.Join(strings.Fields(strings.Replace(all, component, "", 1)), " ")
		testenv.Contains(t, s.want(messageSigned(thin, params, "x"), 400, "malformed_header"), "must cover "+component)
	}
	for _, lacking := range []string{";created=NOW", `;keyid="billing-1"`, ";nonce=NONCE"} {
		s.want(messageSigned(all, strings.Replace(params, lacking, "", 1), "x"), 400, "malformed_header")
	}
	s.want(messageSigned(all, params+";expires=1", "x"), 401, "stale_timestamp")
	s.want(messageSigned(all, params+`;alg="ed25519"`, "x"), 401, "bad_signature")
	s.want(messageSigned(all, params+`;alg="hmac-sha256";tag="t"`, "x"), 200, "")
	s.want(messageSigned("@method @target-uri idempotency-key", params, ""), 200, "")

	r := messageSigned(all, params, "x")
	send := func(body string, status int, reason string) {
		t.Helper()
		r.Body = io.NopCloser(strings.NewReader(body))
		s.want(r, status, reason)
	}
	send("y", 401, "bad_signature")
	r.Header.Add("Signature-Input", `proxy=("@method");keyid="theirs"`)
	r.Header.Add("Signature", "proxy=:AAAA:")
	send("x", 200, "")
	send("x", 409, "replay")
	r.Header["Signature-Input"][1] = `proxy=("@method");keyid="support-1"`
	send("x", 400, "malformed_header")

	// A request may not be signed in both formats either.
	both := newCall(0).request()
	maps.Copy(both.Header, messageSigned(all, params, "x").Header)
	testenv.Contains(t, s.want(both, 400, "malformed_header"), "not several")

	c.RFC9421.Require = []string{"X-Account"}
	r = messageSigned(all, params, "x")
	r.Header.Set("X-Account", "1")
	testenv.Contains(t, serve(t, c).want(r, 400, "malformed_header"), "must cover x-account")

	// Another API with the same client is not fooled by the Host header.
	c.RFC9421 = &antireplay.RFC9421{PublicURL: "https://other.example/v1"}
	r = messageSigned(all, params, "x")
	r.Host = "api.example"
	serve(t, c).want(r, 401, "bad_signature")
}
