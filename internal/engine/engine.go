// Package engine is the gateway without addresses or drivers: what the binary and
// the library have in common.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/console"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/httpx/body"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/rejections"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/sqlstore"
	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/internal/watch"
)

// bodyBudget has room for the largest body, both as sent and inflated.
const bodyBudget = 2 * scheme.LargestBody

// A Engine receives, stores and delivers, and watches itself.
type Engine struct {
	Ingress    *ingress.Handler
	Watch      *watch.Watch
	Rejections *rejections.Keeper

	store      *sqlstore.Store
	telemetry  *telemetry.Telemetry
	dispatcher *delivery.Dispatcher
	// id tells this core from others on the same store.
	id          string
	configuring sync.Mutex
	running     atomic.Pointer[running]
	stopping    atomic.Bool
}

// New returns a core that has no plan yet. Arrivals go to front, which is the
// store or stands before it. Refused may be nil, and must not block.
func New(store *sqlstore.Store, front ingress.Inbox, t *telemetry.Telemetry, refused func(ingress.Refusal)) *Engine {
	t.WatchBacklog(store.Backlogs)
	c := &Engine{id: rand.Text(), store: store, telemetry: t, dispatcher: delivery.New(store), Watch: watch.New(store, t)}
	c.Ingress = ingress.New(front, t, body.NewBudget(bodyBudget), observer{c, refused})
	c.Rejections = rejections.New(store, c.Ingress.Sources, t)
	return c
}

type observer struct {
	core    *Engine
	refused func(ingress.Refusal)
}

func (o observer) Verified(p ingress.Proven) { o.core.Watch.Verified(p) }

func (o observer) Refused(r ingress.Refusal) {
	o.core.Watch.Refused(r)
	o.core.Rejections.Keep(r)
	if o.refused != nil {
		o.refused(r)
	}
}

// Run delivers and keeps house until stop ends, then lets the attempts under way
// finish until abort ends.
func (c *Engine) Run(stop, abort context.Context) {
	context.AfterFunc(stop, func() { c.stopping.Store(true) })
	var parts sync.WaitGroup
	parts.Go(func() { c.dispatcher.Run(stop, abort) })
	parts.Go(func() { c.store.Watch(stop, c.telemetry.Log) })
	parts.Go(func() { c.Watch.Run(stop) })
	parts.Go(func() { c.Rejections.Run(stop) })
	parts.Go(func() { c.keepHouse(stop) })
	parts.Go(func() { c.keepVouching(stop) })
	parts.Go(func() { c.keepRechecking(stop) })
	parts.Wait()
}

// closeWait is how long a store that is away may hold up the end.
const closeWait = 2 * time.Second

// Close records the last of what was counted and refused. Call it once Run has
// returned, and requests have ended.
func (c *Engine) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	if err := c.Rejections.Flush(ctx); err != nil {
		c.Log().Error("rejected requests cannot be kept", "error", err)
	}
	c.Watch.Close(ctx)
	c.telemetry.Flush()
}

// Log returns the gateway's log.
func (c *Engine) Log() *slog.Logger { return c.telemetry.Log }

// Admin returns all that the admin address serves.
func (c *Engine) Admin(tokens func() []access.Token) http.Handler {
	gate := access.NewGate(tokens, c.Ingress.Sender, c.store, c.Log())
	api := admin.New(admin.Parts{
		Store: c.store, Watch: c.Watch, Rejections: c.Rejections, Sources: c.Ingress.Sources,
		Ready: c.ready, Gate: gate, Metrics: c.telemetry.Handler(), Log: c.Log(),
		Condition: func(route model.Route) string { return c.running.Load().condition(route) },
	})
	return api.Handler(console.New(api, gate))
}

func (c *Engine) ready(ctx context.Context) error {
	if c.stopping.Load() {
		return errors.New("shutting down")
	}
	return c.store.Ready(ctx)
}
