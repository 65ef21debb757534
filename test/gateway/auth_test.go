package gateway_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/internal/cli"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/haproxytest"
)

// Every credential in this file holds this word, so that one search finds any of them.
const private = "hunter2"

// behindHAProxy returns the URL of a proxy that demands a client certificate, and tells the app its fingerprint.
func behindHAProxy(t *testing.T, ca *testenv.CA, app *apptest.App) string {
	return "https://" + haproxytest.Start(t, haproxytest.Proxy{
		Bind: haproxytest.MutualTLS(t, ca), Server: strings.TrimPrefix(app.URL, "http://"),
		Rules: []string{"http-request set-header X-Client %[ssl_c_sha1,hex]"},
	})
}

// An issuer is a token endpoint under a private authority. Like some real ones, it takes the secret only in the form.
type issuer struct {
	url    string
	issued atomic.Int32
}

func newIssuer(t *testing.T, ca *testenv.CA) *issuer {
	i := new(issuer)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = r.ParseForm() // An empty form is refused.
		const want = "audience=app&client_id=postern&client_secret=" + private + "-client&grant_type=client_credentials&scope=a+b"
		if r.PostForm.Encode() != want || r.Header.Get("X-Api-Key") != "" {
			w.WriteHeader(http.StatusUnauthorized)
			//nolint:gosec // It must repeat the credentials.
			fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, r.PostForm.Encode())
			return
		}
		fmt.Fprintf(w, `{"access_token": "%s-token-%d", "token_type": "bearer", "expires_in": 3600}`, private, i.issued.Add(1))
	}))
	server.TLS = ca.Server(tls.NoClientCert)
	server.StartTLS()
	t.Cleanup(server.Close)
	i.url = server.URL
	return i
}

// credentials returns all the settings of a service at address.
func credentials(address string, ca *testenv.CA, certFile, keyFile string, i *issuer) string {
	return fmt.Sprintf(`url: %q, secret: %q, headers: {X-Api-Key: %s-key}, tls: {ca_file: %q, cert_file: %q, key_file: %q}, `+
		`oauth2: {token_url: %q, client_id: postern, client_secret: %[3]s-client, scopes: [a, b], params: {audience: app}}`,
		address, apptest.Secret, private, ca.File, certFile, keyFile, i.url)
}

