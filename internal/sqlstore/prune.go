package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// PruneEvents deletes the events received before a time, with their payloads
// and attempts, and returns how many. An event with a pending delivery or a
// dead letter stays. So does every identity.
func (s *Store) PruneEvents(ctx context.Context, before time.Time) (pruned int, err error) {
	type step struct {
		last        int64
		old, pruned int
	}
	for last := int64(0); ; {
		done, err := write(ctx, s, func(t *tx) (done step, err error) {
			var settled []int64
			if _, err := rowsOf(t, func(rows *sql.Rows) (bool, error) {
				var old, unsettled bool
				err := rows.Scan(&done.last, &old, &unsettled)
				if old {
					done.old++
				}
				if old && !unsettled {
					settled = append(settled, done.last)
				}
				return true, err
			}, `
				SELECT e.seq, e.received_at < ?, EXISTS (SELECT 1 FROM `+deliveryTables+`
					WHERE d.source = e.source AND `+deliveryState+` IN ('pending', 'dead'))
				FROM events e WHERE e.seq > ? ORDER BY e.seq LIMIT ?`, before.UnixMilli(), last, chunkRows); err != nil {
				return done, err
			}
			done.pruned = len(settled)
			return done, t.deleteEvents(settled)
		})
		if err != nil {
			return pruned, fmt.Errorf("prune events: %w", err)
		}
		// Events are in order of arrival but for the odd one, so a whole
		// chunk of young ones is the end.
		if pruned, last = pruned+done.pruned, done.last; done.old == 0 {
			return pruned, nil
		}
	}
}

func (t *tx) deleteEvents(events []int64) error {
	for _, seq := range events {
		for _, query := range []string{
			`DELETE FROM attempts WHERE event = ?`, `DELETE FROM outcomes WHERE event = ?`, `DELETE FROM variants WHERE event = ?`,
			`DELETE FROM payloads WHERE event = ?`, `DELETE FROM events WHERE seq = ?`,
		} {
			if _, err := t.exec(query, seq); err != nil {
				return err
			}
		}
	}
	return nil
}

// PruneFingerprints deletes a source's fingerprints whose signed time is before
// the given one. The caller must be refusing requests as old as that.
func (s *Store) PruneFingerprints(ctx context.Context, source string, before time.Time) error {
	for {
		n, err := write(ctx, s, func(t *tx) (int64, error) {
			return t.exec(`
				DELETE FROM fingerprints WHERE (source, signed_at, digest) IN (
					SELECT source, signed_at, digest FROM fingerprints
					WHERE source = (SELECT id FROM sources WHERE name = ?) AND signed_at > 0 AND signed_at < ? LIMIT ?)`,
				source, before.Unix(), chunkRows)
		})
		if err != nil {
			return fmt.Errorf("prune fingerprints: %w", err)
		}
		if n < chunkRows {
			return nil
		}
	}
}

// PruneIdentities forgets the pruned events and the payments that were last
// seen before a time. A repeat of one is then a new event.
//
// No index gives these rows by age, since every arrival would pay for it, so
// it walks their tables whole.
func (s *Store) PruneIdentities(ctx context.Context, before time.Time) error {
	const (
		identities = `DELETE FROM identities WHERE digest > ?1 AND digest <= ?2 AND seen_at < ?3
			AND NOT EXISTS (SELECT 1 FROM events WHERE seq = identities.event AND digest = identities.digest)`
		// An old event may still be queued when newer ones are long gone, so
		// an object goes only once all events up to its last have.
		oldObjects = `FROM objects WHERE digest > ?1 AND digest <= ?2 AND updated_at < ?3
			AND last_event < coalesce((SELECT min(seq) FROM events), last_event + 1)`
	)
	err := s.sweep(ctx, `identities WHERE`, before, identities)
	if err == nil {
		err = s.sweep(ctx, `objects WHERE`, before, `DELETE FROM progress WHERE object IN (SELECT id `+oldObjects+`)`, `DELETE `+oldObjects)
	}
	var sources []int64
	if err == nil {
		sources, err = collect(ctx, s.db.Reader, scanInt, `SELECT id FROM sources`)
	}
	for i := 0; err == nil && i < len(sources); i++ {
		untimed := fmt.Sprintf(`fingerprints WHERE source = %d AND signed_at = 0 AND`, sources[i])
		err = s.sweep(ctx, untimed, before, `DELETE FROM `+untimed+` digest > ?1 AND digest <= ?2 AND seen_at < ?3`)
	}
	if err != nil {
		return fmt.Errorf("prune identities: %w", err)
	}
	return nil
}

// sweep runs deletions over each range of digests in turn. Rows is a table and
// the start of a condition.
func (s *Store) sweep(ctx context.Context, rows string, before time.Time, deletions ...string) error {
	for low := []byte{}; low != nil; {
		high, err := write(ctx, s, func(t *tx) (high []byte, err error) {
			if _, err := t.row([]any{&high}, `SELECT max(digest) FROM (SELECT digest FROM `+rows+` digest > ? ORDER BY digest LIMIT ?)`, low, chunkRows); err != nil || high == nil {
				return nil, err
			}
			for _, deletion := range deletions {
				if _, err := t.exec(deletion, low, high, before.UnixMilli()); err != nil {
					return nil, err
				}
			}
			return high, nil
		})
		if err != nil {
			return err
		}
		low = high
	}
	return nil
}
