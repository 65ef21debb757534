package nonces

import (
	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
)

// Postgres returns the backend that needs two round trips for any number of nonces: one to read, and one to insert.
func Postgres() Backend {
	return func(t *db.Tx, claims []*claim) func(*claim) error {
		keys := make([][]byte, len(claims))
		for i, c := range claims {
			keys[i] = c.key[:]
		}
		taken, added := map[dedupe.Key]bool{}, map[dedupe.Key]*claim{}
		var key []byte
		for range t.Query(`SELECT digest FROM postern.nonces WHERE digest = ANY ($1)`, keys).Each(&key) {
			taken[dedupe.Key(key)] = true
		}
		t.BeforeCommit(func() {
			for _, key := range dedupe.Sorted(added) {
				c := added[key]
				t.InsertNew("nonces").Blob("digest", key[:]).Text("audience", c.Audience).
					Int("signed_at", c.SignedAt.UnixMilli()).Int("expires_at", c.Expires.UnixMilli())
			}
		})
		return func(c *claim) error {
			if taken[c.key] {
				return antireplay.ErrReplay
			}
			taken[c.key], added[c.key] = true, c
			return nil
		}
	}
}
