package postgres

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postern/postern/internal/store/db"
)

// An engine is the [db.Engine] of one PostgreSQL database. It has four pools, so that neither leases nor an app's
// transactions can take the connections that receiving needs.
type engine struct {
	dialect
	writers, workers, readers, handlers *sql.DB
}

func (*engine) CheckFiles() error { return nil }

func (*engine) Now(c *db.Conn) time.Time { return db.FromMillis(c.Query(`SELECT postern.now()`).Int()) }

func (*engine) IsDamage(err error) bool {
	const dataCorrupted = "XX001"
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == dataCorrupted
}

// Close closes whichever pools are open.
func (e *engine) Close() error {
	var errs []error
	for _, pool := range []*sql.DB{e.handlers, e.workers, e.readers, e.writers} {
		if pool != nil {
			errs = append(errs, pool.Close())
		}
	}
	return errors.Join(errs...)
}

// An appConn is a connection that an app has borrowed.
type appConn struct{ conn *sql.Conn }

func (e *engine) Borrow(ctx context.Context, _ db.Pause) (db.AppConn, error) {
	conn, err := e.handlers.Conn(ctx)
	return appConn{conn}, err
}

func (a appConn) Begin(ctx context.Context) (*sql.Tx, error) {
	return a.conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
}

// LimitTime also covers a handler that passes no context to its statements.
func (appConn) LimitTime(c *db.Conn, limit time.Duration) (now time.Time) {
	c.Query(`
		SELECT postern.now(), set_config('statement_timeout', $1, true),
			set_config('idle_in_transaction_session_timeout', $1, true)`, limit.String()).
		One(db.Time(&now), new(string), new(string))
	return now
}

func (a appConn) Commit(ctx context.Context, tx *sql.Tx) error {
	if _, err := tx.ExecContext(ctx, `SET LOCAL `+showWarnings); err != nil {
		return err
	}
	return confirmed(a.conn, tx.Commit)
}

func (a appConn) Release() { _ = a.conn.Close() }
