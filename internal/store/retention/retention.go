// Package retention deletes old events and dedupe keys, and erases payloads on request.
package retention

import (
	"context"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/record"
)

// A Store prunes and erases.
type Store struct {
	db    *db.DB
	index dedupe.Index
}

// New returns the store in a database.
func New(d *db.DB, index dedupe.Index) *Store { return &Store{d, index} }

// A chunk is what one step of pruning has read.
type chunk struct {
	last int64
	// hasOld is set if some event is old enough. Of those, prunable lists the ones that nothing keeps.
	hasOld   bool
	prunable []int64
}

// PruneEvents deletes the events that were received before a time, with their payloads and attempts, and returns how
// many. An event stays if it has a pending delivery, a dead letter or a suspect duplicate. Every dedupe key stays.
func (s *Store) PruneEvents(ctx context.Context, before time.Time) (pruned int, err error) {
	for after := int64(0); ; {
		var c chunk
		from := after
		err := s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
			c = readChunk(t, from, before)
			deleteEvents(t, c.prunable)
		})
		if s.db.IsDamage(err) && len(c.prunable) > 0 {
			c.prunable, err = s.deleteOneByOne(ctx, c.prunable)
		}
		if err != nil {
			return pruned, db.Wrap("prune events", err)
		}
		pruned, after = pruned+len(c.prunable), c.last
		// Nearly all events are in order of arrival, so a whole chunk of young ones is the end.
		if !c.hasOld {
			return pruned, nil
		}
	}
}

func readChunk(t *db.Tx, after int64, before time.Time) (c chunk) {
	var old, kept bool
	for range t.Query(`
		SELECT e.seq, e.received_at < $1, `+record.IsIncomplete+` OR `+record.HasSuspect(t.Conn)+`
		FROM {events} e WHERE e.seq > $2 ORDER BY e.seq LIMIT $3`,
		before.UnixMilli(), after, db.ChunkRows).Each(&c.last, &old, &kept) {
		c.hasOld = c.hasOld || old
		if old && !kept {
			c.prunable = append(c.prunable, c.last)
		}
	}
	return c
}

// deleteOneByOne returns the events that it could delete. One event on damaged pages must not keep all the others.
func (s *Store) deleteOneByOne(ctx context.Context, events []int64) (deleted []int64, err error) {
	for _, seq := range events {
		err := s.db.Do(ctx, db.ExclusiveLock, func(t *db.Tx) {
			// It may have been queued again since it was read.
			if t.Query(`SELECT 1 FROM {events} e WHERE e.seq = $1 AND NOT `+record.IsIncomplete, seq).Exists() {
				deleteEvents(t, []int64{seq})
			}
		})
		if err == nil {
			deleted = append(deleted, seq)
		} else if !s.db.IsDamage(err) {
			return nil, err
		}
	}
	return deleted, nil
}

func deleteEvents(t *db.Tx, events []int64) {
	if len(events) == 0 {
		return
	}
	// A node that adds a variant holds the event's lock. So look for suspects again once the locks are ours.
	t.LockRows("events", "seq", events)
	var deleted []int64
	var seq int64
	var identity, bodyDigest []byte
	for range t.Query(`
		DELETE FROM {events} AS e WHERE seq`+t.In("$1")+` AND NOT `+record.HasSuspect(t.Conn)+`
		RETURNING seq, digest, body_digest`, events).Each(&seq, &identity, &bodyDigest) {
		deleted = append(deleted, seq)
		t.Upsert("pruned", `ON CONFLICT DO NOTHING`).Int("event", seq).
			Int("body_check", record.PrunedBodyCheck(identity, bodyDigest))
	}
	for _, table := range []string{"{attempts}", "{outcomes}", "{handled}", "{variants}", "{duplicates}", "{payloads}"} {
		t.Exec(`DELETE FROM `+table+` WHERE event`+t.In("$1"), deleted)
	}
}

// Erase removes a completed event's payload, its variants, and the answers of its destinations. The event stays listed
// and recognised, and it cannot be delivered again.
func (s *Store) Erase(ctx context.Context, e model.EventSummary, reason string) error {
	entry := audit.NewEntry(ctx, "events.erase", e.ID)
	if err := s.db.Do(ctx, db.ExclusiveLock, func(t *db.Tx) {
		record.CheckListed(t, e)
		var erased, hasVariants, incomplete, hasSuspect bool
		t.Query(`
			SELECT e.erased_at <> 0, EXISTS (SELECT 1 FROM {variants} WHERE event = e.seq), `+record.IsIncomplete+`,
				`+record.HasSuspect(t.Conn)+` FROM {events} e WHERE e.seq = $1`, e.Cursor).
			One(&erased, &hasVariants, &incomplete, &hasSuspect)
		switch {
		case hasSuspect:
			t.Refuse("it has a suspect duplicate, which may be another event; deliver or discard that first")
		case incomplete && !erased:
			t.Refuse("it has a pending delivery or a dead letter, which needs the payload; deliver or discard it first")
		case !erased || hasVariants: // Variants may have been kept since it was erased.
			t.Exec(`UPDATE {events} SET erased_at = $1 WHERE seq = $2`, t.Now, e.Cursor)
			t.Overwrite(`UPDATE {payloads} SET header = '', body = $1 WHERE event = $2`, []byte{}, e.Cursor)
			t.Overwrite(`DELETE FROM {variants} WHERE event = $1`, e.Cursor)
			t.Overwrite(`UPDATE {attempts} SET response = '' WHERE event = $1`, e.Cursor)
			entry.Write(t, reason)
		}
	}); err != nil {
		return err
	}
	// The write-ahead log still has the old pages. A long read may keep them there for a while.
	return s.db.EmptyLog(ctx)
}
