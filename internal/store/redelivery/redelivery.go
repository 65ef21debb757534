// Package redelivery carries out operators' decisions about deliveries: to queue them again, or to discard them.
package redelivery

import (
	"context"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/query"
	"github.com/postern/postern/internal/store/queue"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
	"github.com/postern/postern/internal/store/wake"
)

// A Store redelivers and discards.
type Store struct {
	db      *db.DB
	query   *query.Store
	queue   *queue.Store
	signals *wake.Signals
}

// New returns the store in a database.
func New(d *db.DB, query *query.Store, queue *queue.Store, signals *wake.Signals) *Store {
	return &Store{d, query, queue, signals}
}

// redeliverRows is small, because each event takes round trips while all nodes wait.
const redeliverRows = 25

// Redeliver queues the filter's events again, oldest first, with all their retries. The filter's Destination and State
// also choose among each event's deliveries. A destination that was added after an event arrived gets the event too, if
// it takes that type.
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
	c := choice{filter: f, options: options}
	if options.DryRun || options.IfMatch != "" {
		counted, found, err := s.count(ctx, c)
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
		before := total
		after, err := db.Write(ctx, s.db, db.ExclusiveLock, func(t *db.Tx) model.RedeliverCount {
			chosen, after := c.among(t.Conn, events, before)
			s.requeue(t, chosen)
			if len(chosen) > 0 {
				entry.Write(t, fmt.Sprintf("queued %d deliveries of %d events", after.Deliveries, after.Events))
			}
			return after
		})
		if err == nil {
			total = after
		}
		return err
	}})
	return total, db.Wrap("redeliver", err)
}

// A choice says which deliveries to queue again.
type choice struct {
	filter  model.EventFilter
	options model.RedeliverOptions
	// only, unless it is nil, holds the deliveries that were confirmed.
	only deliverySet
}

// events returns the filter for the events that may have a chosen delivery.
func (c choice) events() model.EventFilter {
	f := c.filter
	if f.State == "" {
		// The destination may never have had the event.
		f.Destination = ""
	}
	return f
}

// A delivery has an empty state if it has never been queued.
type delivery struct {
	model.QueueRow
	destination string
	state       model.DeliveryState
}

// among returns the chosen deliveries of some events, and adds them to a count.
func (c choice) among(q *db.Conn, events []int64, count model.RedeliverCount) ([]delivery, model.RedeliverCount) {
	var chosen []delivery
	var d delivery
	var eventType string
	var types []byte
	var handled, isMessage, takesMessages bool
	for range q.Query(`
		SELECT e.seq, coalesce(e.object, 0), e.type, d.id, d.name, d.types, coalesce(`+record.DeliveryState+`, ''),
			coalesce(x.attempts, 0), EXISTS (SELECT 1 FROM {handled} WHERE event = e.seq AND destination = d.id),
			e.is_message, d.messages_since <> 0
		FROM {events} e CROSS JOIN `+record.Deliveries+`
		WHERE e.seq`+q.In("$1")+` AND e.erased_at = 0 AND d.source = e.source AND d.removed = 0 ORDER BY e.seq, d.id`, events).
		Each(&d.Event, &d.Object, &eventType, &d.Destination, &d.destination, &types, &d.state, &d.Attempts, &handled,
			&isMessage, &takesMessages) {
		switch {
		case c.filter.Destination != "" && c.filter.Destination != d.destination:
		case !isAmong(c.options.Destinations, d.destination):
		case c.filter.State != "" && c.filter.State != d.state:
		case isMessage != takesMessages:
		case isMessage && d.state == "":
			// The destination was not meant to get it, perhaps because it has credited the payment in another way.
		case d.state == "" && !routes.ParseTypes(q, types).Match(eventType):
		case d.state != "" && c.options.OnlyMissed:
		case d.state == model.Delivered && handled && !c.options.Force:
			count.Handled++
		case c.only != nil && !c.only.has(d.QueueRow):
		default:
			if len(chosen) == 0 || chosen[len(chosen)-1].Event != d.Event {
				count.Events++
				if isMessage {
					count.Messages++
				}
			}
			count.Deliveries++
			chosen = append(chosen, d)
		}
	}
	return chosen, count
}

// isAmong takes an empty list for all destinations.
func isAmong(destinations []string, name string) bool {
	return len(destinations) == 0 || slices.Contains(destinations, name)
}

func (s *Store) requeue(t *db.Tx, deliveries []delivery) {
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
		if d.state == model.Delivered {
			t.Exec(`DELETE FROM {handled} WHERE event = $1 AND destination = $2`, d.Event, d.Destination)
		}
		additions = append(additions, queue.Addition{QueueRow: d.QueueRow})
	}
	s.queue.Add(t, additions)
}
