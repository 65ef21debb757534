package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"
)

// endGrace is how long the end of an app's transaction may outlast its deadline.
const endGrace = 5 * time.Second

// AppWork is an app's own work in the store's database.
type AppWork = func(context.Context, *sql.Tx) error

// Transact runs an app's work in a transaction, and commits it if the result is nil. It is rolled back when ctx ends.
func (d *DB) Transact(ctx context.Context, work AppWork) error {
	return d.transact(ctx, 0, func(ctx context.Context, _ AppConn, tx *sql.Tx) error { return work(ctx, tx) })
}

// Handle is Transact within the time that a handler has. It first runs guard in the same transaction, with the store's
// time. It runs the handler only if guard returns true and has not failed.
func (d *DB) Handle(ctx context.Context, guard func(c *Conn, now time.Time) bool, handler AppWork) error {
	return d.transact(ctx, d.HandlerTime, func(ctx context.Context, app AppConn, tx *sql.Tx) error {
		c := d.connOn(ctx, tx)
		now := app.LimitTime(c, d.HandlerTime)
		if !guard(c, now) || c.Failed() {
			return c.err
		}
		return handler(ctx, tx)
	})
}

// transact takes the connection back when the time is up, whatever work is doing. With a limit of 0, only ctx ends it.
func (d *DB) transact(ctx context.Context, limit time.Duration, work func(context.Context, AppConn, *sql.Tx) error) error {
	app, err := d.borrow(ctx)
	if err != nil {
		return err
	}
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("it ran past its deadline of %s", limit))
		defer cancel()
	}
	// With ctx itself, database/sql would roll back in the background, and drop SQLite's connection.
	txCtx, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(endGrace, giveUp) })()
	tx, err := app.Begin(txCtx)
	if err != nil {
		app.Release()
		return Wrap("begin", err)
	}
	end := sync.OnceFunc(func() {
		_ = tx.Rollback() // It may have been committed.
		app.Release()
	})
	defer end()

	stopTimer := context.AfterFunc(ctx, end)
	err = work(ctx, app, tx)
	if inTime := stopTimer(); !inTime {
		return Wrap("the transaction was rolled back", context.Cause(ctx))
	}
	if err != nil {
		return err
	}
	err = app.Commit(txCtx, tx)
	if errors.Is(err, sql.ErrTxDone) {
		return errors.New("the function ended the transaction itself; leave Commit and Rollback to Postern")
	}
	return Wrap("commit", err)
}

func (d *DB) borrow(ctx context.Context) (AppConn, error) {
	if d.AppRefusal != nil {
		return nil, d.AppRefusal
	}
	if err := d.CheckFiles(); err != nil {
		return nil, err
	}
	if deadline, ok := ctx.Deadline(); ok {
		// The wait must leave time for the work, or the work would fail because others are slow.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	return d.engine.Borrow(ctx, d.writer.pause)
}
