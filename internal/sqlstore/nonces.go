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
	sum := sha256.Sum256([]byte(n.Audience + " " + n.Client + " " + n.Value))
	key := digest(sum[:])
	verdict, err := writeJob(ctx, s, together, func(t *tx) error {
		t.foreseen.nonces = append(t.foreseen.nonces, key[:])
		return nil
	}, func(t *tx) (verdict, err error) { return t.claimNonce(key, n) })
	if err != nil {
		return fmt.Errorf("store nonce: %w", err)
	}
	return verdict
}

const nonceColumns = `digest bytea, audience text, signed_at, expires_at`

func (t *tx) claimNonce(key digest, n antireplay.Nonce) (verdict, err error) {
	forgotten, read := t.forgotten[n.Audience]
	if !read {
		if forgotten, err = t.number(`SELECT signed_at FROM forgotten_nonces WHERE audience = ?`, n.Audience); err != nil {
			return nil, err
		}
		t.forgotten[n.Audience] = forgotten
	}
	if n.SignedAt.UnixMilli() <= forgotten {
		return errors.New("the store has dropped nonces as old as this one, so it cannot tell a replay"), nil
	}
	if err := t.takeRoom(0); err != nil {
		return nil, err
	}
	row := []any{n.Audience, n.SignedAt.UnixMilli(), n.Expires.UnixMilli()}
	var taken bool
	if f := &t.foreseen; !t.shared {
		var added int64
		added, err = t.exec(`INSERT INTO nonces (digest, audience, signed_at, expires_at) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`,
			append([]any{key[:]}, row...)...)
		taken = added == 0
	} else if taken = f.taken[key]; !taken {
		f.taken[key], f.claimed[key] = true, row
	}
	if taken {
		verdict = antireplay.ErrReplay
	}
	return verdict, err
}

// PruneNonces drops the nonces that have expired.
func (s *Store) PruneNonces(ctx context.Context) error {
	for {
		dropped, err := write(ctx, s, alone, (*tx).dropNonces)
		if err != nil {
			return fmt.Errorf("prune nonces: %w", err)
		}
		if dropped < sweepRows {
			return nil
		}
	}
}

func (t *tx) dropNonces() (int, error) {
	clear(t.forgotten)
	latest := map[string]int64{}
	dropped, err := rowsOf(t, func(rows *sql.Rows) (bool, error) {
		var audience string
		var signedAt int64
		err := rows.Scan(&audience, &signedAt)
		latest[audience] = max(latest[audience], signedAt)
		return true, err
	}, `DELETE FROM nonces WHERE digest IN (SELECT digest FROM nonces WHERE expires_at < ? ORDER BY expires_at LIMIT ?) RETURNING audience, signed_at`, t.now, sweepRows)
	for audience, signedAt := range latest {
		if err == nil {
			_, err = t.exec(`
				INSERT INTO forgotten_nonces AS f (audience, signed_at) VALUES (?, ?)
				ON CONFLICT (audience) DO UPDATE SET signed_at = excluded.signed_at WHERE excluded.signed_at > f.signed_at`, audience, signedAt)
		}
	}
	return len(dropped), err
}
