// Package retention deletes old events and dedupe keys, and erases payloads on request.
package retention

import (
	"context"
	"time"

	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/rejectstore"
	"github.com/postern/postern/internal/store/routes"
)

// A Store prunes and erases.
type Store struct {
	db         *db.DB
	index      dedupe.Index
	rejections *rejectstore.Store
	// wiping is held during a wipe.
	wiping  chan struct{}
	returns returnSearch
}

// New returns the store in a database.
func New(d *db.DB, index dedupe.Index) *Store {
	return &Store{db: d, index: index, rejections: rejectstore.New(d), wiping: make(chan struct{}, 1)}
}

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
