package queue

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/holds"
)

// recordOutcomes ends the leases of one destination. They must have passed lockCurrent.
func (x *exchange) recordOutcomes(destination model.DestinationID, outcomes []model.Outcome) {
	// The statements come first, so that the inserts below can be sent together.
	for _, o := range outcomes {
		token := o.Lease.Token
		if o.Disable {
			holds.Disable(x.Tx, o.Lease, o.Attempt.Error)
		}
		if o.State == model.Pending {
			x.Exec(`
				UPDATE {queue} SET leased_at = NULL, waiting_since = $1, due_at = $2, failures = failures + $3
				WHERE destination = $4 AND event = $5`,
				x.Now, x.Now+o.RetryIn.Milliseconds(), db.Bit(o.Failed), destination, token.Event)
		} else if identity := dedupe.FromBytes(token.Identity); identity != nil && o.Lease.Damage != "" {
			// An operator must find a dead letter by the id under which it is listed, even if that id is damaged.
			x.keys.AddIfUnknown(*identity, token.Event)
		}
	}
	var ended []model.QueueRow
	for _, o := range outcomes {
		token := o.Lease.Token
		insertAttempt(x.Tx, token.QueueRow, token.LeasedAt, o.Attempt)
		// The app may have booked a message that became a dead letter, so that message counts too.
		advanced := o.State == model.Delivered && token.Reached != model.Stage{} || o.State != model.Pending && token.Version != 0
		if advanced && token.Object != 0 {
			x.Upsert("progress", setProgress).Int("object", token.Object).Int("destination", int64(destination)).
				Int("rank", token.Reached.Rank).Int("happened_at", token.Reached.At).Int("version", token.Version)
		}
		if o.State != model.Pending {
			insertOutcome(x.Tx, token.QueueRow, o.State, o.Lease.Damage != "")
			ended = append(ended, token.QueueRow)
		}
	}
	remove(x.Tx, destination, ended)
}

// A destination has one lease at a time for an object, so the progress cannot have changed since the lease began.
const setProgress = `ON CONFLICT (object, destination) DO UPDATE SET rank = excluded.rank,
	happened_at = excluded.happened_at, version = excluded.version`

func insertAttempt(t *db.Tx, row model.QueueRow, startedAt int64, a model.Attempt) {
	event, destination, number := row.Event, int64(row.Destination), row.Attempts
	t.Insert("attempts").Int("event", event).Int("destination", destination).Int("number", number).
		Int("started_at", startedAt).Int("duration", a.DurationMS).Int("http_status", int64(a.HTTPStatus)).
		Text("error", t.EncodeText(codec.AttemptError.At(event, destination, number), db.Label(a.Error))).
		Text("response", t.EncodeText(codec.AttemptResponse.At(event, destination, number), db.Clean(a.Response, model.MaxResponse)))
}

// lockCurrent locks the outcomes' payments and queue rows, and returns the outcomes whose leases are still current.
func (x *exchange) lockCurrent(destination model.DestinationID, outcomes []model.Outcome) (current []model.Outcome) {
	rows := make([]model.QueueRow, len(outcomes))
	for i, o := range outcomes {
		rows[i] = o.Lease.Token.QueueRow
	}
	events, objects := split(rows)
	x.LockRows("objects", "id", objects)
	states := readLeaseStates(x.Conn, destination, events, "FOR UPDATE")
	for _, o := range outcomes {
		token := o.Lease.Token
		if states[token.Event].matches(token, x.Now) {
			current = append(current, o)
			delete(states, token.Event)
		}
	}
	return current
}

// A leaseState is what a queue row says about its lease.
type leaseState struct {
	attempts        int64
	leasedAt, dueAt sql.NullInt64
	identity        []byte
}

func readLeaseStates(c *db.Conn, destination model.DestinationID, events []int64, lock string) map[int64]leaseState {
	states := make(map[int64]leaseState, len(events))
	var event int64
	var s leaseState
	for range c.Query(`
		SELECT event, attempts, leased_at, due_at, (SELECT digest FROM {events} WHERE seq = q.event)
		FROM {queue} q WHERE destination = $1 AND event`+c.In("$2")+` ORDER BY event`+c.Locking(lock),
		destination, events).Each(&event, &s.attempts, &s.leasedAt, &s.dueAt, &s.identity) {
		states[event] = s
	}
	return states
}

// matches reports whether a token belongs to the row's current lease, and agrees on whether that lease has run out.
//
// After a failover or a restore, the row's numbers may belong to another event or destination. So the event's identity
// and the lease's start are compared too.
func (s leaseState) matches(token model.FencingToken, now int64) bool {
	sameLease := s.attempts == token.Attempts && s.leasedAt.Valid && s.leasedAt.Int64 == token.LeasedAt
	ranOut := s.dueAt.Int64 <= now
	return sameLease && bytes.Equal(s.identity, token.Identity) && ranOut == token.RanOut
}

// Handle calls a handler in a transaction that also records the delivery as handled, and commits both or neither. If
// that record already exists, it returns nil without calling the handler. [Store.Exchange] must still end the lease.
func (s *Store) Handle(ctx context.Context, l *model.Lease, handler db.AppWork) error {
	token, called := l.Token, false
	err := s.parts.DB.Handle(ctx, func(c *db.Conn, now time.Time) bool {
		// Until the transaction ends, this lock keeps the lease, and the payment's next event, from going to another node.
		states := readLeaseStates(c, token.Destination, []int64{token.Event}, "FOR KEY SHARE")
		if !states[token.Event].matches(token, now.UnixMilli()) {
			c.Fail(errors.New("the lease ran out"))
		}
		added := c.Exec(`INSERT INTO {handled} (event, destination) VALUES ($1, $2) ON CONFLICT DO NOTHING`,
			token.Event, token.Destination)
		called = added == 1
		return called
	}, handler)
	if err != nil && !called {
		return fmt.Errorf("%w: %w", model.ErrNotRun, err)
	}
	return err
}
