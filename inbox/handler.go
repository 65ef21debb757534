package inbox

import (
	"context"
	"database/sql"
	"time"
)

// A Handler is a Go function that serves as a destination. Returning nil completes the delivery. An error or a panic is
// a failed attempt, and the delivery is retried.
//
// A Handler may be called more than once for an event, so use the event's ID to make its effects idempotent. It must
// return soon after ctx ends.
type Handler func(ctx context.Context, d *Delivery) error

// A TxHandler is like a [Handler], but runs in a transaction of the store. Its writes to tx commit together with the
// record that the event was handled, so they take effect exactly once. Its other effects may be repeated.
//
// The transaction is rolled back after one second on SQLite, and after five seconds on PostgreSQL. On SQLite, incoming
// callbacks wait for it. Pass ctx to each statement, return every error, and do not call Commit or Rollback.
type TxHandler func(ctx context.Context, tx *sql.Tx, d *Delivery) error

// A RetryError is an error from a handler that also says when to retry.
type RetryError struct {
	Err error
	// After is the minimum wait before the next attempt. It is capped at one day.
	After time.Duration
	// Never makes the delivery a dead letter at once.
	Never bool
}

func (e *RetryError) Error() string {
	if e.Err == nil {
		return "the handler rejected the event"
	}
	return e.Err.Error()
}

func (e *RetryError) Unwrap() error { return e.Err }

// RetryAfter returns an error that delays the next attempt by at least d. It still counts as a failed attempt.
func RetryAfter(d time.Duration, err error) error { return &RetryError{Err: err, After: d} }

// Permanent returns an error that stops the retries. The delivery becomes a dead letter, which can be redelivered.
func Permanent(err error) error { return &RetryError{Err: err, Never: true} }
