package sqlstore

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"

	"github.com/postern/postern/internal/model"
)

// Exchange records outcomes and then leases what is due, oldest first, in one
// commit. An outcome whose lease has expired is ignored. Of one object's
// events, one at a time is leased, in order.
//
// After an error the outcomes may be given again.
func (s *Store) Exchange(ctx context.Context, outcomes []model.Outcome, request model.LeaseRequest) (model.LeaseBatch, error) {
	demand := leasing{LeaseRequest: request, stored: map[*model.Lease]*storedEvent{}}
	grant, err := s.exchange(ctx, outcomes, demand)
	if s.db.IsDamage(err) {
		// One payload that cannot be read fails the transaction, and must not stop the others.
		demand.apart = true
		if grant, err = s.exchange(ctx, outcomes, demand); err == nil {
			err = s.readApart(ctx, grant.Leases, demand.stored)
		}
	}
	if err != nil {
		return model.LeaseBatch{}, fmt.Errorf("exchange leases: %w", err)
	}
	for _, l := range grant.Leases {
		if open(l, demand.stored[l]); l.Damage != "" {
			s.damaged.Store(true)
		}
	}
	return grant, nil
}

func (s *Store) exchange(ctx context.Context, outcomes []model.Outcome, demand leasing) (model.LeaseBatch, error) {
	s.mu.Lock()
	last := s.scans[demand.Destination]
	s.mu.Unlock()
	var next scan
	grant, err := write(ctx, s, together, func(t *tx) (model.LeaseBatch, error) {
		for destination, outcomes := range byDestination(outcomes, func(o model.Outcome) model.DestinationID { return rowOf(o.Lease).destination }) {
			if err := t.finish(destination, outcomes); err != nil {
				return model.LeaseBatch{}, err
			}
		}
		next = last
		return t.grant(demand, &next)
	})
	if err != nil {
		return model.LeaseBatch{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scans[demand.Destination] = next
	return grant, nil
}

func rowOf(l *model.Lease) queueRow {
	return queueRow{l.Token.Destination, l.Token.Event, l.Token.Object, l.Token.Attempts}
}

// A leasing is a request for leases, and the events that were read for it.
type leasing struct {
	model.LeaseRequest
	// apart leaves the payloads to be read after the commit.
	apart  bool
	stored map[*model.Lease]*storedEvent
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
func (s *leaseState) by(l *model.Lease, now int64) bool {
	return s != nil && bytes.Equal(s.identity, l.Token.Identity) && s.attempts == rowOf(l).attempts &&
		s.leasedAt.Valid && s.leasedAt.Int64 == l.Token.LeasedAt && s.dueAt.Int64 > now
}

// lockLeases locks the outcomes' objects and rows, and maps events to their state.
func (t *tx) lockLeases(destination model.DestinationID, outcomes []model.Outcome) (map[int64]*leaseState, error) {
	rows := make([]queueRow, len(outcomes))
	for i, o := range outcomes {
		rows[i] = rowOf(o.Lease)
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

func (t *tx) finish(destination model.DestinationID, outcomes []model.Outcome) error {
	states, err := t.lockLeases(destination, outcomes)
	if err != nil {
		return err
	}
	var settled []queueRow
	for _, o := range outcomes {
		row := rowOf(o.Lease)
		if !states[row.event].by(o.Lease, t.now) {
			continue
		}
		delete(states, row.event)
		t.record(row, o.Lease.Token.LeasedAt, o.Attempt)
		if o.Disable {
			if err := t.disable(o.Lease, o.Attempt.Error); err != nil {
				return err
			}
		}
		if o.State == model.Pending {
			if _, err := t.send(`
				UPDATE queue SET leased_at = NULL, waiting_since = ?, due_at = ?, failures = failures + ? WHERE destination = ? AND event = ?`,
				t.now, t.now+o.RetryIn.Milliseconds(), asInt(o.Failed), int64(destination), row.event); err != nil {
				return err
			}
			continue
		}
		if o.State == model.Delivered && row.object != 0 && o.Lease.Token.Rank > 0 {
			t.insert(raiseProgress, row.object, int64(destination), o.Lease.Token.Rank)
		}
		// A dead letter is found by the id under which it is listed, even if that is damaged.
		if id := asDigest(o.Lease.Token.Identity); id != nil && o.Lease.Damage != "" {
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

func (t *tx) record(row queueRow, startedAt int64, a model.Attempt) {
	t.insert(insertAttempt, row.event, int64(row.destination), row.attempts, startedAt, a.DurationMS, int64(a.HTTPStatus),
		clean(a.Error, maxLabel), clean(a.Response, model.MaxResponse))
}
