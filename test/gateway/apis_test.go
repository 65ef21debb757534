package gateway_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

func apiAt(upstream string, settings ...string) string {
	return "apis:\n  payouts:\n    " + strings.Join(append(settings, "listen: 127.0.0.1:0", "upstream: "+upstream,
		"clients: {billing: {"+keys+"}}"), "\n    ") + "\n"
}

// signedCall returns a request as it is on the wire.
func signedCall(target, body string, headers ...string) string {
	timestamp, nonce := now(0), rand.Text()
	signature := mac(sha256.New, secret, strings.Join([]string{"postern-v1", "payouts", "v1", timestamp, nonce, "POST",
		target, "", "i1", toHex(sum(sha256.New, body))}, "\n"))
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: api\r\nX-Key-Id: v1\r\nX-Timestamp: %s\r\nX-Nonce: %s\r\nX-Signature: "+
		"%x\r\nIdempotency-Key: i1\r\nContent-Length: %d\r\n%s\r\n\r\n%s",
		target, timestamp, nonce, signature, len(body), strings.Join(append(headers, "Accept: */*"), "\r\n"), body)
}

func (r *rig) call(request string) testenv.Answer {
	t := r.t
	t.Helper()
	conn := testenv.Must(new(net.Dialer).DialContext(t.Context(), "tcp", r.APIAddr("payouts")))(t)
	defer func() { _ = conn.Close() }()
	testenv.Must(io.WriteString(conn, request))(t)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testenv.Check(t, err)
	defer response.Body.Close()
	return testenv.Answer{Status: response.StatusCode, Header: response.Header, Body: string(testenv.Must(io.ReadAll(response.Body))(t))}
}

// mirror answers with the request's target, the headers that matter, and its body.
func mirror(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusCreated)
		//nolint:gosec // No browser reads it.
		fmt.Fprint(w, r.RequestURI, r.Header["Postern-Client"], r.Header["Idempotency-Key"],
			r.Header["X-Forwarded-For"], string(body))
		for _, name := range []string{"Postern_client", "Idempotency_key", "Postern.client", "X-Http-Method-Override",
			"X-Forwarded-Host", "X-Forwarded-Prefix", "X-Real-Ip", "Upgrade"} {
			if r.Header[name] != nil {
				t.Errorf("the upstream got %s", name)
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestProxyPassesOnWhatWasSigned(t *testing.T) {
	t.Parallel()
	upstream := mirror(t)
	r := start(t, apiAt(upstream))
	for _, target := range []string{"/a%2Fb?q=x%20y&q=x+y", "/a/../b%7e|é?a=1;b=%zz", "/?", "//double"} {
		for _, body := range []string{"", "{ }"} {
			request := signedCall(target, body, "Postern-Client: admin", "Postern_Client: admin", "Idempotency_Key: x",
				"X-Forwarded-For: 10.0.0.1",
				"Connection: Idempotency-Key, Postern-Client, Upgrade", "Upgrade: websocket", "X-HTTP-Method-Override: DELETE",
				"Postern.Client: admin", "X-Forwarded-Prefix: /admin", "X-Real-IP: 10.0.0.1")
			r.call(request).Want(t, http.StatusCreated, target+"[billing] [i1] [127.0.0.1]"+body)
			r.call(request).Want(t, http.StatusConflict, "replay")
		}
	}
	r.call(signedCall("/", "1")[:len(signedCall("/", "1"))-1]+"2").Want(t, http.StatusUnauthorized, "unauthorized")
	testenv.Contains(t, r.metrics(), `postern_api_requests_total{api="payouts"} 17`,
		`postern_api_admitted_total{api="payouts",client="billing",key_id="v1"} 8`,
		`postern_api_rejections_total{api="payouts",reason="replay"} `+
			`8`, `postern_api_rejections_total{api="payouts",reason="bad_signature"} 1`)
	if line := r.log.Lines("api request")[1]; line["client"] != "billing" || line["verification_result"] != "replay" ||
		line["path"] != "/a/b" || len(line["signature_prefix"]) != 8 {
		t.Errorf("the log line is %v", line)
	}

	testenv.Check(t, r.reload(apiAt(upstream+"/base/")))
	r.call(signedCall("/a%2Fb?q", "")).Want(t, http.StatusCreated, "/base/a%2Fb?q[billing] [i1] [127.0.0.1]")
}

func TestNoncesOutliveReloadsAndRestarts(t *testing.T) {
	t.Parallel()
	for nonces, afterRestart := range map[string]int{"store": http.StatusConflict, "memory": http.StatusServiceUnavailable} {
		yaml := apiAt(mirror(t), "nonces: "+nonces)
		r := start(t, yaml)
		request := signedCall("/", "")
		want := func(request string, status int) {
			t.Helper()
			if got := r.call(request); got.Status != status {
				t.Errorf("%s: got %d, want %d", nonces, got.Status, status)
			}
		}
		want(request, http.StatusCreated)
		testenv.Check(t, r.reload(strings.Replace(yaml, "keys: [", "keys: [{id: v2, secret: a-second-secret-key}, ", 1)))
		want(request, http.StatusConflict)
		r.stop()
		r.run()
		want(request, afterRestart)
		want(signedCall("/", ""), http.StatusCreated)
	}
}

func TestReloadReadmitsNothing(t *testing.T) {
	t.Parallel()
	yaml := apiAt(mirror(t), "max_drift: 0s")
	for name, changed := range map[string]string{
		"client renamed": strings.Replace(yaml, "billing", "invoicing", 1),
		"store changed":  strings.Replace(yaml, "max_drift", "nonces: memory\n    max_drift", 1),
	} {
		r := start(t, changed)
		request := signedCall("/", "")
		first := r.call(request).Status
		testenv.Check(t, r.reload(source("provider: generic", keys)))
		testenv.Check(t, r.reload(yaml))
		if again := r.call(request).Status; first != http.StatusCreated || again != http.StatusServiceUnavailable {
			t.Errorf("%s: got %d and then %d", name, first, again)
		}
		testenv.Eventually(t, "admission", func() bool { return r.call(signedCall("/", "")).Status == http.StatusCreated })
	}
}

func TestAPIsThatWouldEachAdmitARequest(t *testing.T) {
	t.Parallel()
	const profile = "rfc9421: {public_url: 'https://api.example'}"
	r, first := start(t, source("provider: generic", keys)), apiAt("http://127.0.0.1:1", profile)
	second := func(settings ...string) string {
		return strings.Replace(apiAt("http://127.0.0.1:1", settings...), "apis:\n  payouts", "  second", 1)
	}
	for want, yaml := range map[string]string{
		"the same settings for nonces": second("audience: payouts", "nonces: memory"),
		"one audience too":             second(strings.Replace(profile, "example", "EXAMPLE:443/", 1)),
		"one name in both":             strings.Replace(second("audience: payouts"), "billing", "other", 1),
	} {
		testenv.Contains(t, fmt.Sprint(r.reload(first+yaml)), want)
	}
	testenv.Check(t, r.reload(first+second("audience: payouts", profile)))
}

func TestReloadOpensAndClosesAPIs(t *testing.T) {
	t.Parallel()
	shop, upstream := source("provider: generic", keys), mirror(t)
	r := start(t, shop)
	testenv.Check(t, r.reload(shop+apiAt(upstream, "rfc9421: {public_url: 'http://api.example'}")))
	address := r.APIAddr("payouts")

	transport := testenv.Must(antireplay.NewTransport(antireplay.Signer{RFC9421: true,
		Key: keyring.Key{ID: "v1", Secret: keyring.NewSecret(secret)}},
		&http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		}}))(t)
	get := func() (testenv.Answer, error) {
		return testenv.Do(t.Context(), transport, http.MethodGet, "http://api.example/a", nil, nil)
	}
	testenv.Must(get())(t).Want(t, http.StatusCreated, "/a[billing] [] [127.0.0.1]")

	// An address that is taken fails the whole reload.
	if r.reload(shop+strings.Replace(apiAt(upstream), "127.0.0.1:0", r.Addr(), 1)) == nil {
		t.Error("two servers share an address")
	}
	testenv.Must(get())(t).Want(t, http.StatusCreated, "/a[billing] [] [127.0.0.1]")

	testenv.Check(t, r.reload(shop))
	testenv.Eventually(t, "the address to close", func() bool {
		_, err := get()
		return err != nil
	})
}

