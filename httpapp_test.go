package postern_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/postern/postern"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

const appKey = "a key of twenty-four bytes"

func appSecrets() []keyring.Secret {
	return []keyring.Secret{keyring.NewSecret("whsec_" + base64.StdEncoding.EncodeToString([]byte(appKey)))}
}

func TestHTTPAppGetsSignedEventsThroughItsTransport(t *testing.T) {
	ca := testenv.NewCA(t)
	app := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mac := hmac.New(sha256.New, []byte(appKey))
		fmt.Fprintf(mac, "%s.%s.", r.Header.Get("webhook-id"), r.Header.Get("webhook-timestamp"))
		_, _ = io.Copy(mac, r.Body) // A short body fails the comparison.
		if r.URL.Path != "/hooks" || r.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			t.Errorf("%s got a request with %v", r.URL.Path, r.Header)
		}
		if r.Header.Get("Postern-Attempt") == "1" {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(http.StatusTemporaryRedirect)
		}
		//nolint:gosec // The test needs an app that repeats its credentials.
		fmt.Fprint(w, "got ", r.Header.Get("Authorization"), " and ", r.Header.Get("X-Key"))
	}))
	app.TLS = ca.Server(tls.RequireAndVerifyClientCert)
	app.StartTLS()
	defer app.Close()
	certificate := testenv.Must(tls.LoadX509KeyPair(ca.Issue("postern")))(t)
	base := &http.Transport{
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: ca.Pool, Certificates: []tls.Certificate{certificate}},
	}
	s := serve(t, postern.Destination{Retry: []time.Duration{time.Millisecond}, HTTP: &postern.HTTPApp{
		URL: app.URL + "/hooks", Secrets: appSecrets(),
		Headers:   map[string]keyring.Secret{"X-Key": keyring.NewSecret("hunter2-key")},
		Transport: &oauth2.Transport{Base: base, Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "hunter2-token"})},
	}})
	s.accepts("evt_1")
	var event string
	testenv.Eventually(t, "the delivery", func() bool {
		event = s.admin(http.MethodGet, "/api/v1/events/evt_1").Body
		return strings.Contains(event, `"delivered"`)
	})
	testenv.Contains(t, event, "redirects are not followed", "got Bearer [removed] and [removed]")
	if shown := event + s.log.String(); strings.Contains(shown, "hunter2") {
		t.Errorf("a credential is shown: %s", shown)
	}
}

func TestNewRefusesBadHTTPApps(t *testing.T) {
	store, private := openStore(t), keyring.NewSecret("hunter2!")
	for want, spoil := range map[string]func(*postern.Destination){
		"HTTP.URL must start":         func(d *postern.Destination) { d.HTTP.URL = "nats://a:hunter2@b/c" },
		"or set InsecureUnsigned":     func(d *postern.Destination) { d.HTTP.Secrets = nil },
		"HTTP.Secrets[0] must be":     func(d *postern.Destination) { d.HTTP.Secrets[0] = private },
		"Handle, HandleTx and HTTP":   func(d *postern.Destination) { d.HandleTx = credit },
		"CloudEvents and Payments":    func(d *postern.Destination) { d.HTTP.CloudEvents, d.Payments = true, true },
		`.HTTP.Headers["Host"]: is a`: func(d *postern.Destination) { d.HTTP.Headers["Host"] = private },
		".HTTP.Headers[0]: a header":  func(d *postern.Destination) { d.HTTP.Headers["X-Key: hunter2"] = private },
		`["X-Key"]: is empty`:         func(d *postern.Destination) { d.HTTP.Headers["X-Key"] = keyring.Secret{} },
	} {
		d := postern.Destination{HTTP: &postern.HTTPApp{URL: "https://app", Secrets: appSecrets(), Headers: map[string]keyring.Secret{}}}
		spoil(&d)
		_, err := postern.New(t.Context(), postern.Config{Store: store, Sources: []postern.Source{shop(d)}})
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}
