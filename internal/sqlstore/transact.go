package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/postern/postern/internal/model"
)

// A handler's transaction is short: on SQLite, receiving waits for it.
const (
	exclusiveHandlerTime = time.Second
	sharedHandlerTime    = 5 * time.Second
	// endGrace is how long ending a transaction may outlast its deadline.
	endGrace = 5 * time.Second
)

// Handle calls a handler in a transaction that also records the delivery as
// handled, and commits both or neither. It returns nil without calling it if
// that record exists. The lease must still be ended by [Store.Exchange].
func (s *Store) Handle(ctx context.Context, l *model.Lease, handler func(context.Context, *sql.Tx) error) error {
	limit, called := exclusiveHandlerTime, false
	if s.dialect.shared {
		limit = sharedHandlerTime
	}
	err := s.transact(ctx, limit, func(ctx context.Context, tx *sql.Tx) (err error) {
		if called, err = s.fence(ctx, handle{s.dialect, tx}, l); !called {
			return err
		}
		return handler(ctx, tx)
	})
	if err != nil && !called {
		return fmt.Errorf("%w: %w", model.ErrNotRun, err)
	}
	return err
}

// fence reports whether the delivery has yet to be handled. Its lock keeps the
// lease from passing to another node, and with it the object's next event, until
// the transaction ends.
func (s *Store) fence(ctx context.Context, h handle, l *model.Lease) (bool, error) {
	row, now := rowOf(l), time.Now().UnixMilli()
	if s.dialect.shared {
		// These hold if this process freezes, or the handler passes no context.
		if _, err := one(ctx, h, []any{&now, new(string), new(string)}, `
			SELECT postern.now(), set_config('statement_timeout', ?1, true), set_config('idle_in_transaction_session_timeout', ?1, true)`,
			sharedHandlerTime.String()); err != nil {
			return false, err
		}
	}
	var held leaseState
	if _, err := one(ctx, h, held.cells(), `
		SELECT `+leaseStateColumns+` FROM queue q WHERE destination = ? AND event = ? /*shared: FOR KEY SHARE */`,
		int64(row.destination), row.event); err != nil {
		return false, err
	}
	if !held.by(l, now) {
		return false, errors.New("the lease ran out")
	}
	added, err := h.exec(ctx, `INSERT INTO handled (event, destination) VALUES (?, ?) ON CONFLICT DO NOTHING`, row.event, int64(row.destination))
	return added == 1, err
}

// Transact runs an app's own work in a transaction, and commits it if the result
// is nil.
func (s *Store) Transact(ctx context.Context, work func(context.Context, *sql.Tx) error) error {
	return s.transact(ctx, 0, work)
}

// CanTransact returns nil unless an app's transactions would be refused.
func (s *Store) CanTransact() error { return s.db.NoAppWork }

// transact takes the connection back when time is up, whatever work is doing. A
// limit of 0 leaves the time to ctx.
func (s *Store) transact(ctx context.Context, limit time.Duration, work func(context.Context, *sql.Tx) error) error {
	if err := s.CanTransact(); err != nil {
		return err
	}
	if err := s.checkFiles(); err != nil {
		return err
	}
	conn, giveBack, err := s.borrow(ctx)
	if err != nil {
		return err
	}
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("it ran past its deadline of %s", limit))
		defer cancel()
	}
	// database/sql would roll back behind us, and drop SQLite's connection.
	txCtx, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(endGrace, giveUp) })()
	tx, err := conn.BeginTx(txCtx, &sql.TxOptions{Isolation: s.db.Isolation})
	if err != nil {
		giveBack()
		return fmt.Errorf("begin: %w", err)
	}
	end := sync.OnceFunc(func() {
		_ = tx.Rollback() // It may have been committed.
		s.db.HoldCommits(false)
		giveBack()
	})
	defer end()
	s.db.HoldCommits(true)
	inTime := context.AfterFunc(ctx, end)
	err = work(ctx, tx)
	if !inTime() {
		return fmt.Errorf("the transaction was rolled back: %w", context.Cause(ctx))
	}
	if err != nil {
		return err
	}
	s.db.HoldCommits(false)
	if err = s.commitApp(txCtx, conn, tx); errors.Is(err, sql.ErrTxDone) {
		return errors.New("the function ended the transaction itself; leave Commit and Rollback to Postern")
	} else if err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}

// commitApp holds an app's transaction to the same promise as our own.
func (s *Store) commitApp(ctx context.Context, conn *sql.Conn, tx *sql.Tx) error {
	if !s.dialect.shared {
		if err := tx.Commit(); err != nil {
			return err
		}
		return s.checkFiles()
	}
	if _, err := tx.ExecContext(ctx, hearWarnings); err != nil {
		return err
	}
	return s.cluster.server.Confirmed(conn, tx.Commit)
}

func (s *Store) borrow(ctx context.Context) (conn *sql.Conn, giveBack func(), err error) {
	if deadline, ok := ctx.Deadline(); ok {
		// Waiting must leave the work time, or it would fail for others' slowness.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	if !s.dialect.shared {
		return s.writer.lend(ctx)
	}
	if conn, err = s.db.Handlers.Conn(ctx); err != nil {
		return nil, nil, err
	}
	return conn, func() { _ = conn.Close() }, nil
}
