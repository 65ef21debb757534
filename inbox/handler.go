package inbox

import (
	"context"
	"database/sql"
	"time"
)

// A Handler is a Go function as a destination. A nil result completes the
// delivery. An error or a panic is a failed attempt, which is tried again.
//
// It may be called more than once for an event, so key its effects by the
// event's ID. It must return soon after ctx ends.
type Handler func(ctx context.Context, d *Delivery) error

// A TxHandler is a [Handler] whose writes to tx commit together with the record
// that it has handled the event, or not at all. So they take effect exactly once.
// Whatever else it does may be repeated.
//
// The transaction is rolled back after one second on SQLite, where receiving
// waits for it, and after five on PostgreSQL. Pass ctx to each statement, return
// every error, and leave Commit and Rollback to the caller.
type TxHandler func(ctx context.Context, tx *sql.Tx, d *Delivery) error

// A RetryError is a handler's failure that says when to try again.
type RetryError struct {
	Err error
	// After is the least wait before the next attempt, up to a day.
	After time.Duration
	// Never makes the delivery a dead letter at once.
	Never bool
}

func (e *RetryError) Error() string {
	if e.Err == nil {
		return "the handler turned the event down"
	}
	return e.Err.Error()
}

func (e *RetryError) Unwrap() error { return e.Err }

// RetryAfter returns an error that asks for the next attempt to wait at least d.
// It uses up a retry like any other.
func RetryAfter(d time.Duration, err error) error { return &RetryError{Err: err, After: d} }

// Permanent returns an error that asks for no more attempts. The delivery is
// kept as a dead letter, which an operator can redeliver.
func Permanent(err error) error { return &RetryError{Err: err, Never: true} }
