package httpclient_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func header(name, value string) spec.Auth {
	return spec.Auth{Headers: []spec.Header{{Name: name, Value: keyring.NewSecret(value)}}}
}

// excerpt returns what would be stored of an endpoint's answer.
func excerpt(t *testing.T, e spec.Endpoint) (string, error) {
	response, err := httpclient.For(e).Do(testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, e.URL, nil))(t))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	return response.Excerpt(testenv.Must(io.ReadAll(response.Body))(t), 512), nil
}

func TestRepeatedCredentialsAreRemoved(t *testing.T) {
	const key = `k3y+/=<&"Zq%41/x9+`
	long := strings.Repeat("eyJhbGciOi.", 200)
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("shop:pw1"))
	asJSON := string(testenv.Must(json.Marshal(key))(t))
	padding := strings.Repeat(".", 508)
	inBase64 := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, c := range []struct{ name, value, answer, want string }{
		{"as it is", key, "got " + key + "!", "got [removed]!"},
		{"without its scheme", "Bearer " + key, "Bearer? " + key, "Bearer? [removed]"},
		{"in JSON", key, asJSON, `"[removed]"`},
		{"in PHP's JSON", key, strings.ReplaceAll(asJSON, "/", `\/`), `"[removed]"`},
		{"in HTML", key, "<td>" + html.EscapeString(key) + "</td>", "<td>[removed]</td>"},
		{"in a URL", key, "?k=" + url.QueryEscape(key), "?k=[removed]"},
		{"shortened", long, "bad token " + long[:20] + "…", "bad token [removed]…"},
		{"longer than the excerpt", long, long + " has expired", "[removed] has expired"},
		{"across the excerpt's end", key, padding + key, padding + "[rem"},
		{"a decoded password", basic, basic + " is shop:pw1", "Basic [removed] is shop:[removed]"},
		{"a short value", "eu", "eu: the queue is full", "[removed]: the queue is full"},
		{"in base64", key, "got " + inBase64(key) + "!", "got [removed]!"},
		{"in a Basic header", key, "Basic " + inBase64("x:"+key), "Basic [removed]"},
		{"in base64 after a path", key, "/a/" + base64.RawURLEncoding.EncodeToString([]byte("xyz:"+key+"~~~")), "[removed]"},
		{"in base64 in a URL", key, "?k=" + url.QueryEscape(inBase64(key+"???")), "?k=[removed]"},
		{"a short value in base64", "pw1", inBase64("shop:pw1"), "[removed]"},
		{"other base64", "1", inBase64("\xff1\x00 is no credential"), inBase64("\xff1\x00 is no credential")},
		{"nothing to remove", key, `{"error": "a\/b &amp; %41"}`, `{"error": "a\/b &amp; %41"}`},
	} {
		address := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.answer) })
		if got := testenv.Must(excerpt(t, spec.Endpoint{URL: address, Auth: header("X-Key", c.value)}))(t); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestPasswordOfTheURLIsRemoved(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		fmt.Fprint(w, r.Header.Get("Authorization"), ", ", password) //nolint:gosec // The test needs an app that repeats them.
	})
	got := testenv.Must(excerpt(t, spec.Endpoint{URL: strings.Replace(address, "//", "//shop:hunter2@", 1)}))(t)
	if want := "Basic [removed], [removed]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMalformedAnswerIsNotQuotedWithACredential(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, r.Header.Get("X-Key"), "\r\n\r\n")
			_ = conn.Close()
		}
	})
	_, err := excerpt(t, spec.Endpoint{URL: address, Auth: header("X-Key", "hunter2-hunter2")})
	testenv.Contains(t, fmt.Sprint(err), `malformed HTTP response "[removed]"`)
}

func TestTLSFailuresNameTheNextStep(t *testing.T) {
	ca := testenv.NewCA(t)
	trust := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: ca.Pool}
	stranger := trust.Clone()
	stranger.Certificates = []tls.Certificate{testenv.Must(tls.LoadX509KeyPair(testenv.NewCA(t).Issue("postern")))(t)}
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS, server.EnableHTTP2 = ca.Server(tls.RequireAndVerifyClientCert), true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	plain := serve(t, http.NotFound)

	for _, c := range []struct {
		url  string
		tls  *tls.Config
		want string
	}{
		{server.URL, nil, "tls.ca_file"},
		{server.URL, trust, "asks for a client certificate, so set tls.cert_file and tls.key_file"},
		{server.URL, stranger, "that the server trusts its issuer"},
		{strings.Replace(server.URL, "127.0.0.1", "localhost", 1), trust, "use a name from the server's certificate"},
		{strings.Replace(plain, "http", "https", 1), trust, "does not use TLS on that port"},
	} {
		_, err := excerpt(t, spec.Endpoint{URL: c.url, Auth: spec.Auth{TLS: c.tls}})
		testenv.Contains(t, fmt.Sprint(err), c.want)
	}
}

func TestPoolKeepsAConnectionUntilTheSettingsChange(t *testing.T) {
	var opened, closed atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			opened.Add(1)
		case http.StateClosed:
			closed.Add(1)
		default:
		}
	}
	server.Start()
	defer server.Close()
	var pool httpclient.Pool
	reload := func(key string) *httpclient.Client {
		e := spec.Endpoint{URL: server.URL, Auth: header("X-Key", key)}
		pool.KeepOnly([]spec.Endpoint{e})
		testenv.Must(pool.Post(t.Context(), e, "", nil))(t)
		return pool.Get(e)
	}
	first := reload("a")
	if again := reload("a"); again != first || opened.Load() != 1 {
		t.Errorf("unchanged settings got another client, or took %d connections", opened.Load())
	}
	reload("b")
	testenv.Eventually(t, "the old connection to close", func() bool { return opened.Load() == 2 && closed.Load() >= 1 })
	if reload("a") == first {
		t.Error("the pool has kept a client whose settings were replaced")
	}
}
