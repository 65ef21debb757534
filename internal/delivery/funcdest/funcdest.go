// Package funcdest delivers events to Go functions.
package funcdest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/model"
)

// Plain returns the sender that calls a handler.
func Plain(handler inbox.Handler, log *slog.Logger) delivery.Sender {
	return sender(func(ctx context.Context, l *model.Lease) error {
		return guard(log, l, func(d *inbox.Delivery) error { return handler(ctx, d) })
	})
}

// A Store runs transactional handlers.
type Store interface {
	Handle(ctx context.Context, l *model.Lease, handler func(context.Context, *sql.Tx) error) error
}

// Transactional returns the sender that calls a handler in the store's transaction.
func Transactional(handler inbox.TxHandler, store Store, log *slog.Logger) delivery.Sender {
	return sender(func(ctx context.Context, l *model.Lease) error {
		return store.Handle(ctx, l, func(ctx context.Context, tx *sql.Tx) error {
			return guard(log, l, func(d *inbox.Delivery) error { return handler(ctx, tx, d) })
		})
	})
}

type sender func(context.Context, *model.Lease) error

func (s sender) Send(ctx context.Context, l *model.Lease) delivery.Result {
	result := delivery.Result{Err: s(ctx, l)}
	result.Unsent = errors.Is(result.Err, model.ErrNotRun)
	if asked, ok := errors.AsType[*inbox.RetryError](result.Err); ok {
		// A handler that judges an event is working.
		result.Refused, result.Final, result.RetryAfter = true, asked.Never, asked.After
	}
	return result
}

// Reconciler guards a reconciler as handlers are guarded.
func Reconciler(ask inbox.Reconciler, log *slog.Logger) inbox.Reconciler {
	return func(ctx context.Context, p inbox.Payment) (f inbox.Finding, err error) {
		err = contain(log, func() (err error) {
			f, err = ask(ctx, p)
			return err
		}, slog.String("source", p.Source))
		return f, err
	}
}

// guard gives the app's code a delivery that it may change.
func guard(log *slog.Logger, l *model.Lease, call func(*inbox.Delivery) error) error {
	return contain(log, func() error { return call(new(l.Delivery)) }, slog.String("source", l.Source), slog.String("destination", l.Destination), slog.String("id", l.ID))
}

// contain gives the app's code a goroutine that it may end, by a panic or by
// runtime.Goexit.
func contain(log *slog.Logger, call func() error, about ...slog.Attr) error {
	done := make(chan error)
	go func() {
		err := errors.New("the handler ended its goroutine")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
				log.LogAttrs(context.Background(), slog.LevelError, "a handler panicked",
					append(about, slog.String("error", err.Error()), slog.String("stack", string(debug.Stack())))...)
			}
			done <- err
		}()
		result := call()
		if result != nil {
			// The app's Error method may panic too.
			result = described{result, result.Error()}
		}
		err = result
	}()
	return <-done
}

type described struct {
	cause error
	text  string
}

func (d described) Error() string { return d.text }
func (d described) Unwrap() error { return d.cause }
