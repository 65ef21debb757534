package nonces

import (
	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/store/db"
)

// SQLite returns the backend that inserts one nonce at a time.
func SQLite() Backend {
	return func(t *db.Tx, _ []*claim) func(*claim) error {
		return func(c *claim) error {
			added := t.Exec(`
				INSERT INTO postern_nonces (digest, audience, signed_at, expires_at) VALUES ($1, $2, $3, $4)
				ON CONFLICT DO NOTHING`, c.key[:], c.Audience, c.SignedAt.UnixMilli(), c.Expires.UnixMilli())
			if added == 0 {
				return antireplay.ErrReplay
			}
			return nil
		}
	}
}