func TestFailingUpstreamGetsEachRequestOnce(t *testing.T) {
	t.Parallel()
	var seen atomic.Int32
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		switch seen.Add(1); r.URL.Path {
		case "/crash":
			panic(http.ErrAbortHandler)
		case "/hang":
			<-r.Context().Done()
		}
	}))
	defer upstream.Close()
	r := start(t, apiAt(upstream.URL, "timeout: 2s"))
	for _, c := range []struct {
		path   string
		status int
	}{{"/", 200}, {"/crash", 502}, {"/hang", 504}} {
		if got := r.call(signedCall(c.path, "")); got.Status != c.status {
			t.Errorf("%s: got %d, want %d", c.path, got.Status, c.status)
		}
	}
	// net/http would repeat a GET on a connection that it has used before.
	transport := testenv.Must(antireplay.NewTransport(antireplay.Signer{Audience: "payouts",
		Key: keyring.Key{ID: "v1", Secret: keyring.NewSecret(secret)}}, r.transport))(t)
	for _, path := range []string{"/", "/crash"} {
		testenv.Must(testenv.Do(t.Context(), transport, http.MethodGet, "http://"+r.APIAddr("payouts")+path, nil, nil))(t)
	}
	if seen.Load() != 5 {
		t.Errorf("the upstream had %d requests, want 5", seen.Load())
	}
}

func TestReplayAfterRedisFailsOverAndBack(t *testing.T) {
	t.Parallel()
	a, b := testenv.NewRedis(t), testenv.NewRedis(t)
	r := start(t, apiAt(mirror(t), "nonces: "+a.URL, "max_drift: 0s"))
	admit := func() (request string) {
		testenv.Eventually(t, "admission", func() bool {
			request = signedCall("/", "")
			return r.call(request).Status == http.StatusCreated
		})
		return request
	}
	b.CopyOnce(a)
	request := admit()
	a.CopyOnce(b)
	r.call(request).Want(t, http.StatusServiceUnavailable, "service unavailable")
	admit()
}

func TestRedisAtStart(t *testing.T) {
	t.Parallel()
	redis := testenv.NewRedis(t, "maxmemory-policy allkeys-lru")
	redis.Kill()
	r := start(t, source("provider: generic", keys)+apiAt(mirror(t), "nonces: "+redis.URL))
	r.accepts("{}")
	r.call(signedCall("/", "")).Want(t, http.StatusServiceUnavailable, "service unavailable")
	redis.Start()
	r.call(signedCall("/", "")).Want(t, http.StatusServiceUnavailable, "service unavailable")

	r.stop()
	_, err := server.Open(t.Context(), testenv.Must(r.loader.Load())(t), server.Outputs{Log: slog.New(slog.DiscardHandler)})
	testenv.Contains(t, fmt.Sprint(err), "noeviction", "insecure_allow_eviction")

	r.write(apiAt(mirror(t), "nonces: "+redis.URL, "insecure_allow_eviction: true", "max_drift: 0s"))
	r.run()
	testenv.Eventually(t, "admission", func() bool { return r.call(signedCall("/", "")).Status == http.StatusCreated })
}
