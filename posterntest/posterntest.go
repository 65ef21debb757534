// Package posterntest sends signed events through a real gateway to your own handlers. Begin with [Start].
package posterntest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/store"
)

// A Gateway runs until its test ends.
type Gateway struct {
	t       testing.TB
	gateway *postern.Gateway
	store   *store.Store
	sources []postern.Source
	sending sync.Mutex
}

// Start runs a gateway, and fails the test if it cannot. Without a Store it uses a SQLite file of the test's own, and
// without a Log it writes to the test's. Close a Store of yours in a cleanup that is registered before this call.
func Start(t testing.TB, c postern.Config) *Gateway {
	t.Helper()
	g := &Gateway{t: t, sources: c.Sources}
	var err error
	if c.Store == nil {
		c.Store, err = sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "postern.db"))
		g.check(err)
		t.Cleanup(func() { g.check(c.Store.Close()) })
	}
	if c.Log == nil {
		c.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	g.gateway, err = postern.New(t.Context(), c)
	g.check(err)
	g.store, err = store.Of(c.Store)
	g.check(err)

	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- g.gateway.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		g.check(<-stopped)
	})
	return g
}

func (g *Gateway) check(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

// Send signs a body as the source's provider would, posts it, and waits for each destination's first attempt. It
// returns the errors that those recorded, or the gateway's refusal. A repeat of an event calls no handler, and returns
// nil.
//
// The provider must sign with a shared secret. An event waits while an earlier event of its payment is to be retried.
// To continue after a failure, give Retry an empty slice.
func (g *Gateway) Send(source, body string) error {
	g.sending.Lock()
	defer g.sending.Unlock()
	request, err := g.sign(source, body)
	if err != nil {
		return fmt.Errorf("posterntest: sign for %q: %w", source, err)
	}
	before, err := g.latest(source)
	if err != nil {
		return err
	}
	answer := httptest.NewRecorder()
	g.gateway.ServeHTTP(answer, request)
	if answer.Code/100 != 2 {
		return fmt.Errorf("posterntest: the gateway answered %d; its log says why", answer.Code)
	}
	id, err := g.latest(source)
	if err != nil || id == before {
		return err
	}
	return g.await(id)
}

func (g *Gateway) sign(name, body string) (*http.Request, error) {
	i := slices.IndexFunc(g.sources, func(s postern.Source) bool { return s.Name == name })
	if i < 0 {
		return nil, errors.New("no such source")
	}
	settings := scheme.Settings(g.sources[i].Verify)
	s, err := settings.LoadScheme()
	if err != nil {
		return nil, err
	}
	policy := scheme.Policy{PublicURL: settings.PublicURL, InsecureAnyAccount: true} // Signing checks no account.
	signer, err := scheme.NewVerifier(s, settings.Keys, policy)
	if err != nil {
		return nil, err
	}
	url := "https://postern.test/hooks/" + name
	r := scheme.Request{Method: http.MethodPost, URL: url, Body: []byte(body), At: time.Now()}
	// If the provider sends the event's id in a header, the same body must get the same id.
	_, r.Header = s.Sample(fmt.Sprintf("%.8x", sha256.Sum256(r.Body)))
	r.GuessContentType()
	r, err = signer.Sign(r, "")
	if err != nil {
		return nil, err
	}
	request := httptest.NewRequestWithContext(g.t.Context(), r.Method, url, bytes.NewReader(r.Body))
	request.Header, request.RequestURI = r.Header, request.URL.RequestURI()
	if allowed := g.sources[i].AllowIPs; len(allowed) > 0 {
		request.RemoteAddr = netip.AddrPortFrom(allowed[0].Addr(), 1).String()
	}
	return request, nil
}

// latest returns the id of a source's newest event, or "".
func (g *Gateway) latest(source string) (string, error) {
	events, err := g.store.Query.Events(g.t.Context(), model.EventFilter{Source: source}, 0, 1)
	if len(events) == 0 {
		return "", err
	}
	return events[0].ID, nil
}

const attemptWait = time.Minute

func (g *Gateway) await(id string) error {
	for deadline := time.Now().Add(attemptWait); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		event, err := g.store.Query.Event(g.t.Context(), id)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(event.Deliveries, func(d model.DeliveryStatus) bool { return len(d.History) == 0 }) {
			continue
		}
		for _, d := range event.Deliveries {
			if failure := d.History[0].Error; failure != "" && d.State != model.Skipped {
				err = errors.Join(err, fmt.Errorf("%s: %s", d.Destination, failure))
			}
		}
		return err
	}
	return fmt.Errorf("posterntest: no attempt ended within %s; "+
		"an earlier event of the same payment may be waiting for a retry", attemptWait)
}
