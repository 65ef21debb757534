// Package apptest plays the application that the gateway delivers to.
package apptest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/postern/postern/internal/testenv"
)

// Secret is the secret that an App checks deliveries with.
const Secret = "whsec_YW4gYXBwJ3Mgc2VjcmV0LCBmb3IgdGVzdHMgYWxvbmU=" //nolint:gosec // Made up.

// An App is a destination that checks each delivery with the official Standard
// Webhooks library, and fails the test if one does not verify.
type App struct {
	URL string
	t   testing.TB

	mu       sync.Mutex
	received []Received
}

// A Received is one attempt as the app saw it.
type Received struct {
	Path   string
	Header http.Header
	Body   string
}

// ID returns the attempt's webhook-id.
func (r Received) ID() string { return r.Header.Get("Webhook-Id") }

// New starts an app. If answer is nil, it takes everything.
func New(t testing.TB, answer func(http.ResponseWriter, *http.Request, Received)) *App {
	app := &App{t: t}
	checker := testenv.Must(standardwebhooks.NewWebhook(Secret))(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The gateway was killed.
		}
		if err := checker.Verify(body, r.Header); err != nil {
			t.Errorf("a delivery does not verify: %v", err)
		}
		received := Received{Path: r.URL.Path, Header: r.Header, Body: string(body)}
		app.mu.Lock()
		app.received = append(app.received, received)
		app.mu.Unlock()
		if answer != nil {
			answer(w, r, received)
		}
	}))
	t.Cleanup(server.Close)
	app.URL = server.URL
	return app
}

// Received returns the attempts so far.
func (a *App) Received() []Received {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.received)
}

// Await returns the attempts once there are at least n.
func (a *App) Await(n int) []Received {
	a.t.Helper()
	testenv.Eventually(a.t, strconv.Itoa(n)+" attempts", func() bool { return len(a.Received()) >= n })
	return a.Received()
}
