// Package retention deletes old events and dedupe keys, and erases payloads on request.
package retention

import (
	"context"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/filters"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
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
// many. An event stays if it has a pending delivery, a dead letter or a suspect duplicate, or if a destination waits
// for it to be read into its payment. Every dedupe key stays.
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
		SELECT e.seq, e.received_at < $1, `+record.IsIncomplete+` OR `+record.HasSuspect(t.Conn)+` OR `+awaitsReading()+`
		FROM {events} e WHERE e.seq > $2 ORDER BY e.seq LIMIT $3`,
		before.UnixMilli(), after, db.ChunkRows).Each(&c.last, &old, &kept) {
		c.hasOld = c.hasOld || old
		if old && !kept {
			c.prunable = append(c.prunable, c.last)
		}
	}
	return c
}

// awaitsReading is the condition that event e has not been read into its payments, and that a destination waits for that.
func awaitsReading() string { return `(e.unread > 0 AND ` + routes.TakesMessages("e.source") + `)` }

// keepStatuses notes the statuses of events whose payloads go before they have been read into payments.
func keepStatuses(t *db.Tx, events []int64) {
	t.Exec(`
		INSERT INTO {former_statuses} (name, source, kind, status, gap)
		SELECT DISTINCT o.name, o.source, o.kind, e.status, CAST($2 AS bigint) FROM {events} e CROSS JOIN {objects} o
		WHERE e.seq`+t.In("$1")+` AND e.unread > 0 AND e.status <> '' AND o.id = e.object ORDER BY 1, 2, 3, 4
		ON CONFLICT DO NOTHING`, events, record.GapKnown)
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
	keepStatuses(t, events)
	var deleted []int64
	var terms []string
	var seq int64
	var eventID string
	var isMessage bool
	var identity, bodyDigest []byte
	for range t.Query(`
		DELETE FROM {events} AS e WHERE seq`+t.In("$1")+` AND NOT `+record.HasSuspect(t.Conn)+`
		RETURNING seq, digest, body_digest, event_id, is_message`, events).Each(&seq, &identity, &bodyDigest, &eventID, &isMessage) {
		deleted = append(deleted, seq)
		if isMessage {
			terms = append(terms, dedupe.FormatID(identity))
			continue
		}
		terms = append(terms, db.Label(eventID))
		t.Upsert("pruned", `ON CONFLICT DO NOTHING`).Int("event", seq).
			Int("body_check", record.PrunedBodyCheck(identity, bodyDigest))
	}
	// An event's id still leads to its payment.
	t.Exec(`DELETE FROM {terms} WHERE term`+t.In("$1")+` AND ref`+t.In("$2")+` AND (kind = $3 OR kind = $4 AND payment = 0)`,
		terms, deleted, record.TermMessage, record.TermEventID)
	for _, table := range []string{
		"{attempts}", "{outcomes}", "{filtered}", "{handled}", "{variants}", "{duplicates}", "{payloads}",
	} {
		t.Exec(`DELETE FROM `+table+` WHERE event`+t.In("$1"), deleted)
	}
}

// Erase removes a completed event's payload, its variants, and the answers of its destinations. The event stays listed
// and recognised, and it cannot be delivered again. It returns [model.AlreadyErased] if nothing was left to remove.
func (s *Store) Erase(ctx context.Context, e model.EventSummary, reason string) error {
	entry := audit.NewEntry(ctx, "events.erase", e.ID).Of(e.Source)
	changed, err := db.Write(ctx, s.db, db.ExclusiveLock, func(t *db.Tx) bool {
		record.CheckListed(t, e)
		var erased, hasVariants, incomplete, pending, hasSuspect, unread bool
		t.Query(`
			SELECT e.erased_at <> 0, EXISTS (SELECT 1 FROM {variants} WHERE event = e.seq), `+record.IsIncomplete+`,
				EXISTS (SELECT 1 FROM `+record.Deliveries+` WHERE d.source = e.source AND q.event IS NOT NULL),
				`+record.HasSuspect(t.Conn)+`, `+awaitsReading()+` FROM {events} e WHERE e.seq = $1`, e.Cursor).
			One(&erased, &hasVariants, &incomplete, &pending, &hasSuspect, &unread)
		const orDiscard = "deliver or discard it first. To discard it, run: postern events discard "
		switch {
		case hasSuspect:
			t.Refuse("it has a suspect duplicate, which may be another event; "+orDiscard+"%s --suspects", e.ID)
		case unread && !erased:
			t.Refuse("it has not been read into its payment yet; try again in a moment")
		case pending && !erased:
			t.Refuse("it has a pending delivery, which needs the payload; "+orDiscard+"%s --pending", e.ID)
		case incomplete && !erased:
			t.Refuse("it has a dead letter, which needs the payload; "+orDiscard+"%s", e.ID)
		case !erased || hasVariants: // Variants may have been kept since it was erased.
			keepStatuses(t, []int64{e.Cursor})
			t.Exec(`UPDATE {events} SET erased_at = $1 WHERE seq = $2`, t.Now, e.Cursor)
			t.Overwrite(`UPDATE {payloads} SET header = '', body = $1 WHERE event = $2`, []byte{}, e.Cursor)
			t.Overwrite(`DELETE FROM {variants} WHERE event = $1`, e.Cursor)
			// The error of a consumer or a handler is its own text, and may quote the payload.
			t.Overwrite(`
				UPDATE {attempts} SET response = '', error = CASE WHEN error IN ('', 'answered ' || http_status) THEN error
					ELSE 'the error was erased with the payload' END
				WHERE event = $1`, e.Cursor)
			filters.Erase(t, e.Cursor)
			entry.Write(t, reason)
			return true
		}
		return false
	})
	if err == nil {
		// The write-ahead log still has the old pages. A long read may keep them there for a while.
		err = s.db.EmptyLog(ctx)
	}
	if err == nil && !changed {
		return model.AlreadyErased
	}
	return err
}
