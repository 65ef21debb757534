package gateway

import (
	"context"
	"errors"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/sqlstore"
)

// Reload puts a new configuration in force, whole or not at all, and reports
// the result. No request is dropped. The store, and the addresses of all but
// APIs, stay as they are.
func (g *Gateway) Reload(ctx context.Context, load func() (*config.Config, error)) error {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	if g.stopping.Load() {
		return errors.New("shutting down")
	}
	c, err := load()
	if err == nil {
		err = g.keepFixed(c)
	}
	if err == nil {
		err = g.apply(ctx, c)
	}
	g.telemetry.Reloaded(err)
	return err
}

var errTLSChange = errors.New("turning tls on or off needs a restart")

// keepFixed lets the rest of a change apply: a new key should not wait because
// an address changed with it.
func (g *Gateway) keepFixed(c *config.Config) error {
	old := g.Config()
	if (c.TLS == nil) != (old.TLS == nil) {
		return errTLSChange
	}
	keep := func(name string, next *string, current string) {
		if *next != current {
			g.telemetry.Log.Warn("this setting changes only at a restart", "setting", name, "running", current)
			*next = current
		}
	}
	keep("listen", &c.Listen, old.Listen)
	keep("admin_listen", &c.Admin.Listen, old.Admin.Listen)
	keep("store", &c.Store, old.Store)
	return nil
}

func (g *Gateway) apply(ctx context.Context, c *config.Config) error {
	token, err := c.Admin.EnsureToken()
	if err != nil {
		return err
	}
	oldAPIs := g.running.Load().apis
	apis, err := g.prepareAPIs(ctx, c, oldAPIs)
	var ids map[sqlstore.Route]sqlstore.DestinationID
	if err == nil {
		// The store learns of a destination before any event can be meant for it.
		ids, err = g.store.Register(ctx, registration(c))
	}
	if err != nil {
		apis.release(oldAPIs)
		return err
	}
	targets := g.targets(c, ids)
	g.running.Store(&running{Config: c, token: token, apis: apis})
	apis.enter()
	g.serveDoors(apis)
	oldAPIs.release(apis)
	g.ingress.Configure(c.Sources, c.TrustedProxies)
	g.dispatcher.Configure(targets)

	for _, warning := range c.Warnings {
		g.telemetry.Log.Warn(warning.String())
	}
	g.reportUnconfigured(ctx)
	return nil
}

func (g *Gateway) targets(c *config.Config, ids map[sqlstore.Route]sqlstore.DestinationID) []delivery.Target {
	var targets []delivery.Target
	var destinations []config.Destination
	for _, source := range c.Sources {
		for _, d := range source.Destinations {
			route := sqlstore.Route{Source: source.Name, Destination: d.Name}
			targets = append(targets, delivery.Target{Destination: d, ID: ids[route], Reporter: g.telemetry.Destination(route)})
			destinations = append(destinations, d)
		}
	}
	for i, sender := range g.senders.Configure(destinations) {
		targets[i].Sender = sender
	}
	return targets
}

func registration(c *config.Config) []sqlstore.Source {
	sources := make([]sqlstore.Source, len(c.Sources))
	for i, s := range c.Sources {
		sources[i] = sqlstore.Source{Name: s.Name, RenamedFrom: s.RenamedFrom}
		for _, d := range s.Destinations {
			sources[i].Destinations = append(sources[i].Destinations, sqlstore.Destination{Name: d.Name, RenamedFrom: d.RenamedFrom, Types: d.Types})
		}
	}
	return sources
}
