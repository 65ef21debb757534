package sqlstore

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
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
	// Dropped means that an operator gave it up, or removed the destination.
	Dropped State = "dropped"
)

// States lists every State.
func States() []State { return []State{Pending, Delivered, Dead, Skipped, Dropped} }

// A Lease is the right to make one attempt, until it expires.
type Lease struct {
	inbox.Delivery
	// Failures counts the failed attempts since the delivery was last queued.
	Failures int
	// Traceparent names the attempt's span. Whoever makes the attempt sets it.
	Traceparent string
	// Damage, unless it is empty, says why the stored event cannot be trusted. The
	// lease then has no payload, and must be ended as [Dead].
	Damage string

	row      queueRow
	identity []byte
	rank     int64
	leasedAt int64
	// stored is the event until it has been checked.
	stored *storedEvent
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
	// Disable begins a hold on the destination, which only an operator ends.
	Disable bool
	// The store fills in the attempt's Number and StartedAt.
	Attempt Attempt
}

// A Demand asks for leases.
type Demand struct {
	Destination DestinationID
	// Route names the same destination. If the id has come to mean another, none is given.
	Route Route
	// At most Count are given, and their bodies are at most Bytes together.
	Count, Bytes int
	Duration     time.Duration
	// Latest asks first for the delivery that most recently fell due.
	Latest bool

	// apart leaves the payloads to be read after the commit.
	apart bool
}

// A Grant answers a demand.
type Grant struct {
	Leases []*Lease
	// If Waiting is set, another delivery may be due in NextIn, which may be 0.
	Waiting bool
	NextIn  time.Duration
	// NextBytes, unless it is 0, is the size of a due body for which Bytes had no room.
	NextBytes int
	// Held is set while a [Hold] covers the destination, or its id means another.
	Held bool
}

// Exchange records outcomes and then leases what is due, oldest first, in one
// commit. An outcome whose lease has expired is ignored. Of one object's
// events, one at a time is leased, in order.
//
// After an error the outcomes may be given again.
func (s *Store) Exchange(ctx context.Context, outcomes []Outcome, demand Demand) (Grant, error) {
	grant, err := s.exchange(ctx, outcomes, demand)
	if s.db.IsDamage(err) {
		// One payload that cannot be read fails the transaction, and must not stop the others.
		demand.apart = true
		if grant, err = s.exchange(ctx, outcomes, demand); err == nil {
			err = s.readApart(ctx, grant.Leases)
		}
	}
	if err != nil {
		return Grant{}, fmt.Errorf("exchange leases: %w", err)
	}
	for _, l := range grant.Leases {
		if l.open(); l.Damage != "" {
			s.damaged.Store(true)
		}
	}
	return grant, nil
}

func (s *Store) exchange(ctx context.Context, outcomes []Outcome, demand Demand) (Grant, error) {
	s.mu.Lock()
	last := s.scans[demand.Destination]
	s.mu.Unlock()
	var next scan
	grant, err := write(ctx, s, together, func(t *tx) (Grant, error) {
		for destination, outcomes := range byDestination(outcomes, func(o Outcome) DestinationID { return o.Lease.row.destination }) {
			if err := t.finish(destination, outcomes); err != nil {
				return Grant{}, err
			}
		}
		next = last
		return t.grant(demand, &next)
	})
	if err != nil {
		return Grant{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scans[demand.Destination] = next
	return grant, nil
}

// A leaseState is what a queue row says of its lease.
type leaseState struct {
	attempts        int64
	leasedAt, dueAt sql.NullInt64
	// identity is that of the row's event.
	identity []byte
}

// leaseStateColumns are those of "queue q" that cells takes.
const leaseStateColumns = `attempts, leased_at, due_at, (SELECT digest FROM events WHERE seq = q.event)`

func (s *leaseState) cells() []any { return []any{&s.attempts, &s.leasedAt, &s.dueAt, &s.identity} }

// by is the fence: it reports whether a lease is the current one, and running.
//
// After a failover or a restore, the row's numbers may belong to another event or
// destination. So the event's identity and the lease's start are compared too.
func (s *leaseState) by(l *Lease, now int64) bool {
	return s != nil && bytes.Equal(s.identity, l.identity) && s.attempts == l.row.attempts &&
		s.leasedAt.Valid && s.leasedAt.Int64 == l.leasedAt && s.dueAt.Int64 > now
}

// lockLeases locks the outcomes' objects and rows, and maps events to their state.
func (t *tx) lockLeases(destination DestinationID, outcomes []Outcome) (map[int64]*leaseState, error) {
	rows := make([]queueRow, len(outcomes))
	for i, o := range outcomes {
		rows[i] = o.Lease.row
	}
	if objects := objectsOf(rows); t.shared && len(objects) > 0 {
		if _, err := t.exec(`SELECT 1 FROM objects WHERE id`+inSet+` ORDER BY id FOR UPDATE`, objects); err != nil {
			return nil, err
		}
	}
	states := map[int64]*leaseState{}
	_, err := rowsOf(t, func(rows *sql.Rows) (event int64, err error) {
		s := new(leaseState)
		err = rows.Scan(append(s.cells(), &event)...)
		states[event] = s
		return event, err
	}, `
		SELECT `+leaseStateColumns+`, event FROM queue q WHERE destination = ? AND event`+inSet+`
		ORDER BY event /*shared: FOR UPDATE */`, int64(destination), eventsOf(rows))
	return states, err
}

var raiseProgress = newInserter(`INSERT OR FAIL INTO progress AS p`, `object, destination, rank`,
	`ON CONFLICT (object, destination) DO UPDATE SET rank = excluded.rank WHERE excluded.rank > p.rank`)

func (t *tx) finish(destination DestinationID, outcomes []Outcome) error {
	states, err := t.lockLeases(destination, outcomes)
	if err != nil {
		return err
	}
	var settled []queueRow
	for _, o := range outcomes {
		row := o.Lease.row
		if !states[row.event].by(o.Lease, t.now) {
			continue
		}
		delete(states, row.event)
		t.record(row, o.Lease.leasedAt, o.Attempt)
		if o.Disable {
			if err := t.disable(o.Lease, o.Attempt.Error); err != nil {
				return err
			}
		}
		if o.State == Pending {
			if _, err := t.send(`
				UPDATE queue SET leased_at = NULL, waiting_since = ?, due_at = ?, failures = failures + ? WHERE destination = ? AND event = ?`,
				t.now, t.now+o.RetryIn.Milliseconds(), asInt(o.Failed), int64(destination), row.event); err != nil {
				return err
			}
			continue
		}
		if o.State == Delivered && row.object != 0 && o.Lease.rank > 0 {
			t.insert(raiseProgress, row.object, int64(destination), o.Lease.rank)
		}
		// A dead letter is found by the id under which it is listed, even if that is damaged.
		if id := asDigest(o.Lease.identity); id != nil && o.Lease.Damage != "" {
			if err := t.markOnceAs(*id, row.event); err != nil {
				return err
			}
		}
		t.noteOutcome(row, o.State, o.Lease.Damage != "")
		settled = append(settled, row)
	}
	return t.dequeue(destination, settled)
}

var insertAttempt = newInserter(`INSERT OR FAIL INTO attempts`,
	`event, destination, number, started_at, duration, http_status, error text, response text`, ``)

func (t *tx) record(row queueRow, startedAt int64, a Attempt) {
	t.insert(insertAttempt, row.event, int64(row.destination), row.attempts, startedAt, a.DurationMS, int64(a.HTTPStatus),
		clean(a.Error, maxLabel), clean(a.Response, MaxResponse))
}
