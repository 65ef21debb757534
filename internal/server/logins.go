package server

import (
	"context"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/pgurl"
)

// changeStoreLogin gives the store its URL again, if that or one of the files that it names has changed. It comes before
// the rest of a reload, which needs the store, because the old password may no longer work.
func (g *Server) changeStoreLogin(ctx context.Context, c *config.Config) {
	digest := pgurl.Digest(c.Store)
	if g.store.ChangeLogin == nil || digest == g.storeLogin {
		return
	}
	g.storeLogin = digest
	g.reportLogin("store", g.store.ChangeLogin(ctx, c.Store))
}

// changeRedisLogins gives the replay cache and the nonce stores their changed URLs.
func (g *Server) changeRedisLogins(before, c *config.Config, apis *apiSet) {
	if g.cache != nil && c.ReplayCache != before.ReplayCache {
		_ = g.cache.Move(c.ReplayCache) // The URL is valid, and the cache logs a failure to connect.
	}
	for server, url := range apis.newLogins {
		g.reportLogin("nonces", server.ChangeLogin(url))
	}
}

func (g *Server) reportLogin(setting string, err error) {
	if err != nil {
		g.telemetry.Log.Error("the server has not accepted the new login; the old one stays in use until it does",
			"setting", setting, "error", err)
		return
	}
	g.telemetry.Log.Info("the new login is in use", "setting", setting)
}
