package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// PruneEvents deletes the events received before a time, with their payloads
// and attempts, and returns how many. An event with a pending delivery, a dead
// letter or a suspect duplicate stays. So does every identity.
func (s *Store) PruneEvents(ctx context.Context, before time.Time) (pruned int, err error) {
	type step struct {
		last    int64
		old     int
		settled set
	}
	for last := int64(0); ; {
		var done step
		err := s.do(ctx, together, &job{run: func(t *tx) error {
			done = step{}
			if _, err := rowsOf(t, func(rows *sql.Rows) (bool, error) {
				var old, unsettled bool
				err := rows.Scan(&done.last, &old, &unsettled)
				if old {
					done.old++
				}
				if old && !unsettled {
					done.settled = append(done.settled, done.last)
				}
				return true, err
			}, `
				SELECT e.seq, e.received_at < ?, `+isUnsettled+` OR `+hasSuspect+`
				FROM events e WHERE e.seq > ? ORDER BY e.seq LIMIT ?`, before.UnixMilli(), last, chunkRows); err != nil {
				return err
			}
			return t.deleteEvents(done.settled)
		}})
		if s.db.IsDamage(err) && len(done.settled) > 0 {
			done.settled, err = s.deleteApart(ctx, done.settled)
		}
		if err != nil {
			return pruned, fmt.Errorf("prune events: %w", err)
		}
		// Events are in order of arrival but for the odd one, so a whole
		// chunk of young ones is the end.
		if pruned, last = pruned+len(done.settled), done.last; done.old == 0 {
			return pruned, nil
		}
	}
}

// deleteApart deletes settled events one by one, and returns those that it could.
// One whose pages are damaged must not keep all the others.
func (s *Store) deleteApart(ctx context.Context, events set) (deleted set, err error) {
	for _, seq := range events {
		err := s.do(ctx, alone, &job{run: func(t *tx) error {
			// It may have been queued again since it was listed.
			if settled, err := t.number(`SELECT count(*) FROM events e WHERE e.seq = ? AND NOT (`+isUnsettled+`)`, seq); settled == 0 {
				return err
			}
			return t.deleteEvents(set{seq})
		}})
		if err == nil {
			deleted = append(deleted, seq)
		} else if !s.db.IsDamage(err) {
			return nil, err
		}
	}
	return deleted, nil
}

var insertPruned = newInserter(`INSERT OR FAIL INTO pruned`, `event, body_check`, `ON CONFLICT DO NOTHING`)

func (t *tx) deleteEvents(events set) error {
	if len(events) == 0 {
		return nil
	}
	// Events go first: a node that is adding a variant holds its event's lock. So
	// suspects are looked for again once the locks are ours.
	if t.shared {
		if _, err := t.exec(`SELECT 1 FROM events WHERE seq`+inSet+` ORDER BY seq FOR UPDATE`, events); err != nil {
			return err
		}
	}
	deleted, err := rowsOf(t, func(rows *sql.Rows) (seq int64, err error) {
		var identity, bodyDigest []byte
		if err = rows.Scan(&seq, &identity, &bodyDigest); err == nil {
			t.insert(insertPruned, seq, bodyCheck(identity, bodyDigest))
		}
		return seq, err
	}, `DELETE FROM events AS e WHERE seq`+inSet+` AND NOT `+hasSuspect+` RETURNING seq, digest, body_digest`, events)
	if err != nil {
		return err
	}
	for _, query := range []string{
		`DELETE FROM attempts WHERE event` + inSet, `DELETE FROM outcomes WHERE event` + inSet, `DELETE FROM handled WHERE event` + inSet,
		`DELETE FROM variants WHERE event` + inSet, `DELETE FROM duplicates WHERE event` + inSet, `DELETE FROM payloads WHERE event` + inSet,
	} {
		if _, err := t.exec(query, set(deleted)); err != nil {
			return err
		}
	}
	return nil
}

// sweepRows marks are looked at in one job.
const sweepRows = 1000

// PruneDedupeKeys forgets the fingerprints whose time is up. Unless before is zero,
// it also forgets the pruned events and the payments that were last seen before
// it; a repeat of one is then a new event.
//
// No index gives marks by age, since every arrival would pay for it, so it
// walks them all.
func (s *Store) PruneDedupeKeys(ctx context.Context, before time.Time) error {
	// The sweep sees only filed marks, and a journal of format 2 would bring back what it deletes.
	err := s.fileAll(ctx)
	mode := together
	if !before.IsZero() {
		// An arrival must not meet a mark whose object is half deleted.
		mode = alone
	}
	for low := []byte{}; err == nil && low != nil; {
		from := low
		low, err = write(ctx, s, mode, func(t *tx) ([]byte, error) { return t.sweep(from, before.UnixMilli()) })
	}
	if err != nil {
		return fmt.Errorf("prune marks: %w", err)
	}
	return nil
}

// sweep prunes some marks after low, and returns where to go on, or nil.
func (t *tx) sweep(low []byte, before int64) (high []byte, err error) {
	if _, err := t.row([]any{&high}, `
		SELECT digest FROM (SELECT digest FROM marks WHERE digest > ? ORDER BY digest LIMIT ?) part ORDER BY digest DESC LIMIT 1`, low, sweepRows); err != nil || high == nil {
		return nil, err
	}
	// An old event may still be queued when newer ones are long gone, so an
	// object goes only once all events up to its last have.
	forgotten := map[markKind]set{}
	_, err = rowsOf(t, func(rows *sql.Rows) (ref int64, err error) {
		var kind markKind
		err = rows.Scan(&kind, &ref)
		forgotten[kind] = append(forgotten[kind], ref)
		return ref, err
	}, `
		DELETE FROM marks AS m WHERE digest > ?1 AND digest <= ?2 AND CASE kind
			WHEN 1 THEN seen_at < ?3 AND NOT EXISTS (SELECT 1 FROM events WHERE seq = ref AND digest = m.digest)
			WHEN 2 THEN CASE ref WHEN 0 THEN seen_at < ?3 ELSE ref < ?4 END
			WHEN 3 THEN seen_at < ?3 AND EXISTS (SELECT 1 FROM objects WHERE id = ref AND updated_at < ?3
				AND last_event < coalesce((SELECT min(seq) FROM events), last_event + 1))
			END
		RETURNING kind, ref`, low, high, before, t.now)
	if events := forgotten[identityMark]; err == nil && len(events) > 0 {
		_, err = t.exec(`DELETE FROM pruned WHERE event`+inSet, events)
	}
	if objects := forgotten[objectMark]; err == nil && len(objects) > 0 {
		err = t.deleteObjects(objects)
	}
	return high, err
}

func (t *tx) deleteObjects(objects set) error {
	for _, rows := range []string{`FROM progress WHERE object`, `FROM stuck WHERE object`, `FROM findings WHERE object`, `FROM objects WHERE id`} {
		if _, err := t.exec(`DELETE `+rows+inSet, objects); err != nil {
			return err
		}
	}
	// SQLite gives the ids above the highest that remains to new payments.
	const highest = `coalesce((SELECT max(id) FROM objects), 0)`
	_, err := t.exec(`UPDATE stuck_cursors SET object = ` + highest + ` WHERE object > ` + highest)
	return err
}
