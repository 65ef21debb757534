// Package funcdest delivers events to Go functions.
package funcdest

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
)

// A Store runs transactional handlers.
type Store interface {
	Handle(ctx context.Context, l *model.Lease, handler func(context.Context, *sql.Tx) error) error
}

// A Sender calls one destination's Handle, or its HandleTx inside the store's transaction.
type Sender struct {
	Destination *spec.Destination
	Store       Store
	Log         *slog.Logger
}

// Send succeeds only if the function returns nil.
func (s Sender) Send(ctx context.Context, l *model.Lease) delivery.Result {
	var err error
	if s.Destination.HandleTx == nil {
		err = s.call(l, func(d *inbox.Delivery) error { return s.Destination.Handle(ctx, d) })
	} else {
		err = s.Store.Handle(ctx, l, func(ctx context.Context, tx *sql.Tx) error {
			return s.call(l, func(d *inbox.Delivery) error { return s.Destination.HandleTx(ctx, tx, d) })
		})
	}
	result := delivery.Result{Err: err, Unsent: errors.Is(err, model.ErrNotRun)}
	if retry, ok := errors.AsType[*inbox.RetryError](err); ok {
		// A handler that decides what happens to an event is working, so the breaker stays closed.
		result.Refused, result.Final, result.RetryAfter = true, retry.Never, retry.After
	}
	return result
}

// call gives the handler its own copy of the delivery, which it may change.
func (s Sender) call(l *model.Lease, handler func(*inbox.Delivery) error) error {
	return job.Isolate(s.Log, func() error { return handler(new(l.Delivery)) },
		slog.String("source", l.Source), slog.String("destination", l.Destination), slog.String("id", l.ID))
}
