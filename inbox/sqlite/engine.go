package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"

	"github.com/postern/postern/internal/store/db"
)

// An engine is the [db.Engine] of one SQLite file.
type engine struct {
	dialect
	files          *disk
	lock           *flock.Flock
	writer, reader *sql.DB
	// appHasConn turns commits into rollbacks while an app has the writer's connection. SQLite would otherwise go on
	// outside the transaction, once the app or an error has ended it.
	appHasConn atomic.Bool
	// appHasHadConn is set once an app has borrowed the connection. See [engine.keepPlans].
	appHasHadConn bool

	// conn is the writer's one connection, or nil. Its transactions are begun and ended by statements, so that the
	// prepared statements outlast them.
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	inserts    map[insertKey]*sqlite3.Stmt
}

func (*engine) Now(*db.Conn) time.Time  { return time.Now() }
func (e *engine) CheckFiles() error     { return e.files.Check() }
func (*engine) IsDamage(err error) bool { return isDamage(err) }

// Close closes whichever parts are open.
func (e *engine) Close() error {
	e.disconnect()
	var errs []error
	for _, pool := range []*sql.DB{e.reader, e.writer} {
		if pool != nil {
			errs = append(errs, pool.Close())
		}
	}
	return errors.Join(append(errs, e.files.Close(), e.lock.Close())...)
}

func (e *engine) connect(ctx context.Context) (err error) {
	if e.conn != nil {
		return nil
	}
	if e.conn, err = e.writer.Conn(ctx); err != nil {
		return err
	}
	e.statements, e.inserts = map[string]*sql.Stmt{}, map[insertKey]*sqlite3.Stmt{}
	return e.keepPlans()
}

// keepPlans stops SQLite from planning a prepared statement again whenever its arguments change. An app's statements may
// need such plans, as for LIKE with a parameter. So once an app has had the connection, SQLite's default holds.
func (e *engine) keepPlans() error {
	return e.withDriver(func(conn *sqlite3.Conn) error {
		_, err := conn.Config(sqlite3.DBCONFIG_ENABLE_QPSG, !e.appHasHadConn)
		return err
	})
}

// withDriver lends out the writer's connection without database/sql around it.
func (e *engine) withDriver(use func(*sqlite3.Conn) error) error {
	return e.conn.Raw(func(raw any) error {
		conn, ok := raw.(driver.Conn)
		if !ok {
			return fmt.Errorf("the connection is a %T", raw)
		}
		return use(conn.Raw())
	})
}

// disconnect gives the connection back to the pool, which replaces it if it is broken.
func (e *engine) disconnect() {
	if e.conn == nil {
		return
	}
	for _, statement := range e.statements {
		_ = statement.Close()
	}
	_ = e.conn.Raw(func(any) error {
		for _, statement := range e.inserts {
			_ = statement.Close()
		}
		return nil
	})
	_ = e.conn.Close()
	e.conn = nil
}

// A transaction is a [db.Transaction] on the writer's connection.
type transaction struct {
	*engine
	now, generation int64
}

func (e *engine) Begin(ctx context.Context, options db.BeginOptions) (db.Transaction, error) {
	if err := e.connect(ctx); err != nil {
		return nil, err
	}
	t := &transaction{engine: e}
	if err := t.begin(ctx, options.Process); err != nil {
		t.Rollback(ctx, true)
		return nil, err
	}
	return t, nil
}

func (t *transaction) begin(ctx context.Context, process int64) error {
	if err := t.files.Check(); err != nil {
		return err
	}
	if _, err := t.ExecContext(ctx, `BEGIN IMMEDIATE`); err != nil {
		return err
	}
	t.now = time.Now().UnixMilli()
	query, err := t.prepare(ctx, `SELECT coalesce((SELECT generation FROM postern_registrations WHERE process = ?), 0)`)
	if err != nil {
		return err
	}
	return query.QueryRowContext(ctx, process).Scan(&t.generation)
}

func (t *transaction) Start() (now, generation int64) { return t.now, t.generation }

func (t *transaction) prepare(ctx context.Context, text string) (*sql.Stmt, error) {
	if statement := t.statements[text]; statement != nil {
		return statement, nil
	}
	statement, err := t.conn.PrepareContext(ctx, text)
	if err == nil {
		t.statements[text] = statement
	}
	return statement, err
}

func (t *transaction) ExecContext(ctx context.Context, text string, args ...any) (sql.Result, error) {
	statement, err := t.prepare(ctx, text)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args...)
}

func (t *transaction) QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	statement, err := t.prepare(ctx, text)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args...)
}

func (t *transaction) FreeSpace() (int64, error) { return t.files.FreeSpace(t.conn) }

// SecureDelete does not keep its statement prepared, because a pragma takes effect when it is prepared.
func (t *transaction) SecureDelete(ctx context.Context, on bool) error {
	statement := `PRAGMA secure_delete = OFF`
	if on {
		statement = `PRAGMA secure_delete = ON`
	}
	_, err := t.conn.ExecContext(ctx, statement)
	return err
}

// Commit needs no barrier, because every earlier commit has been synced.
func (t *transaction) Commit(ctx context.Context, last []*db.Rows, _ bool) error {
	if err := t.Insert(ctx, last); err != nil {
		return err
	}
	_, err := t.ExecContext(ctx, `COMMIT`)
	return err
}

func (t *transaction) Rollback(ctx context.Context, _ bool) {
	_, _ = t.ExecContext(ctx, `ROLLBACK`) // It fails harmlessly if SQLite has already rolled back.
	t.disconnect()
}

// An appConn is the writer's connection while an app has it.
type appConn struct {
	*engine
	resume func()
}

func (e *engine) Borrow(ctx context.Context, pause db.Pause) (db.AppConn, error) {
	resume, err := pause(ctx)
	if err != nil {
		return nil, err
	}
	e.appHasHadConn = true
	if err = e.connect(context.WithoutCancel(ctx)); err == nil {
		err = e.keepPlans()
	}
	if err != nil {
		resume()
		return nil, err
	}
	return appConn{e, resume}, nil
}

func (a appConn) Begin(ctx context.Context) (*sql.Tx, error) {
	a.appHasConn.Store(true)
	// This driver begins a serializable transaction by taking the write lock.
	return a.conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelSerializable})
}

// LimitTime has nothing to do, because no other process can be waiting for this one.
func (appConn) LimitTime(*db.Conn, time.Duration) time.Time { return time.Now() }

func (a appConn) Commit(_ context.Context, tx *sql.Tx) error {
	a.appHasConn.Store(false)
	if err := tx.Commit(); err != nil {
		return err
	}
	return a.files.Check()
}

func (a appConn) Release() {
	a.appHasConn.Store(false)
	a.resume()
}
