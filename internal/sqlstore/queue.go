package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/inbox"
)

// A State is where a delivery stands.
type State string

// Pending and Dead deliveries keep their event from being pruned.
const (
	Pending   State = "pending"
	Delivered State = "delivered"
	// Dead means that the retries are used up.
	Dead State = "dead"
	// Skipped means that the event was stale and the destination wants none such.
	Skipped State = "skipped"
	// Dropped means that an operator removed the destination.
	Dropped State = "dropped"
)

// States lists every State.
func States() []State { return []State{Pending, Delivered, Dead, Skipped, Dropped} }

// A Lease is the right to make one attempt, until it expires.
type Lease struct {
	inbox.Delivery
	// Failures counts the failed attempts since the delivery was last queued.
	Failures int

	row      queueRow
	rank     int
	leasedAt int64
}

// An Attempt is the record of one try at a delivery.
type Attempt struct {
	Number     int       `json:"number"`
	StartedAt  time.Time `json:"started_at"`
	DurationMS int64     `json:"duration_ms"`
	HTTPStatus int       `json:"http_status,omitempty"`
	Error      string    `json:"error,omitempty"`
	// Response is the start of the answer.
	Response string `json:"response,omitempty"`
}

// MaxResponse is how much of an answer an attempt keeps.
const MaxResponse = 512

// An Outcome ends a lease.
type Outcome struct {
	Lease *Lease
	// State is Pending to try again after RetryIn. Failed says whether this
	// attempt counts among the lease's Failures.
	State   State
	RetryIn time.Duration
	Failed  bool
	// The store fills in the attempt's Number and StartedAt.
	Attempt Attempt
}

// A Demand asks for leases.
type Demand struct {
	Destination DestinationID
	// At most Count are given, and no more once their bodies reach Bytes.
	Count, Bytes int
	Duration     time.Duration
	// Latest asks first for the delivery that most recently fell due.
	Latest bool
}

// A Grant answers a demand.
type Grant struct {
	Leases []*Lease
	// If Waiting is set, another delivery is due in NextIn, which may be 0.
	Waiting bool
	NextIn  time.Duration
}

// Exchange records outcomes and then leases what is due, oldest first, in one
// commit. An outcome whose lease has expired is ignored. Of one object's
// events, one at a time is leased, in order.
//
// After an error the outcomes may be given again.
func (s *Store) Exchange(ctx context.Context, outcomes []Outcome, demand Demand) (Grant, error) {
	grant, err := write(ctx, s, func(t *tx) (Grant, error) {
		for _, o := range outcomes {
			if err := t.finish(o); err != nil {
				return Grant{}, err
			}
		}
		return t.grant(demand)
	})
	if err != nil {
		return Grant{}, fmt.Errorf("exchange leases: %w", err)
	}
	return grant, nil
}

// A queueRow is a row of queue. Its object is 0 if there is none.
type queueRow struct {
	destination   DestinationID
	event, object int64
	attempts      int
}

var insertQueued = newInserter(`INSERT OR FAIL INTO queue (destination, event, object, due_at, attempts)`, `(?, ?, ?, ?, ?)`)

// enqueue makes a delivery due now, or has it wait if its object has another.
// That cannot be so for an object's first event.
func (t *tx) enqueue(row queueRow, first bool) error {
	dueAt := t.now
	if row.object != 0 && !first {
		behind, err := t.number(`SELECT 1 FROM queue INDEXED BY queue_object WHERE destination = ? AND object = ? LIMIT 1`, int64(row.destination), row.object)
		if err != nil {
			return err
		}
		if behind != 0 {
			dueAt = 0
		}
	}
	t.queued[row.destination] = true
	t.insert(insertQueued, int64(row.destination), row.event, orNull(row.object), orNull(dueAt), row.attempts)
	return nil
}

func (t *tx) finish(o Outcome) error {
	const fence = ` WHERE destination = ? AND event = ? AND attempts = ? AND leased_at IS NOT NULL AND due_at > ?`
	row := o.Lease.row
	var held int64
	var err error
	if o.State == Pending {
		held, err = t.exec(`UPDATE queue SET leased_at = NULL, due_at = ?, failures = failures + ?`+fence,
			t.now+o.RetryIn.Milliseconds(), o.Failed, int64(row.destination), row.event, row.attempts, t.now)
	} else {
		held, err = t.exec(`DELETE FROM queue`+fence, int64(row.destination), row.event, row.attempts, t.now)
	}
	if err != nil || held == 0 {
		return err
	}
	if err := t.record(row, o.Lease.leasedAt, o.Attempt); err != nil || o.State == Pending {
		return err
	}
	if o.State == Delivered && row.object != 0 && o.Lease.rank > 0 {
		if _, err := t.exec(`
			INSERT INTO progress (object, destination, rank) VALUES (?, ?, ?)
			ON CONFLICT (object, destination) DO UPDATE SET rank = max(rank, excluded.rank)`,
			row.object, int64(row.destination), o.Lease.rank); err != nil {
			return err
		}
	}
	return t.settle(row, o.State)
}

