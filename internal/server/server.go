// Package server runs an engine as the binary does: on its own listeners, with the API proxies, and with reloading.
package server

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postern/postern/inbox/postgres"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/delivery/senders"
	"github.com/postern/postern/internal/engine"
	"github.com/postern/postern/internal/fileaudit"
	"github.com/postern/postern/internal/httpx/httpserver"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/pgurl"
	"github.com/postern/postern/internal/replaycache"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/keyring"
)

// A Server is an engine on its listeners, run from a configuration file.
type Server struct {
	*engine.Engine
	store     *store.Store
	cache     *replaycache.Cache // nil if there is none
	telemetry *telemetry.Telemetry
	senders   *senders.Pool
	fileAudit *fileaudit.Recorder
	// public is nil if this node receives no callbacks.
	public, admin *httpserver.Server

	reloading sync.Mutex
	// storeLogin is the digest of the URL that the store was last given.
	storeLogin [sha256.Size]byte
	// serve is set by Run. It serves a listener until the returned function is called.
	serve    func(*httpserver.Server, http.Handler) context.CancelFunc
	running  atomic.Pointer[running]
	stopping atomic.Bool
}

// running is the configuration that is in use.
type running struct {
	*config.Config
	token keyring.Secret
	apis  *apiSet
}

// Outputs are where a server reports its work. Only Log is required.
type Outputs struct {
	Log    *slog.Logger
	Tracer telemetry.Tracer
	// Rejected is told of each request that fails verification. It must not block.
	Rejected func(ingress.Rejected)
}

// OpenStore opens a SQLite file, or the database at a postgres:// URL.
func OpenStore(ctx context.Context, name string) (*store.Store, error) {
	open := sqlite.Open
	if pgurl.Is(name) {
		open = postgres.Open
	}
	opened, err := open(ctx, name)
	if err != nil {
		return nil, err
	}
	return store.Of(opened)
}

// Open opens the store and binds the listeners. Nothing is served until Run, which also closes them.
func Open(ctx context.Context, c *config.Config, out Outputs) (*Server, error) {
	storeLogin := pgurl.Digest(c.Store)
	s, err := OpenStore(ctx, c.Store)
	if err != nil {
		return nil, err
	}
	g := &Server{store: s, telemetry: telemetry.New(out.Log), senders: senders.New(), storeLogin: storeLogin}
	g.telemetry.Tracer = out.Tracer
	g.running.Store(&running{apis: new(apiSet)})
	options := engine.Options{Telemetry: g.telemetry, Accept: s.Events, Senders: g.senders.Configure}
	options.Rejected = out.Rejected
	if c.ReplayCache != "" && c.Role != spec.Deliver {
		g.cache, err = replaycache.New(c.ReplayCache, s.Events, g.telemetry.Cache())
		options.Accept = g.cache
	}
	g.Engine = engine.New(s, options)
	g.fileAudit = g.newFileAudit()
	if err == nil {
		err = g.listen(ctx, c)
	}
	if err == nil {
		err = g.apply(ctx, c)
	}
	if err != nil {
		for _, server := range []*httpserver.Server{g.public, g.admin} {
			if server != nil {
				err = errors.Join(err, server.Close())
			}
		}
		return nil, errors.Join(err, s.Close())
	}
	return g, nil
}

func (g *Server) listen(ctx context.Context, c *config.Config) (err error) {
	var certificate func() *tls.Certificate
	if c.TLS != nil {
		certificate = func() *tls.Certificate { return g.running.Load().TLS }
	}
	if c.Listen != "" && c.Role != spec.Deliver {
		g.public, err = httpserver.Listen(ctx, c.Listen, certificate)
		if err != nil {
			return fmt.Errorf("%w; free the address, or change listen", err)
		}
	}
	var adminCertificate func() *tls.Certificate
	if c.Admin.TLS != nil {
		adminCertificate = func() *tls.Certificate { return g.running.Load().Admin.TLS }
	}
	g.admin, err = httpserver.Listen(ctx, c.Admin.Listen, adminCertificate)
	if err != nil {
		return fmt.Errorf("%w; free the address, or change admin_listen", err)
	}
	return nil
}

// Addr returns the public address, with its real port, or "" if there is none.
func (g *Server) Addr() string {
	if g.public == nil {
		return ""
	}
	return g.public.Addr()
}

// AdminAddr returns the admin address, with its real port.
func (g *Server) AdminAddr() string { return g.admin.Addr() }

// Config returns the configuration that is in use.
func (g *Server) Config() *config.Config { return g.running.Load().Config }

// Run serves until ctx ends. It then finishes the requests and attempts in progress, within the shutdown timeout, and
// closes the store.
func (g *Server) Run(ctx context.Context) error {
	log := g.telemetry.Log
	group, stop := errgroup.WithContext(ctx)
	abort, abortNow := context.WithCancel(context.WithoutCancel(ctx))
	defer abortNow()
	group.Go(func() error {
		<-stop.Done()
		// Under the lock, so that no reload opens a listener after this.
		g.reloading.Lock()
		defer g.reloading.Unlock()
		g.stopping.Store(true)
		timeout := g.Config().ShutdownTimeout
		log.Info("stopping", "timeout", timeout.String())
		time.AfterFunc(timeout, abortNow)
		return nil
	})
	g.reloading.Lock()
	g.serve = func(server *httpserver.Server, handler http.Handler) context.CancelFunc {
		server.UseProxyProtocol(g.proxyPolicy(server))
		stopThis, shut := context.WithCancel(stop)
		group.Go(func() error { return server.Run(stopThis, abort, handler, log) })
		return shut
	}
	if g.public != nil {
		g.serve(g.public, g.Public())
	}
	g.serve(g.admin, g.Admin(g.tokens))
	g.serveAPIs(g.running.Load().apis)
	g.reloading.Unlock()
	group.Go(func() error {
		g.watchRedis(stop)
		return nil
	})
	group.Go(func() error {
		job.EverySecond(stop, func() { g.fileAudit.Retry(stop) })
		return nil
	})
	group.Go(func() error {
		g.Engine.Run(stop, abort)
		return nil
	})
	group.Go(func() error {
		if g.cache != nil {
			g.cache.Run(stop)
		}
		return nil
	})
	err := group.Wait()
	g.running.Load().apis.release(new(apiSet))
	g.senders.Close()
	g.Close()
	return errors.Join(err, g.store.Close())
}

// Token returns the current admin token.
func (g *Server) Token() keyring.Secret { return g.running.Load().token }

func (g *Server) tokens() []access.Token {
	now := g.running.Load()
	tokens := []access.Token{{Name: access.DefaultName, Secret: now.token, Operator: true}}
	for _, named := range now.Admin.Named {
		tokens = append(tokens, access.Token(named))
	}
	return tokens
}
