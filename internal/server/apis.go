package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/postern/postern/antireplay/redis"
	"github.com/postern/postern/internal/apiproxy"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/httpx/httpserver"
	"github.com/postern/postern/internal/ingress"
)

// An apiSet is the APIs of one configuration. It takes over the doors and nonce
// stores that it has in common with the set before it.
type apiSet struct {
	apis   map[string]*api
	doors  map[string]*door
	stores map[storeKey]nonceStore
	// scopes has every key that any set has had, since one may come back.
	scopes map[signedName]*scope
}

type api struct {
	*config.API
	proxy *apiproxy.Proxy
	door  *door
}

// A door is an API's address. It stays open while reloads change what is behind it.
type door struct {
	server *httpserver.Server
	tls    bool
	api    atomic.Pointer[api]
	// shut is nil until the door is served.
	shut context.CancelFunc
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) { d.api.Load().proxy.ServeHTTP(w, r) }

// prepareAPIs changes nothing that is running. Its result, even beside an error,
// must be put in force or released.
func (g *Server) prepareAPIs(ctx context.Context, c *config.Config, old *apiSet) (*apiSet, error) {
	next := &apiSet{apis: map[string]*api{}, doors: map[string]*door{}, stores: map[storeKey]nonceStore{}, scopes: map[signedName]*scope{}}
	maps.Copy(next.scopes, old.scopes)
	if c.Role == config.Deliver {
		return next, nil
	}
	sender := ingress.Sender(c.TrustedProxies)
	for i := range c.APIs {
		a := &api{API: &c.APIs[i]}
		store, err := g.nonceStore(ctx, storeKeyOf(a.API), old, next)
		if err == nil {
			a.door, err = openDoor(ctx, a.API, old, next)
		}
		if err != nil {
			return next, fmt.Errorf("api %q: %w", a.Name, err)
		}
		a.proxy = apiproxy.New(a.API, next.fenced(a.API, store), g.telemetry.API(a.Name), sender, g.Watch.Judged)
		next.apis[a.Name] = a
	}
	return next, nil
}

func openDoor(ctx context.Context, a *config.API, old, next *apiSet) (d *door, err error) {
	key := a.Listen
	if strings.HasSuffix(key, ":0") {
		key += a.Name
	}
	if d = old.doors[key]; d == nil {
		d = &door{tls: a.TLS != nil}
		var certificate func() *tls.Certificate
		if d.tls {
			certificate = func() *tls.Certificate { return d.api.Load().TLS }
		}
		if d.server, err = httpserver.Listen(ctx, a.Listen, certificate); err != nil {
			return nil, fmt.Errorf("%w; free the address, or change its listen", err)
		}
	}
	if d.tls != (a.TLS != nil) {
		return nil, errTLSChange
	}
	next.doors[key] = d
	return d, nil
}

// release closes what s has and kept lacks.
func (s *apiSet) release(kept *apiSet) {
	for key, d := range s.doors {
		switch {
		case kept.doors[key] == d:
		case d.shut != nil:
			d.shut()
		default:
			_ = d.server.Close() // It has served nobody.
		}
	}
	for _, a := range s.apis {
		a.proxy.Close()
	}
	for n, store := range s.stores {
		if server, ok := store.Store.(*redis.Store); ok && kept.stores[n] != store {
			_ = server.Close() // It cannot fail.
		}
	}
}

// serveDoors starts those that are not yet served. It needs the reloading lock.
func (g *Server) serveDoors(s *apiSet) {
	for name, a := range s.apis {
		if d := a.door; d.shut == nil && g.serve != nil {
			d.shut = g.serve(d.server, d)
			g.telemetry.Log.Info("api listening", "api", name, "listen", d.server.Addr())
		}
	}
}

// APIAddr returns an API's address, with its real port.
func (g *Server) APIAddr(name string) string {
	return g.running.Load().apis.apis[name].door.server.Addr()
}
