package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/postern/postern/antireplay/redis"
	"github.com/postern/postern/internal/apiproxy"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/httpx/clientip"
	"github.com/postern/postern/internal/httpx/httpserver"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/spec"
)

// An apiSet holds the APIs of one configuration. It reuses the listeners and nonce stores of the set before it.
type apiSet struct {
	apis      map[string]*api
	guards    map[string]keys.Guard
	listeners map[string]*listener
	stores    map[storeKey]nonceStore
	// newLogins has the stores that were taken over from the set before under another URL, each with that URL.
	newLogins map[*redis.Store]string
	// scopes has every key that any set has had, because a removed key may be configured again.
	scopes map[signedName]*scope
}

type api struct {
	*spec.API
	proxy    *apiproxy.Proxy
	listener *listener
}

// A listener is an API's address. It stays open while reloads replace the API behind it.
type listener struct {
	server *httpserver.Server
	tls    bool
	api    atomic.Pointer[api]
	// stop is nil until the listener is served.
	stop context.CancelFunc
}

func (l *listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.api.Load().proxy.ServeHTTP(w, r)
}

// prepareAPIs changes nothing that is running. The caller must activate or release the result, even after an error.
func (g *Server) prepareAPIs(ctx context.Context, c *config.Config, old *apiSet) (*apiSet, error) {
	next := &apiSet{
		apis: map[string]*api{}, guards: map[string]keys.Guard{}, listeners: map[string]*listener{},
		stores: map[storeKey]nonceStore{}, scopes: map[signedName]*scope{}, newLogins: map[*redis.Store]string{},
	}
	maps.Copy(next.scopes, old.scopes)
	next.takeOverStores(old, c.ServedAPIs())
	clientIP := clientip.New(c.TrustedProxies, c.ClientIPHeader).Sender
	for _, settings := range c.ServedAPIs() {
		a := &api{API: &settings}
		store, err := g.nonceStore(ctx, storeKeyOf(a.API), old, next)
		if err == nil {
			a.listener, err = openListener(ctx, a.API, old, next)
		}
		if err != nil {
			return next, fmt.Errorf("api %q: %w", a.Name, err)
		}
		a.proxy = apiproxy.New(a.API, next.fenced(a.API, store), g.telemetry.API(a.Name), clientIP, g.Meter.APIRequest)
		next.apis[a.Name], next.guards[a.Name] = a, a.proxy.Guard
	}
	return next, nil
}

func openListener(ctx context.Context, a *spec.API, old, next *apiSet) (l *listener, err error) {
	key := a.Listen
	if strings.HasSuffix(key, ":0") {
		key += a.Name
	}
	l = old.listeners[key]
	if l == nil {
		l = &listener{tls: a.TLS != nil}
		var certificate func() *tls.Certificate
		if l.tls {
			certificate = func() *tls.Certificate { return l.api.Load().TLS }
		}
		l.server, err = httpserver.Listen(ctx, a.Listen, certificate)
		if err != nil {
			return nil, fmt.Errorf("%w; free the address, or change its listen", err)
		}
	}
	if l.tls != (a.TLS != nil) {
		return nil, errTLSChange
	}
	next.listeners[key] = l
	return l, nil
}

// release closes the listeners and nonce stores that s has and kept does not.
func (s *apiSet) release(kept *apiSet) {
	for key, l := range s.listeners {
		switch {
		case kept.listeners[key] == l:
		case l.stop != nil:
			l.stop()
		default:
			_ = l.server.Close() // It has served no request.
		}
	}
	for _, a := range s.apis {
		a.proxy.Close()
	}
	keptStores := slices.Collect(maps.Values(kept.stores))
	for _, store := range s.stores {
		if server, ok := store.Store.(*redis.Store); ok && !slices.Contains(keptStores, store) {
			_ = server.Close() // It cannot fail.
		}
	}
}

// serveAPIs starts the listeners that are not served yet. It needs the reloading lock.
func (g *Server) serveAPIs(s *apiSet) {
	for name, a := range s.apis {
		if l := a.listener; l.stop == nil && g.serve != nil {
			l.stop = g.serve(l.server, l)
			g.telemetry.Log.Info("api listening", "api", name, "listen", l.server.Addr())
		}
	}
}

// APIAddr returns an API's address, with its real port.
func (g *Server) APIAddr(name string) string {
	return g.running.Load().apis.apis[name].listener.server.Addr()
}
