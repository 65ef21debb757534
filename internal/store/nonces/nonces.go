// Package nonces keeps the nonces of signed API requests in the store's database.
package nonces

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
)

const claimWait = 4 * time.Second

// A Store is an [antireplay.Store].
type Store struct {
	db      *db.DB
	backend Backend
	claims  *db.Group[*claim]
}

// A Backend is [SQLite] or [Postgres]. It prepares a transaction for some claims, and returns the function that adds one
// of them. That function returns [antireplay.ErrReplay] if the nonce is taken.
type Backend func(t *db.Tx, claims []*claim) (add func(*claim) error)

// New returns the store in a database.
func New(d *db.DB, backend Backend) *Store {
	s := &Store{db: d, backend: backend}
	s.claims = db.NewGroup(d, s.claimAll)
	return s
}

// A claim is one call of Claim.
type claim struct {
	antireplay.Nonce
	key     dedupe.Key
	verdict error
}

// Claim returns nil if the nonce is new. It then survives a crash.
func (s *Store) Claim(ctx context.Context, n antireplay.Nonce) error {
	ctx, cancel := context.WithTimeout(ctx, claimWait)
	defer cancel()
	// Names contain no space, so this is unambiguous.
	sum := sha256.Sum256([]byte(n.Audience + " " + n.Client + " " + n.Value))
	c := &claim{Nonce: n, key: dedupe.Key(sum[:])}
	if err := s.claims.Do(ctx, c); err != nil {
		return db.Wrap("store nonce", err)
	}
	return c.verdict
}

// claimAll is the transaction of all waiting claims.
func (s *Store) claimAll(t *db.Tx, claims []*claim) (culprit int) {
	add := s.backend(t, claims)
	if t.Failed() {
		return db.NoCulprit
	}
	// forgotten holds the latest timestamp among the pruned nonces of each audience.
	forgotten := map[string]int64{}
	for i, c := range claims {
		if _, read := forgotten[c.Audience]; !read {
			forgotten[c.Audience] = t.Query(`SELECT signed_at FROM {forgotten_nonces} WHERE audience = $1`, c.Audience).Int()
		}
		if c.SignedAt.UnixMilli() <= forgotten[c.Audience] {
			c.verdict = errors.New("the store has dropped nonces as old as this one, so it cannot detect a replay")
		} else {
			t.TakeSpace(0)
			c.verdict = add(c)
		}
		if t.Failed() {
			return i
		}
	}
	return db.NoCulprit
}

// PruneNonces deletes the nonces that have expired.
func (s *Store) PruneNonces(ctx context.Context) error {
	for {
		deleted, err := db.Write(ctx, s.db, db.ExclusiveLock, pruneSome)
		if deleted < db.SweepRows {
			return db.Wrap("prune nonces", err)
		}
	}
}

func pruneSome(t *db.Tx) (deleted int) {
	latest := map[string]int64{}
	var audience string
	var signedAt int64
	for range t.Query(`
		DELETE FROM {nonces} WHERE digest IN (SELECT digest FROM {nonces} WHERE expires_at < $1 ORDER BY expires_at LIMIT $2)
		RETURNING audience, signed_at`, t.Now, db.SweepRows).Each(&audience, &signedAt) {
		latest[audience] = max(latest[audience], signedAt)
		deleted++
	}
	const raise = `ON CONFLICT (audience) DO UPDATE SET signed_at = excluded.signed_at
		WHERE excluded.signed_at > existing.signed_at`
	for audience, signedAt := range latest {
		t.Upsert("forgotten_nonces", raise).Text("audience", audience).Int("signed_at", signedAt)
	}
	return deleted
}
