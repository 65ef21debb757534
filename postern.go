// Package postern is the gateway inside a Go service. It verifies a provider's callback, stores it once, acknowledges
// it, and gives it to your function or posts it to an [HTTPApp], with retries.
//
// Open a store with package inbox/sqlite or inbox/postgres, pass it to [New], mount the [Gateway] and call
// [Gateway.Run]. A destination's HandleTx writes in the store's own transaction, and so takes effect exactly once; its
// Handle is called at least once.
package postern

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/engine"
	"github.com/postern/postern/keyring"
)

// A Gateway receives callbacks and delivers them. It is safe for concurrent use.
type Gateway struct {
	engine *engine.Engine
	ran    atomic.Bool
}

// New checks a configuration, and records its sources and destinations in the store. It starts nothing. Its errors
// quote no secret.
func New(ctx context.Context, c Config) (*Gateway, error) {
	log := cmp.Or(c.Log, slog.Default())
	e, err := engine.ForLibrary(c.Store, log)
	if err != nil {
		return nil, fmt.Errorf("postern: %w", err)
	}
	g, err := c.spec(log)
	if err == nil {
		err = e.Configure(ctx, g, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("postern: %w", err)
	}
	return &Gateway{engine: e}, nil
}

// ServeHTTP receives a callback for the source that the last part of the path names, as in /hooks/shop. The path of
// a source with ForwardTarget may go on after its name. Success is answered only once the event is on disk.
//
// It needs the bytes that were signed, so mount it before any middleware that reads the body.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.engine.Ingress.ServeMounted(w, r)
}

// Run delivers, prunes and raises alerts until ctx ends. Attempts in progress then have the shutdown timeout before
// their contexts end, and Run returns nil once they have returned. It may be called once, and leaves the store open.
func (g *Gateway) Run(ctx context.Context) error {
	if g.ran.Swap(true) {
		return errors.New("postern: Run has been called before")
	}
	abort, abortNow := context.WithCancel(context.WithoutCancel(ctx))
	defer abortNow()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(g.engine.Spec().ShutdownTimeout, abortNow) })()
	g.engine.Run(ctx, abort)
	g.engine.Close()
	return nil
}

// Admin returns what the binary serves on its admin address: /healthz, /readyz, /metrics, the console, and the API that
// "postern events" calls. The last two need the token. With an empty token, nobody can use them. Serve the handler at
// the root of an address that the public cannot reach.
func (g *Gateway) Admin(token keyring.Secret) http.Handler {
	return g.engine.Admin(func() []access.Token {
		return []access.Token{{Name: access.DefaultName, Secret: token, Operator: true}}
	})
}
