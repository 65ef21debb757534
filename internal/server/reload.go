package server

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/pgurl"
)

// Reload applies a new configuration, whole or not at all, and logs the result. No request is dropped. The store's place,
// the role and the public and admin addresses change only at a restart.
func (g *Server) Reload(ctx context.Context, load func() (*config.Config, error)) error {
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
		g.changeStoreLogin(ctx, c)
		err = g.apply(ctx, c)
	}
	g.telemetry.Reloaded(err)
	return err
}

var (
	errTLSChange      = errors.New("turning tls on or off needs a restart")
	errAdminTLSChange = errors.New("turning admin_tls on or off needs a restart")
)

// keepFixed resets the settings that need a restart, so that the rest of a change still applies. A new key should not
// have to wait because an address changed with it.
func (g *Server) keepFixed(c *config.Config) error {
	old := g.Config()
	if (c.TLS == nil) != (old.TLS == nil) {
		return errTLSChange
	}
	if (c.Admin.TLS == nil) != (old.Admin.TLS == nil) {
		return errAdminTLSChange
	}
	waiting := 0
	keep := func(name string, next *string, current string) {
		if *next != current {
			// The value is not logged, because it may hold a password.
			g.telemetry.Log.Error("this setting changes only at a restart", "setting", name)
			waiting++
			*next = current
		}
	}
	keep("listen", &c.Listen, old.Listen)
	keep("admin_listen", &c.Admin.Listen, old.Admin.Listen)
	if !pgurl.SameDatabase(c.Store, old.Store) {
		keep("store", &c.Store, old.Store)
	}
	keep("role", (*string)(&c.Role), string(old.Role))
	if c.ReplayCache == "" || old.ReplayCache == "" {
		keep("replay_cache", &c.ReplayCache, old.ReplayCache)
	}
	g.telemetry.RestartNeeded.Set(float64(waiting))
	return nil
}

func (g *Server) apply(ctx context.Context, c *config.Config) error {
	token, err := c.Admin.EnsureToken()
	if err != nil {
		return err
	}
	c.NodeName = cmp.Or(c.NodeName, g.defaultName())
	oldAPIs := g.running.Load().apis
	apis, err := g.prepareAPIs(ctx, c, oldAPIs)
	if err == nil {
		err = g.Configure(ctx, &c.Gateway, apis.guards)
	}
	if err != nil {
		apis.release(oldAPIs)
		return err
	}
	before := g.Config()
	g.running.Store(&running{Config: c, token: token, apis: apis})
	apis.activate()
	g.serveAPIs(apis)
	oldAPIs.release(apis)
	if g.cache != nil {
		g.cache.Retain(c.IdentityRetention)
	}
	if before != nil {
		g.changeRedisLogins(before, c, apis)
	}
	g.auditFile(ctx, c)
	for _, warning := range c.Warnings {
		g.telemetry.Log.Warn(warning.String())
	}
	return nil
}

// defaultName differs between two nodes on one host, and stays the same after a restart.
func (g *Server) defaultName() string {
	host, _ := os.Hostname() // Without it, the port is enough.
	_, port, _ := net.SplitHostPort(g.AdminAddr())
	return host + ":" + port
}
