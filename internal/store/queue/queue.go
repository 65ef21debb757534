// Package queue keeps the pending deliveries, and leases them to workers.
//
// The events of one payment reach a destination one at a time, in order. So of the rows that one payment has for one
// destination, exactly one has a due time. The others wait for it.
package queue

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/wake"
)

// Parts are what a queue needs.
type Parts struct {
	DB      *db.DB
	Index   dedupe.Index
	Signals *wake.Signals
	// Damaged is set when a damaged event is leased.
	Damaged *atomic.Bool
	// CreditOf returns a payment's credit of today, by its row number.
	CreditOf func(q *db.Conn, payment int64) (credit *inbox.Money, found bool)
	// PartialScans is for PostgreSQL; see [scan].
	PartialScans bool
}

// A Store is the queue. It is safe for concurrent use.
type Store struct {
	parts Parts

	mu    sync.Mutex
	scans map[model.DestinationID]scan
	// drainedAt is when an exchange last leased drainingFrom events or more.
	drainedAt time.Time
}

const (
	drainingFrom = 8
	// drainingFor is longer than a pause between two exchanges of a backlog.
	drainingFor = 100 * time.Millisecond
)

// IsDraining reports whether this node is sending a backlog to an app that takes it as fast as it comes.
func (s *Store) IsDraining() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.drainedAt) < drainingFor
}

// New returns the queue in a database.
func New(parts Parts) *Store { return &Store{parts: parts, scans: map[model.DestinationID]scan{}} }

// Wakeups returns a channel that gets a value after a commit that queued something for the destination. It is meant for
// one receiver. Some commits of other nodes may be missed, so the receiver must also poll.
func (s *Store) Wakeups(id model.DestinationID) <-chan struct{} { return s.parts.Signals.Channel(id) }

// An Addition is a delivery to be queued.
type Addition struct {
	model.QueueRow
	// FirstOfPayment is set if the payment is new, so that no earlier event of it can be in the queue.
	FirstOfPayment bool
}

// Add queues deliveries. Each is due at once, unless it must wait for an earlier event of its payment. The caller must
// have stored the payments' rows, and must hold their locks.
func (s *Store) Add(t *db.Tx, additions []Addition) {
	for destination, additions := range byDestination(additions, func(a Addition) model.QueueRow { return a.QueueRow }) {
		var objects []int64
		for _, a := range additions {
			if a.Object != 0 && !a.FirstOfPayment {
				objects = append(objects, a.Object)
			}
		}
		earliest := earliestQueued(t, destination, objects)
		for _, a := range additions {
			dueAt := int64(0)
			if a.Object == 0 || earliest[a.Object] == 0 {
				dueAt, earliest[a.Object] = t.Now, a.Event
			}
			t.Insert("queue").Int("destination", int64(destination)).Int("event", a.Event).
				NullInt("object", db.OrNull(a.Object)).NullInt("due_at", db.OrNull(dueAt)).Int("attempts", a.Attempts)
		}
		s.parts.Signals.AfterCommit(t, destination)
	}
}

// Drop removes deliveries that have a due time, and records them as [model.Dropped].
func Drop(t *db.Tx, rows []model.QueueRow) {
	for destination, rows := range byDestination(rows, func(row model.QueueRow) model.QueueRow { return row }) {
		for _, row := range rows {
			insertOutcome(t, row, model.Dropped, false)
		}
		remove(t, destination, rows)
	}
}

// DropWaiting is Drop for a delivery that has no due time, because another event of its payment comes first.
func DropWaiting(t *db.Tx, row model.QueueRow) {
	insertOutcome(t, row, model.Dropped, false)
	t.Exec(`DELETE FROM {queue} WHERE destination = $1 AND event = $2`, row.Destination, row.Event)
}

func insertOutcome(t *db.Tx, row model.QueueRow, state model.DeliveryState, damaged bool) {
	t.Insert("outcomes").Int("event", row.Event).Int("destination", int64(row.Destination)).
		Text("state", string(state)).Int("attempts", row.Attempts).Int("damaged", db.Bit(damaged))
}

// remove deletes rows that have a due time, and makes the next event of each row's payment due.
func remove(t *db.Tx, destination model.DestinationID, rows []model.QueueRow) {
	if len(rows) == 0 {
		return
	}
	events, objects := split(rows)
	t.Exec(`DELETE FROM {queue} WHERE destination = $1 AND event`+t.In("$2"), destination, events)
	if next := earliestQueued(t, destination, objects); len(next) > 0 {
		t.Exec(`UPDATE {queue} SET due_at = $1 WHERE destination = $2 AND event`+t.In("$3"),
			t.Now, destination, slices.Collect(maps.Values(next)))
	}
}

// earliestQueued maps payments to their earliest event in a destination's queue. It leaves out those that have none.
func earliestQueued(t *db.Tx, destination model.DestinationID, objects []int64) map[int64]int64 {
	earliest := map[int64]int64{}
	if len(objects) == 0 {
		return earliest
	}
	var object, event int64
	// The object is a range and not an equality, so that no other index can give the order that is asked for.
	for range t.Query(`
		SELECT o.id, coalesce((SELECT event FROM {queue}`+t.IndexedBy("queue_object")+`
			WHERE destination = $1 AND object >= o.id AND object <= o.id ORDER BY object, event LIMIT 1), 0)
		FROM {objects} o WHERE o.id`+t.In("$2"), destination, objects).Each(&object, &event) {
		if event != 0 {
			earliest[object] = event
		}
	}
	return earliest
}

// split returns the row numbers of the rows' events, and of their payments.
func split(rows []model.QueueRow) (events, objects []int64) {
	for _, row := range rows {
		events = append(events, row.Event)
		if row.Object != 0 {
			objects = append(objects, row.Object)
		}
	}
	return events, objects
}

func byDestination[T any](items []T, rowOf func(T) model.QueueRow) map[model.DestinationID][]T {
	groups := map[model.DestinationID][]T{}
	for _, item := range items {
		id := rowOf(item).Destination
		groups[id] = append(groups[id], item)
	}
	return groups
}
