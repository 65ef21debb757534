package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"math"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/postern/postern/internal/store/db"
)

// txSettings hold in all of our own transactions. A node that freezes loses its locks after five seconds. The queue's
// statistics are always out of date, so the planner is left only the indexes that were made for each query.
var txSettings = []string{
	`idle_in_transaction_session_timeout = '5s'`, `statement_timeout = '10s'`,
	`enable_seqscan = off`, `enable_bitmapscan = off`, `enable_sort = off`, `jit = off`,
	`enable_hashjoin = off`, `enable_mergejoin = off`, `enable_material = off`,
	`plan_cache_mode = force_generic_plan`, showWarnings,
}

// showWarnings undoes a setting that would hide the server's warnings. A warning is the only sign that a commit gave up
// waiting for its standby.
const showWarnings = `client_min_messages = warning`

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
	if err := withDriver(conn, func(conn *pgx.Conn) error { return t.begin(ctx, conn, options) }); err != nil {
		t.Rollback(ctx, true)
		return nil, err
	}
	return t, nil
}

// begin takes one round trip, unless the connection is new.
func (t *transaction) begin(ctx context.Context, conn *pgx.Conn, options db.BeginOptions) error {
	pooled, err := setUp(ctx, conn)
	if err != nil {
		return err
	}
	lock, after := `pg_advisory_xact_lock_shared`, ``
	if options.Lock == db.ExclusiveLock {
		// All nodes then wait for this one, so it must not wait long for an app's transaction.
		lock, after = `pg_advisory_xact_lock`, `SET LOCAL lock_timeout = '2s'`
	}
	var batch pgx.Batch
	batch.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	if pooled {
		// No setting may outlive us on a pooler's connection.
		for _, setting := range txSettings {
			batch.Queue(`SET LOCAL ` + setting)
		}
	}
	batch.Queue(`SELECT postern.now(), postern.generation($1) FROM `+lock+`(`+lockKey+`)`, options.Process).
		QueryRow(func(row pgx.Row) error { return row.Scan(&t.now, &t.generation) })
	if after != "" {
		batch.Queue(after)
	}
	return conn.SendBatch(ctx, &batch).Close()
}

// pooledKey is a key in a connection's custom data.
const pooledKey = "pooled"

// setUp gives a new connection the settings for good, unless it leads to a pooler.
func setUp(ctx context.Context, conn *pgx.Conn) (pooled bool, err error) {
	data := conn.PgConn().CustomData()
	if pooled, isSetUp := data[pooledKey].(bool); isSetUp {
		return pooled, nil
	}
	if pooled, err = isPooled(ctx, conn); err == nil && !pooled {
		err = conn.PgConn().Exec(ctx, `SET `+strings.Join(txSettings, `; SET `)).Close()
	}
	if err == nil {
		data[pooledKey] = pooled
	}
	return pooled, err
}

func (t *transaction) Start() (now, generation int64)         { return t.now, t.generation }
func (*transaction) FreeSpace() (int64, error)                { return math.MaxInt64, nil }
func (*transaction) SecureDelete(context.Context, bool) error { return nil }

func (t *transaction) Insert(ctx context.Context, tables []*db.Rows) error {
	statement, args := insertInto(tables)
	_, err := t.ExecContext(ctx, statement, args...)
	return orConflict(err, tables)
}

// Commit takes one round trip. After a statement that fails, the server skips the others.
func (t *transaction) Commit(ctx context.Context, last []*db.Rows, barrier bool) error {
	var batch pgx.Batch
	if len(last) > 0 {
		statement, args := insertInto(last)
		batch.Queue(statement, args...)
	}
	if barrier {
		// Only a transaction that has written waits for the disk and the standby.
		batch.Queue(`SELECT setval('postern.barrier', 1)`)
	}
	batch.Queue(`COMMIT`)
	err := confirmed(t.Conn, func() error {
		return withDriver(t.Conn, func(conn *pgx.Conn) error { return conn.SendBatch(ctx, &batch).Close() })
	})
	if err == nil {
		_ = t.Close()
	}
	return orConflict(err, last)
}

// Rollback drops a connection that has failed, because it may lead to a server that is no longer the primary.
func (t *transaction) Rollback(ctx context.Context, failed bool) {
	if _, err := t.ExecContext(ctx, `ROLLBACK`); err != nil || failed {
		_ = t.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = t.Close()
}
