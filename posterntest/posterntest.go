// Package posterntest sends signed events, or whole payments, through a real gateway to your own handlers. Begin with [Start].
package posterntest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/scenario"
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
//
// Send also waits for the payment messages that the event causes. But if a paid payment is held back for a few seconds,
// because another event may bring its order id, Send returns so that you can send that event.
func (g *Gateway) Send(source, body string) error {
	s, err := g.source(source)
	if err != nil {
		return err
	}
	c := scenario.Callback{Body: []byte(body)}
	// If the provider sends the event's id in a header, the same body must get the same id.
	_, c.Header = s.scheme.Sample(fmt.Sprintf("%.8x", sha256.Sum256(c.Body)))
	return g.post(s, c)
}

// A Scenario is the story of one payment. Only Name is required.
type Scenario struct {
	// Name is "paid", "underpaid", "overpaid", "expired", "refunded" or "shuffled", which is paid with its callbacks out
	// of order and repeated. Not every provider has them all.
	Name string
	// OrderID is a new id by default.
	OrderID string
	// Amount is a decimal number in major units, such as "20.00". For most providers, the default price is 20 USD.
	Amount, Currency string
}

// Play sends the callbacks that the source's provider sends in a scenario, each as [Gateway.Send] does. It stops at the
// first error. Each call is a new payment, in live mode, and its callbacks hold the values that Verify.Expect pins.
func (g *Gateway) Play(source string, story Scenario) error {
	s, err := g.source(source)
	if err != nil {
		return err
	}
	run, err := scenario.New(s.scheme, s.expect, scenario.Options(story))
	if err != nil {
		return fmt.Errorf("posterntest: %w", err)
	}
	for _, c := range run.Callbacks {
		if err := g.post(s, c); err != nil {
			return fmt.Errorf("after the callback %q: %w", c.Name, err)
		}
	}
	return nil
}

// RegisterOrder calls [postern.Gateway.RegisterOrder]. If that ends a review, it waits for the messages as
// [Gateway.Send] does.
func (g *Gateway) RegisterOrder(order postern.Order) error {
	return g.awaitAttempts(func() error { return g.gateway.RegisterOrder(g.t.Context(), order) })
}

func (g *Gateway) post(s *source, c scenario.Callback) error {
	return g.awaitAttempts(func() error {
		request, err := s.sign(g.t.Context(), c)
		if err != nil {
			return fmt.Errorf("posterntest: sign for %q: %w", s.Name, err)
		}
		answer := httptest.NewRecorder()
		g.gateway.ServeHTTP(answer, request)
		if answer.Code/100 != 2 {
			return fmt.Errorf("posterntest: the gateway answered %d; its log says why", answer.Code)
		}
		return g.awaitReading(s)
	})
}
