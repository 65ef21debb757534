// Package core is the gateway without addresses or drivers: what the binary and
// the library have in common.
package core

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/body"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/sqlstore"
	"github.com/postern/postern/internal/telemetry"
)

// The defaults of the binary and the library alike.
const (
	DefaultRetention       = 30 * 24 * time.Hour
	DefaultShutdownTimeout = 10 * time.Second
)

// bodyBudget has room for the largest body, both as sent and inflated.
const bodyBudget = 2 * scheme.LargestBody

// A Plan is what a core is to do.
type Plan struct {
	Sources        []Source
	TrustedProxies []netip.Prefix
	Retention      time.Duration
	// IdentityRetention is 0 to keep identities for ever.
	IdentityRetention time.Duration
	PruneNonces       bool
	// Senders returns one for each destination of each source, in order. It is
	// called once nothing else can fail. If it is nil, other nodes deliver.
	Senders func() []delivery.Sender
}

// A Source is one with its destinations.
type Source struct {
	ingress.Source
	Destinations []delivery.Policy
}

// A Core receives, stores and delivers.
type Core struct {
	Ingress *ingress.Handler

	store      *sqlstore.Store
	telemetry  *telemetry.Telemetry
	dispatcher *delivery.Dispatcher
	running    atomic.Pointer[running]
	stopping   atomic.Bool
}

// running is the plan in force.
type running struct {
	Plan
	ids   map[sqlstore.Route]sqlstore.DestinationID
	since time.Time
}

// New returns a core that has no plan yet. Arrivals go to front, which is the
// store or stands before it. Rejected may be nil.
func New(store *sqlstore.Store, front ingress.Inbox, t *telemetry.Telemetry, rejected ingress.RejectedFunc) *Core {
	t.WatchBacklog(store.Backlogs)
	return &Core{
		Ingress: ingress.New(front, t, body.NewBudget(bodyBudget), rejected),
		store:   store, telemetry: t, dispatcher: delivery.New(store),
	}
}

// Configure puts a plan in force, whole or not at all. Calls must not overlap.
func (c *Core) Configure(ctx context.Context, plan Plan) error {
	// The store learns of a destination before any event can be meant for it.
	ids, err := c.store.Register(ctx, plan.registration())
	if err != nil {
		return err
	}
	var sources []ingress.Source
	var targets []delivery.Target
	for _, source := range plan.Sources {
		sources = append(sources, source.Source)
		for _, d := range source.Destinations {
			if route := (sqlstore.Route{Source: source.Name, Destination: d.Name}); plan.Senders != nil {
				targets = append(targets, delivery.Target{Policy: d, ID: ids[route], Reporter: c.telemetry.Destination(route)})
			}
		}
	}
	if plan.Senders != nil {
		for i, sender := range plan.Senders() {
			targets[i].Sender = sender
		}
	}
	c.running.Store(&running{plan, ids, time.Now()})
	c.Ingress.Configure(sources, plan.TrustedProxies)
	c.dispatcher.Configure(targets)
	c.vouch(ctx)
	c.reportUnconfigured(ctx)
	return nil
}

func (p Plan) registration() []sqlstore.Source {
	sources := make([]sqlstore.Source, len(p.Sources))
	for i, s := range p.Sources {
		sources[i] = sqlstore.Source{Name: s.Name, RenamedFrom: s.RenamedFrom}
		for _, d := range s.Destinations {
			sources[i].Destinations = append(sources[i].Destinations, sqlstore.Destination{Name: d.Name, RenamedFrom: d.RenamedFrom, Types: d.Types})
		}
	}
	return sources
}

// Run delivers and keeps house until stop ends, then lets the attempts under way
// finish until abort ends.
func (c *Core) Run(stop, abort context.Context) {
	context.AfterFunc(stop, func() { c.stopping.Store(true) })
	var parts sync.WaitGroup
	parts.Go(func() { c.dispatcher.Run(stop, abort) })
	parts.Go(func() { c.store.Watch(stop, c.telemetry.Log) })
	parts.Go(func() { c.keepHouse(stop) })
	parts.Go(func() { c.keepVouching(stop) })
	parts.Wait()
}

// Log returns the gateway's log.
func (c *Core) Log() *slog.Logger { return c.telemetry.Log }

// Ready returns nil if events can be stored.
func (c *Core) Ready(ctx context.Context) error {
	if c.stopping.Load() {
		return errors.New("shutting down")
	}
	return c.store.Ready(ctx)
}

// Condition returns "active", "paused", or "" for a route that is not in the plan.
func (c *Core) Condition(route sqlstore.Route) string {
	for _, source := range c.running.Load().Sources {
		for _, d := range source.Destinations {
			switch {
			case source.Name != route.Source || d.Name != route.Destination:
			case d.Paused:
				return "paused"
			default:
				return "active"
			}
		}
	}
	return ""
}
