//go:build linux

package torture

import (
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

// An app takes raw events, at /payments the payment messages, and at /api the requests that the guard has admitted.
type app struct {
	record *record
	link   *link
	taken  atomic.Int64

	// It fails that percentage of attempts, never answers the next few, and
	// answers none while it is busy.
	failing, ignoring atomic.Int64
	busy              valve
}

func newApp(t *testing.T, r *record) *app {
	a, mux := &app{record: r}, http.NewServeMux()
	mux.HandleFunc("/", a.deliver)
	mux.HandleFunc("/api", func(_ http.ResponseWriter, request *http.Request) {
		r.note(func() { r.nonces = append(r.nonces, admission{request.URL.RawQuery, time.Now()}) })
	})
	mux.HandleFunc("/payments", a.book)
	mux.HandleFunc("/unused", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	a.link = newLink(t, server.Listener.Addr().String())
	return a
}

func (a *app) deliver(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	got := receipt{body: sha256.Sum256(body), id: r.Header.Get("Webhook-Id"), taken: !a.fails()}
	if a.busy.pass(); a.ignoring.Add(-1) >= 0 {
		<-r.Context().Done()
		got.taken = false
	}
	a.record.note(func() { a.record.receipts = append(a.record.receipts, got) })
	if !got.taken {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	a.taken.Add(1)
}

// book may fail before it has booked a message, or after.
func (a *app) book(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if a.busy.pass(); err != nil || a.fails() {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	if a.record.book(pushed, r.Header.Get("Webhook-Id"), body); a.fails() {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (a *app) fails() bool { return rand.Int64N(100) < a.failing.Load() }

func (a *app) fail(percent int64) (heal func()) {
	a.failing.Store(percent)
	return func() { a.failing.Store(0) }
}

func (a *app) ignore(attempts int64) (heal func()) {
	a.ignoring.Store(attempts)
	return func() { a.ignoring.Store(0) }
}
