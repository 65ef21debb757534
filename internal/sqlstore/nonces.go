package sqlstore

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/postern/postern/antireplay"
)

const claimWait = 4 * time.Second

// Claim makes the store an [antireplay.Store]. A nil error means that the nonce
// survives a crash.
func (s *Store) Claim(ctx context.Context, n antireplay.Nonce) error {
	ctx, cancel := context.WithTimeout(ctx, claimWait)
	defer cancel()
	// Names hold no space.
	key := sha256.Sum256([]byte(n.Audience + " " + n.Client + " " + n.Value))
	verdict, err := write(ctx, s, func(t *tx) (verdict, err error) {
		forgotten, err := t.number(`SELECT signed_at FROM forgotten_nonces WHERE audience = ?`, n.Audience)
		if err != nil || n.SignedAt.UnixMilli() <= forgotten {
			return errors.New("the store has dropped nonces as old as this one, so it cannot tell a replay"), err
		}
		added, err := t.exec(`INSERT INTO nonces (digest, audience, signed_at, expires_at) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`,
			key[:len(digest{})], n.Audience, n.SignedAt.UnixMilli(), n.Expires.UnixMilli())
		if added == 0 {
			verdict = antireplay.ErrReplay
		}
		return verdict, err
	})
	if err != nil {
		return fmt.Errorf("store nonce: %w", err)
	}
	return verdict
}

// PruneNonces drops the nonces that have expired.
func (s *Store) PruneNonces(ctx context.Context) error {
	for {
		dropped, err := write(ctx, s, (*tx).dropNonces)
		if err != nil {
			return fmt.Errorf("prune nonces: %w", err)
		}
		if dropped < sweepRows {
			return nil
		}
	}
}

func (t *tx) dropNonces() (int, error) {
	latest := map[string]int64{}
	dropped, err := rowsOf(t, func(rows *sql.Rows) (bool, error) {
		var audience string
		var signedAt int64
		err := rows.Scan(&audience, &signedAt)
		latest[audience] = max(latest[audience], signedAt)
		return true, err
	}, `DELETE FROM nonces WHERE digest IN (SELECT digest FROM nonces WHERE expires_at < ? LIMIT ?) RETURNING audience, signed_at`, t.now, sweepRows)
	for audience, signedAt := range latest {
		if err == nil {
			_, err = t.exec(`
				INSERT INTO forgotten_nonces (audience, signed_at) VALUES (?, ?)
				ON CONFLICT (audience) DO UPDATE SET signed_at = max(signed_at, excluded.signed_at)`, audience, signedAt)
		}
	}
	return len(dropped), err
}
