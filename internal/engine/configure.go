package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/ledger"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/keyring"
)

// running is the configuration that is in use.
type running struct {
	spec   *spec.Gateway
	guards map[string]keys.Guard
	since  time.Time
	// senders has each destination that this node serves. A pull destination has nil.
	senders map[model.Route]delivery.Sender
	ids     map[model.Route]model.DestinationID
}

// Spec returns the configuration that is in use.
func (e *Engine) Spec() *spec.Gateway { return e.running.Load().spec }

// FileKeys describes the keys of the configuration that is in use. KeySets has each JWKS by its URL.
func (e *Engine) FileKeys(keySets map[string]*keyring.KeySet) model.FileState {
	return e.keys.FileState(keySets)
}

// OtherNodes returns the other nodes that are running.
func (e *Engine) OtherNodes(ctx context.Context) ([]model.Node, error) { return e.nodes.Others(ctx) }

// Configure applies a validated configuration, whole or not at all. If it fails, the store is unchanged. Guards has an
// entry for each API that the node serves.
func (e *Engine) Configure(ctx context.Context, g *spec.Gateway, guards map[string]keys.Guard) error {
	e.configuring.Lock()
	defer e.configuring.Unlock()
	next := &running{spec: g, guards: guards, senders: map[model.Route]delivery.Sender{}}
	var routes []model.Route
	var destinations []*spec.Destination
	for _, s := range g.Sources {
		for _, d := range s.Destinations {
			if d.HandleTx != nil {
				if err := e.store.CanTransact(); err != nil {
					return fmt.Errorf("source %q: HandleTx: %w", s.Name, err)
				}
			}
			route := model.Route{Source: s.Name, Destination: d.Name}
			if d.Pull != nil {
				// Consumers come to the public address, so a node that only receives serves them too.
				next.senders[route] = nil
			} else {
				routes, destinations = append(routes, route), append(destinations, &d)
			}
		}
	}
	if err := e.checkRenames(ctx, g); err != nil {
		return err
	}
	strictKeys := g.Role != spec.Deliver && !g.SkipUnusableKeys
	if err := e.register(ctx, next, strictKeys); err != nil {
		return err
	}
	next.since = time.Now()
	if g.Role != spec.Receive {
		for i, sender := range e.options.Senders(destinations) {
			next.senders[routes[i]] = sender
		}
	}
	e.activate(ctx, next)
	e.services.KeepOnly(g.Endpoints())
	for _, s := range g.Sources {
		e.Meter.Track(s.Name)
		for _, d := range s.Destinations {
			if d.Types != nil || d.Where != nil {
				e.options.Telemetry.WatchFilter(model.Route{Source: s.Name, Destination: d.Name})
			}
		}
	}
	_ = e.nodes.Report(ctx) // It is tried again, and a failing store is reported elsewhere.
	e.warnOfUnconfigured(ctx)
	return nil
}

func (e *Engine) checkRenames(ctx context.Context, g *spec.Gateway) error {
	if !g.HasRenames() {
		return nil
	}
	stored, err := e.store.Query.StoredNames(ctx)
	if err != nil {
		return err
	}
	for _, problem := range g.CheckRenames(stored) {
		if problem.Fatal {
			return model.Refusal("renamed_from: " + problem.Text)
		}
		e.log.Warn("renamed_from: " + problem.Text)
	}
	return nil
}

// register checks a configuration against the store and records it, in one commit, and sets next.ids. The sources
// receive only after that commit, so the store knows every destination of every event.
func (e *Engine) register(ctx context.Context, next *running, strictKeys bool) error {
	peers, err := e.nodes.Others(ctx)
	if err != nil {
		return err
	}
	registration := model.Registration{Gateway: e.id}
	if registration.Encryption, err = keys.Encryption(next.spec, peers); err != nil {
		return err
	}
	for _, s := range next.spec.Sources {
		source := model.RegisteredSource{Name: s.Name, RenamedFrom: s.RenamedFrom}
		source.ByBinary = next.spec.Role != spec.Library && next.spec.Role != spec.Deliver
		for _, d := range s.Destinations {
			where, err := d.EncodeWhere(s.Scheme)
			if err != nil {
				return fmt.Errorf("source %q: %w", s.Name, err)
			}
			destination := model.RegisteredDestination{
				Name: d.Name, RenamedFrom: d.RenamedFrom, Types: d.Types, Where: where, Payments: d.Payments,
			}
			source.Destinations = append(source.Destinations, destination)
		}
		registration.Sources = append(registration.Sources, source)
	}
	return e.keys.Configure(next.spec, next.guards, strictKeys, func(check model.KeyCheck) (err error) {
		registration.Keys = check
		next.ids, err = e.store.Routes.Configure(ctx, registration)
		return err
	})
}

// activate makes a registered configuration the running one, and starts delivering to its destinations.
func (e *Engine) activate(ctx context.Context, next *running) {
	var targets []delivery.Target
	for route, sender := range next.senders {
		targets = append(targets, delivery.Target{
			Destination: next.spec.Destination(route), ID: next.ids[route], Route: route,
			Sender: sender, Reporter: e.options.Telemetry.Destination(route),
			Reports: ledger.SettingsOf(next.spec.Source(route.Source)).Reports,
		})
	}
	e.running.Store(next)
	e.dispatcher.Configure(targets)
	e.heartbeat(ctx)
}

// runStoreChecks notices a store that has lost commits or whose clock was set back, and repairs what this node can.
// A failing store is reported elsewhere.
func (e *Engine) runStoreChecks(ctx context.Context) {
	var renewals int64
	var clock store.ClockWatch
	job.Sleep(ctx, time.Second)
	job.EverySecond(ctx, func() {
		if e.store.Recheck(ctx) != nil {
			return
		}
		if latest := e.store.Routes.Renewals(); latest != renewals && e.recoverRegistration(ctx) == nil {
			renewals = latest
		}
		if moved, _ := e.store.FollowClock(ctx, &clock); moved > 0 {
			e.log.Warn("the store's clock was set back, so the waits of queued deliveries were corrected",
				"deliveries", moved)
		}
	})
}

// recoverRegistration runs after the store has lost this node's configuration. The store has already recorded the
// sources and destinations again, perhaps under other ids.
func (e *Engine) recoverRegistration(ctx context.Context) error {
	next, err := e.registerAgain(ctx)
	if err != nil {
		return err
	}
	// A node with another configuration may have accepted events while the store lacked one of our destinations.
	missed := 0
	for route := range next.ids {
		filter := model.EventFilter{Source: route.Source, Destination: route.Destination, Since: next.since}
		options := model.RedeliverOptions{OnlyMissed: true, Subject: route.String()}
		queued, err := e.store.Redelivery.Redeliver(ctx, filter, options)
		if err != nil {
			return err
		}
		missed += queued.Deliveries
	}
	e.log.Warn("the store had lost this node's configuration, which is recorded again",
		"missed_deliveries_queued", missed)
	return nil
}

func (e *Engine) registerAgain(ctx context.Context) (*running, error) {
	e.configuring.Lock()
	defer e.configuring.Unlock()
	next := new(*e.running.Load())
	// An unusable key only raises an alert here, because there is no other configuration to fall back on.
	if err := e.register(ctx, next, false); err != nil {
		return nil, err
	}
	e.activate(ctx, next)
	return next, nil
}
