// Package redelivery carries out operators' decisions about deliveries: to queue them again, or to discard them.
package redelivery

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/filters"
	"github.com/postern/postern/internal/store/query"
	"github.com/postern/postern/internal/store/queue"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/wake"
)

// A Store redelivers and discards.
type Store struct {
	db      *db.DB
	query   *query.Store
	queue   *queue.Store
	signals *wake.Signals
	checker *filters.Checker
}

// New returns the store in a database.
func New(d *db.DB, query *query.Store, queue *queue.Store, signals *wake.Signals, checker *filters.Checker) *Store {
	return &Store{d, query, queue, signals, checker}
}

// redeliverRows is small, because each event takes round trips while all nodes wait.
const redeliverRows = 25

// Redeliver queues the filter's events again, oldest first, with all their retries. The filter's Destination and State
// also choose among each event's deliveries. A destination that was added after an event arrived gets the event too, if
// it takes the event. So does one that had left the event out, and takes it now. What a destination's where leaves out
// today is not queued, unless options.Unfiltered is set.
//
// It commits in parts. After an error, the deliveries that it has counted are queued.
//
// With options.IfMatch, it counts first, and fails with [model.CountChanged] unless that gives the confirmed set. It
// then queues nothing outside that set, whatever comes to match while it works.
func (s *Store) Redeliver(
	ctx context.Context, f model.EventFilter, options model.RedeliverOptions,
) (total model.RedeliverCount, err error) {
	if err := s.query.CheckFilter(ctx, f); err != nil {
		return total, err
	}
	c := s.newChoice(f, options)
	if options.DryRun || options.IfMatch != "" {
		counted, found, err := s.count(ctx, s.newChoice(f, options))
		if err != nil || options.DryRun {
			return counted, db.Wrap("count deliveries", err)
		}
		if counted.Digest != options.IfMatch {
			return total, model.CountChanged
		}
		c.only = found
	}
	entry := audit.NewEntry(ctx, "events.redeliver", options.Subject).Of(f.Source)
	err = s.query.Visit(ctx, c.events(), query.Visitor{WriteRows: redeliverRows, Write: func(events []int64) error {
		after, err := s.redeliverPart(ctx, c, events, total, entry)
		if err == nil {
			total = after
		}
		return err
	}})
	return total, db.Wrap("redeliver", err)
}

// redeliverPart queues the chosen deliveries of some events in one commit, and adds them to a count.
func (s *Store) redeliverPart(
	ctx context.Context, c choice, events []int64, before model.RedeliverCount, entry audit.Entry,
) (model.RedeliverCount, error) {
	type part struct {
		chosen []candidate
		count  model.RedeliverCount
	}
	choose := func(q *db.Conn) (p part) {
		p.chosen, p.count = c.among(q, events, before)
		return p
	}
	// All nodes wait during the transaction, so the payloads are read and checked before it.
	c.verdicts = map[verdictKey]bool{}
	p, err := db.Read(ctx, s.db, choose)
	if err != nil || len(p.chosen) == 0 {
		return p.count, err
	}
	p, err = db.Write(ctx, s.db, db.ExclusiveLock, func(t *db.Tx) part {
		p := choose(t.Conn)
		s.requeue(t, p.chosen)
		if len(p.chosen) > 0 {
			entry.Write(t, describe(p.count))
		}
		return p
	})
	if err == nil {
		c.note(p.chosen)
	}
	return p.count, err
}

// describe returns the detail of the audit record.
func describe(n model.RedeliverCount) string {
	detail := fmt.Sprintf("queued %d deliveries of %d events", n.Deliveries, n.Events)
	if n.Unfiltered > 0 {
		detail += fmt.Sprintf(", %d of them although the destination's filter leaves the event out", n.Unfiltered)
	}
	return detail
}

func (s *Store) requeue(t *db.Tx, deliveries []candidate) {
	var additions []queue.Addition
	for _, d := range deliveries {
		if d.state == model.Pending {
			// It keeps its place among its payment's events, and an attempt under way keeps its lease.
			t.Exec(`
				UPDATE {queue} SET failures = 0, waiting_since = 0,
					due_at = CASE WHEN leased_at IS NULL AND due_at > $1 THEN $1 ELSE due_at END
				WHERE destination = $2 AND event = $3`, t.Now, d.Destination, d.Event)
			s.signals.AfterCommit(t, d.Destination)
			continue
		}
		t.Exec(`DELETE FROM {outcomes} WHERE event = $1 AND destination = $2`, d.Event, d.Destination)
		if d.isWholeAgain && !d.isMessage {
			// The ledger may have passed over the event. Reading it twice does no harm.
			t.Exec(`UPDATE {events} SET unread = $1 WHERE seq = $2 AND unread = 0`, record.UnreadNew, d.Event)
		}
		if d.standsForMessages() {
			continue // The destination gets what follows from that reading, and never the event itself.
		}
		if d.state == model.Delivered {
			t.Exec(`DELETE FROM {handled} WHERE event = $1 AND destination = $2`, d.Event, d.Destination)
		}
		if d.state == model.Filtered {
			filters.Forget(t, d.QueueRow)
		}
		additions = append(additions, queue.Addition{QueueRow: d.QueueRow})
	}
	for _, d := range deliveries {
		if d.state == model.Filtered && d.isMessage {
			filters.MarkOvertaken(t, d.QueueRow)
		}
	}
	s.queue.Add(t, additions)
}
