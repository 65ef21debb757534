package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// logins holds the settings with which a store connects. A file may get a new password before or after the server
// does. So each new connection tries the next login first, and the current one stays until that succeeds.
type logins struct {
	current atomic.Pointer[pgx.ConnConfig]
	// next is nil unless a new login has yet to be accepted.
	next atomic.Pointer[pgx.ConnConfig]
}

// change makes a URL the next login, and returns why the server does not accept it now. The URL must name the same
// database.
func (l *logins) change(ctx context.Context, url string) error {
	next, err := parse(url)
	if err != nil {
		return err
	}
	l.next.Store(next)
	return bounded(ctx, transactionTime, func(ctx context.Context) error { return l.adopt(ctx, next) })
}

// adopt makes the next login the current one, if it can read the store.
func (l *logins) adopt(ctx context.Context, next *pgx.ConnConfig) error {
	conn, err := pgx.ConnectConfig(ctx, next)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, `SELECT FROM postern.event_ids`)
	if err == nil && l.next.CompareAndSwap(next, nil) {
		l.current.Store(next)
	}
	return errors.Join(err, conn.Close(ctx))
}

// forConnection returns the login for a new connection. The caller must not change it.
func (l *logins) forConnection(ctx context.Context) *pgx.ConnConfig {
	if next := l.next.Load(); next != nil && l.adopt(ctx, next) == nil {
		return next
	}
	return l.current.Load()
}

func (l *logins) newPool(mode pgx.QueryExecMode, size int) *sql.DB {
	pool := sql.OpenDB(connector{l, mode})
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	pool.SetConnMaxIdleTime(5 * time.Minute)
	return pool
}

// A connector opens the connections of one pool.
type connector struct {
	logins *logins
	mode   pgx.QueryExecMode
}

func (connector) Driver() driver.Driver { return stdlib.GetDefaultDriver() }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	login := c.logins.forConnection(ctx)
	config := login.Copy()
	config.DefaultQueryExecMode = c.mode
	// A connection with an earlier login is not used again, because its user may soon lose its rights.
	dropIfOld := stdlib.OptionResetSession(func(context.Context, *pgx.Conn) error {
		if login != c.logins.current.Load() {
			return driver.ErrBadConn
		}
		return nil
	})
	return stdlib.GetConnector(*config, dropIfOld).Connect(ctx)
}
