package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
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

// The settings are LOCAL, so that none outlives us on a pooler's connection. A node that freezes loses its locks after
// five seconds. The queue's statistics are always out of date, so the planner is left only the indexes that were made
// for each query.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL statement_timeout = '10s';
	SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off;
	SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_material = off;
	SET LOCAL plan_cache_mode = force_generic_plan; ` + showWarnings

// showWarnings undoes a setting that would hide the server's warnings. A warning is the only sign that a commit gave up
// waiting for its standby.
const showWarnings = `SET LOCAL client_min_messages = warning`

// lockKey spells "postern". It names the advisory lock that is the [db.Lock].
const lockKey = `x'706f737465726e'::bigint`

// A transaction is a [db.Transaction] on a connection of its own.
type transaction struct {
	*sql.Conn
	now, generation int64
}

func (e *engine) Begin(ctx context.Context, options db.BeginOptions) (db.Transaction, error) {
	pool := e.workers
	if options.Grouped {
		pool = e.writers
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	t := &transaction{Conn: conn}
	if err := withDriver(conn, func(conn *pgx.Conn) error { return t.begin(ctx, conn.PgConn(), options) }); err != nil {
		t.Rollback(ctx, true)
		return nil, err
	}
	return t, nil
}

// begin takes one round trip.
func (t *transaction) begin(ctx context.Context, conn *pgconn.PgConn, options db.BeginOptions) error {
	lock, after := `pg_advisory_xact_lock_shared`, ``
	if options.Lock == db.ExclusiveLock {
		// All nodes then wait for this one, so it must not wait long for an app's transaction.
		lock, after = `pg_advisory_xact_lock`, `SET LOCAL lock_timeout = '2s'`
	}
	results, err := conn.Exec(ctx, fmt.Sprintf(`%s; SELECT postern.now(), postern.generation(%d) FROM %s(%s); %s`,
		begin, options.Process, lock, lockKey, after)).ReadAll()
	for _, result := range results {
		if err == nil && len(result.Rows) == 1 {
			_, err = fmt.Sscan(string(result.Rows[0][0])+" "+string(result.Rows[0][1]), &t.now, &t.generation)
		}
	}
	return err
}

func (t *transaction) Start() (now, generation int64)         { return t.now, t.generation }
func (*transaction) FreeSpace() (int64, error)                { return math.MaxInt64, nil }
func (*transaction) SecureDelete(context.Context, bool) error { return nil }

// Insert inserts into all the tables in one statement, which gets an array for each column.
func (t *transaction) Insert(ctx context.Context, tables []*db.Rows) error {
	var parts []string
	var args []any
	// The statement counts the added rows that had to be new. Their tables are written first, in the order given.
	count, wanted := `0`, 0
	for i, rows := range tables {
		arrays := make([]string, len(rows.Columns))
		for j, c := range rows.Columns {
			array, kind := arrayOf(c)
			args = append(args, array)
			arrays[j] = "$" + strconv.Itoa(len(args)) + "::" + kind + "[]"
		}
		name, returning := "part"+strconv.Itoa(i), ``
		if rows.MustBeNew {
			count += ` + (SELECT count(*) FROM ` + name + `)`
			wanted, returning = wanted+rows.Count, ` RETURNING 1`
		}
		parts = append(parts, name+` AS (INSERT INTO postern.`+rows.Table+` AS existing (`+rows.ColumnNames()+`)
			SELECT * FROM unnest(`+strings.Join(arrays, ", ")+`) `+rows.OnConflict+returning+`)`)
	}
	var added int
	err := t.QueryRowContext(ctx, `WITH `+strings.Join(parts, ", ")+` SELECT `+count, args...).Scan(&added)
	if err == nil && added < wanted {
		return db.ErrConflict
	}
	return err
}

// arrayOf returns a column's values, and the name of their type.
func arrayOf(c db.Column) (array any, kind string) {
	switch {
	case c.Texts != nil:
		return c.Texts, "text"
	case c.Blobs != nil:
		return c.Blobs, "bytea"
	}
	ints := make([]int64, len(c.Ints))
	for i, n := range c.Ints {
		if !n.Valid {
			return c.Ints, "bigint" // These encode more slowly.
		}
		ints[i] = n.Int64
	}
	return ints, "bigint"
}

func (t *transaction) Commit(ctx context.Context, barrier bool) error {
	script := `COMMIT`
	if barrier {
		// Only a transaction that has written waits for the disk and the standby.
		script = `SELECT setval('postern.barrier', 1); COMMIT`
	}
	err := confirmed(t.Conn, func() error {
		return withDriver(t.Conn, func(conn *pgx.Conn) error { return conn.PgConn().Exec(ctx, script).Close() })
	})
	if err == nil {
		_ = t.Close()
	}
	return err
}

// Rollback drops a connection that has failed, because it may lead to a server that is no longer the primary.
func (t *transaction) Rollback(ctx context.Context, failed bool) {
	if _, err := t.ExecContext(ctx, `ROLLBACK`); err != nil || failed {
		_ = t.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = t.Close()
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
	if _, err := tx.ExecContext(ctx, showWarnings); err != nil {
		return err
	}
	return confirmed(a.conn, tx.Commit)
}

func (a appConn) Release() { _ = a.conn.Close() }
