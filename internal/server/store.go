package server

import (
	"context"

	"github.com/postern/postern/inbox/postgres"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/pgurl"
	"github.com/postern/postern/internal/replaycache"
	"github.com/postern/postern/internal/sqlstore"
)

// OpenStore opens a SQLite file, or the database at a postgres:// URL.
func OpenStore(ctx context.Context, name string) (*sqlstore.Store, error) {
	open := sqlite.Open
	if pgurl.Is(name) {
		open = postgres.Open
	}
	store, err := open(ctx, name)
	if err != nil {
		return nil, err
	}
	return sqlstore.Of(store)
}

// front returns the store, behind the replay cache if there is one.
func (g *Server) front(c *config.Config) (_ ingress.Inbox, err error) {
	if c.ReplayCache == "" || c.Role == config.Deliver {
		return g.store, nil
	}
	g.cache, err = replaycache.New(c.ReplayCache, g.store, g.telemetry.Cache())
	return g.cache, err
}