// echo answers with the request's credentials, as a debug page does.
func echo(w http.ResponseWriter, r *http.Request, status int) {
	w.WriteHeader(status)
	//nolint:gosec // It must repeat the credentials.
	fmt.Fprintf(w, "you sent %s and %s", r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"))
}

func (r *rig) showsNoCredential() {
	r.t.Helper()
	shown := r.log.String()
	for _, e := range r.events("") {
		shown += string(testenv.Must(json.Marshal(r.event(e.ID)))(r.t))
	}
	for _, path := range []string{"sources", "alerts", "payments", "audit"} {
		shown += string(ask[json.RawMessage](r, "GET "+path))
	}
	if strings.Contains(shown, private) {
		r.t.Errorf("a credential is shown:\n%s", shown)
	}
}

func TestEveryServiceAuthenticatesThroughHAProxy(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA(t)
	certFile, keyFile := ca.Issue("postern")
	app := apptest.New(t, func(w http.ResponseWriter, r *http.Request, _ apptest.Received) { echo(w, r, http.StatusBadRequest) })
	proxy, login := behindHAProxy(t, ca, app), newIssuer(t, ca)
	at := func(path string) string { return credentials(proxy+path, ca, certFile, keyFile, login) }
	r := start(t, "alerts: {webhook: {"+at("/alerts")+"}}\n"+source("provider: generic", keys, "object_id: id",
		"reconcile: {after: 1ms, "+at("/reconcile")+"}", "deliver: {retry: [], "+at("/hooks")+"}"))
	r.accepts(`{"id":"p","status":"pending"}`)

	const cleaned = "you sent Bearer [removed] and [removed]"
	testenv.Contains(t, string(ask[json.RawMessage](r, "GET events/"+r.settled(model.Dead, 1)[0].ID)), cleaned)
	testenv.Eventually(t, "the answers to the reconciler and the alert", func() bool {
		var reconciler, webhook bool
		for line := range strings.Lines(r.log.String()) {
			if strings.Contains(line, "answered 400 "+cleaned) {
				isAlert := strings.Contains(line, `"channel"`)
				reconciler, webhook = reconciler || !isAlert, webhook || isAlert
			}
		}
		return reconciler && webhook
	})
	for _, got := range app.Received() {
		if h := got.Header; h.Get("X-Api-Key") != private+"-key" || !strings.HasPrefix(h.Get("Authorization"), "Bearer "+private) {
			t.Errorf("%s got %v", got.Path, h)
		}
	}
	r.showsNoCredential()
}

func TestCredentialsFollowReloadsAnd401(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA(t)
	certFile, keyFile := ca.Issue("postern")
	var revoked atomic.Bool
	app := apptest.New(t, func(w http.ResponseWriter, r *http.Request, _ apptest.Received) {
		if revoked.Swap(false) {
			echo(w, r, http.StatusUnauthorized)
		}
	})
	login := newIssuer(t, ca)
	yaml := source("provider: generic", keys,
		"deliver: {retry: [1ms], "+credentials(behindHAProxy(t, ca, app), ca, certFile, keyFile, login)+"}")
	r := start(t, yaml)
	events := 0
	// deliver sends one more event. It returns the number of its token, and the fingerprint of its certificate.
	deliver := func() (token, certificate string) {
		events++
		r.accepts(fmt.Sprintf(`{"event_id":"%d"}`, events))
		r.settled(model.Delivered, events)
		received := app.Received()
		last := received[len(received)-1].Header
		return strings.TrimPrefix(last.Get("Authorization"), "Bearer "+private+"-token-"), last.Get("X-Client")
	}
	_, first := deliver()
	testenv.Check(t, r.reload("retention: 7d\n"+yaml))
	if token, _ := deliver(); token != "1" {
		t.Errorf("after a reload that left the destination alone, it used token %s", token)
	}
	revoked.Store(true)
	if token, _ := deliver(); token != "2" {
		t.Errorf("after a 401, it used token %s", token)
	}

	newCert, newKey := ca.Issue("postern")
	testenv.Check(t, os.Rename(newCert, certFile))
	testenv.Check(t, os.Rename(newKey, keyFile))
	testenv.Eventually(t, "the renewed files to be noticed", r.loader.Changed)
	testenv.Check(t, r.reload(yaml))
	// A worker may start an attempt before it learns of a reload.
	testenv.Eventually(t, "the renewed certificate, and a new token", func() bool {
		token, certificate := deliver()
		return token == "3" && certificate != first
	})
	r.showsNoCredential()
}

func TestFailedAuthenticationIsAFailedAttempt(t *testing.T) {
	t.Parallel()
	ca, app := testenv.NewCA(t), apptest.New(t, nil)
	certFile, keyFile := ca.Issue("postern")
	otherCert, otherKey := testenv.NewCA(t).Issue("postern")
	proxy, login := behindHAProxy(t, ca, app), newIssuer(t, ca)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(silent.Close)
	good, bare := credentials(proxy, ca, certFile, keyFile, login), fmt.Sprintf("url: %q, secret: %q", proxy, apptest.Secret)
	stranger := newIssuer(t, testenv.NewCA(t))
	failures := map[string]string{
		"the server's certificate in tls.ca_file":  bare,
		"client certificate, so set tls.cert_file": bare + ", tls: {ca_file: " + ca.File + "}",
		"that the server trusts its issuer":        credentials(proxy, ca, otherCert, otherKey, login),
		"token_url answered 401 invalid_client":    strings.Replace(good, "-client", "-wrong", 1),
		"certificate in oauth2.tls.ca_file":        strings.Replace(good, login.url, stranger.url, 1),
		"token_url did not answer in time":         strings.Replace(good, login.url, silent.URL, 1) + ", timeout: 50ms",
	}
	var destinations, wanted []string
	for want, settings := range failures {
		destinations = append(destinations, fmt.Sprintf("{name: d%d, retry: [], %s}", len(wanted), settings))
		wanted = append(wanted, want)
	}
	r := start(t, source("provider: generic", keys, "deliver: ["+strings.Join(destinations, ", ")+"]"))
	r.accepts(`{"event_id":"e"}`)
	testenv.Eventually(t, "every dead letter", func() bool {
		return strings.Count(string(ask[json.RawMessage](r, "GET events/e")), `"error"`) >= len(wanted)
	})
	testenv.Contains(t, string(ask[json.RawMessage](r, "GET events/e")), wanted...)
	if got := app.Received(); len(got) > 0 {
		t.Errorf("the app got %v", got)
	}
	r.showsNoCredential()
}

func TestSendAuthenticatesOnlyToItsDestination(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA(t)
	certFile, keyFile := ca.Issue("postern")
	app := apptest.New(t, func(w http.ResponseWriter, r *http.Request, _ apptest.Received) { echo(w, r, http.StatusOK) })
	proxy, other := behindHAProxy(t, ca, app), apptest.New(t, nil)
	file := filepath.Join(t.TempDir(), "postern.yaml")
	settings := credentials(proxy, ca, certFile, keyFile, newIssuer(t, ca))
	yaml := source("provider: stripe", keys, "deliver: {format: payment, "+settings+"}")
	testenv.Check(t, os.WriteFile(file, []byte(yaml), 0o600))
	for flags, want := range map[string]string{
		"--url " + proxy:                      "200 you sent Bearer [removed] and [removed]",
		"--format payment --print":            "Webhook-Signature",
		"--format payment --url " + other.URL: "it gets no credentials",
	} {
		var out strings.Builder
		status := cli.Main(append([]string{"send", "-c", file, "--scenario", "paid"}, strings.Fields(flags)...), nil, &out, &out)
		if status != 0 || !strings.Contains(out.String(), want) || strings.Contains(out.String(), private) {
			t.Errorf("%s: got status %d and\n%s\nwant %q and no credential", flags, status, &out, want)
		}
	}
	if got := fmt.Sprint(other.Await(1)); strings.Contains(got, private) {
		t.Errorf("another server got %s", got)
	}
}

func TestSendPrintsNoLoginOfAURL(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "postern.yaml")
	yaml := source("provider: stripe", keys, `deliver: {format: payment, insecure_unsigned: true, url: "http://shop:hunter2@127.0.0.1:1/"}`)
	testenv.Check(t, os.WriteFile(file, []byte(yaml), 0o600))
	var out strings.Builder
	status := cli.Main([]string{"send", "-c", file, "--scenario", "paid", "--format", "payment", "--print"}, nil, &out, &out)
	testenv.Contains(t, out.String(), "payment.paid", "The login in the URL is left out")
	if status != 0 || strings.Contains(out.String(), "Basic") || strings.Contains(out.String(), "hunter2") {
		t.Errorf("got status %d and\n%s", status, &out)
	}
}