func (t *tx) record(row queueRow, startedAt int64, a Attempt) error {
	_, err := t.exec(`
		INSERT INTO attempts (event, destination, number, started_at, duration, http_status, error, response)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		row.event, int64(row.destination), row.attempts, startedAt, a.DurationMS, a.HTTPStatus,
		clean(a.Error, maxLabel), clean(a.Response, MaxResponse))
	return err
}

// settle follows the removal of an object's due row from the queue: it notes
// the outcome and releases the object's next event.
func (t *tx) settle(row queueRow, state State) error {
	_, err := t.exec(`INSERT INTO outcomes (event, destination, state, attempts) VALUES (?, ?, ?, ?)`,
		row.event, int64(row.destination), string(state), row.attempts)
	if err != nil || row.object == 0 {
		return err
	}
	_, err = t.exec(`
		UPDATE queue SET due_at = ?1 WHERE destination = ?2 AND event =
			(SELECT min(event) FROM queue INDEXED BY queue_object WHERE destination = ?2 AND object = ?3)`,
		t.now, int64(row.destination), row.object)
	return err
}

// A head is a queue row that has a due time.
type head struct {
	queueRow
	dueAt, leasedAt int64
	failures        int
}

func (t *tx) grant(demand Demand) (Grant, error) {
	const query = `
		SELECT event, coalesce(object, 0), attempts, due_at, coalesce(leased_at, 0), failures
		FROM queue INDEXED BY queue_due WHERE destination = ? AND `
	scan := func(rows *sql.Rows) (h head, err error) {
		h.destination = demand.Destination
		err = rows.Scan(&h.event, &h.object, &h.attempts, &h.dueAt, &h.leasedAt, &h.failures)
		return h, err
	}
	heads, err := rowsOf(t, scan, query+`due_at IS NOT NULL ORDER BY due_at, event LIMIT ?`, int64(demand.Destination), demand.Count+1)
	if err == nil && demand.Latest {
		var latest []head
		latest, err = rowsOf(t, scan, query+`due_at <= ? ORDER BY due_at DESC, event DESC LIMIT 1`, int64(demand.Destination), t.now)
		heads = slices.Concat(latest, slices.DeleteFunc(heads, func(h head) bool { return slices.Contains(latest, h) }))
	}
	if err != nil {
		return Grant{}, err
	}
	var grant Grant
	for _, h := range heads {
		if h.dueAt > t.now || len(grant.Leases) == demand.Count || demand.Bytes <= 0 {
			grant.Waiting, grant.NextIn = true, time.Duration(max(h.dueAt-t.now, 0))*time.Millisecond
			break
		}
		lease, err := t.lease(h, demand.Duration)
		if err != nil {
			return Grant{}, err
		}
		demand.Bytes -= len(lease.Body)
		grant.Leases = append(grant.Leases, lease)
	}
	return grant, nil
}

func (t *tx) lease(h head, duration time.Duration) (*Lease, error) {
	if h.leasedAt != 0 {
		if err := t.record(h.queueRow, h.leasedAt, Attempt{Error: "no result: the gateway stopped, or the lease ran out"}); err != nil {
			return nil, err
		}
	}
	h.attempts++
	if _, err := t.exec(`UPDATE queue SET attempts = ?, leased_at = ?, due_at = ? WHERE destination = ? AND event = ?`,
		h.attempts, t.now, t.now+duration.Milliseconds(), int64(h.destination), h.event); err != nil {
		return nil, err
	}
	l := &Lease{row: h.queueRow, Failures: h.failures, leasedAt: t.now}
	l.Attempt = h.attempts
	found, err := rowsOf(t, func(rows *sql.Rows) (struct{}, error) {
		var given int
		err := scanEvent(rows, &l.Event, &l.Destination, &l.rank, &given)
		l.Stale = l.rank > 0 && given > l.rank
		return struct{}{}, err
	}, `
		SELECT `+eventColumns+`, d.name, e.rank, coalesce(g.rank, 0) FROM `+eventTables+`
		JOIN destinations d ON d.id = ?
		LEFT JOIN progress g ON g.object = e.object AND g.destination = d.id
		WHERE e.seq = ?`, int64(h.destination), h.event)
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("queued event %d is missing from the store", h.event)
	}
	return l, err
}

const (
	eventColumns = `e.digest, s.name, e.event_id, e.type, coalesce(o.name, ''), e.status, e.sequence,
		e.received_at, e.key_id, e.trace_id, p.content_type, p.header, p.body`
	eventTables = `events e JOIN sources s ON s.id = e.source JOIN payloads p ON p.event = e.seq
		LEFT JOIN objects o ON o.id = e.object`
)

// scanEvent scans eventColumns, and then any more.
func scanEvent(rows *sql.Rows, e *inbox.Event, more ...any) (err error) {
	var identity []byte
	var receivedAt int64
	var header string
	if err := rows.Scan(append([]any{
		&identity, &e.Source, &e.EventID, &e.Type, &e.Object, &e.Status, &e.Sequence,
		&receivedAt, &e.KeyID, &e.TraceID, &e.ContentType, &header, &e.Body,
	}, more...)...); err != nil {
		return err
	}
	e.ID, e.ReceivedAt = formatID(identity), fromMillis(receivedAt)
	e.Header, err = decodeHeader(header)
	return err
}
