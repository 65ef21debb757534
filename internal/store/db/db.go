// Package db runs the store's statements and transactions. It knows no table apart from the registrations and the
// probe. Writes that wait at the same time share one commit.
//
// A statement that is the same on SQLite and PostgreSQL is written once. It has parameters such as $1, and its tables
// are in braces: {events} is postern_events in SQLite and postern.events in PostgreSQL. A clause that differs comes from
// the [Dialect]. Where the work itself differs, a package has a sqlite.go and a postgres.go behind a small interface.
//
// The first error of a [Conn] or [Tx] sticks, as with a bufio.Writer. Later statements do nothing and find no rows, the
// transaction is rolled back, and [Read], [Write] or [DB.Do] returns that error. So no failure can be overlooked.
package db

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"
)

// A DB is an open database. It is safe for concurrent use.
type DB struct {
	Config
	engine Engine
	// tables puts the engine's prefix before each table's name.
	tables  *strings.Replacer
	writer  *writer
	onBegin func(*Tx)
	keys    Keys

	// process is this process's key in the table of registrations. See registration.go for the rest.
	process       int64
	generation    atomic.Int64
	registerAgain func(ctx context.Context, generation int64) error
}

// Config holds the properties of one kind of database.
type Config struct {
	// Reader runs queries outside transactions. It must not block writes.
	Reader *sql.DB
	// Writers is how many grouped commits may run at once. If it is 1, every write waits for that one writer. Otherwise
	// a write that belongs to no [Group] has a transaction of its own.
	Writers int
	// Timeout, unless it is 0, bounds a transaction together with its retries.
	Timeout time.Duration
	// HandlerTime bounds the transaction of an app's handler.
	HandlerTime time.Duration
	// AppRefusal, unless it is nil, says why an app's transactions are refused.
	AppRefusal error
}

// New returns the database behind an engine, whose tables must be up to date.
func New(engine Engine, config Config) *DB {
	d := &DB{Config: config, engine: engine, process: rand.Int64(), onBegin: func(*Tx) {}}
	d.tables = strings.NewReplacer("{", engine.TablePrefix(), "}", "")
	d.writer = &writer{db: d}
	return d
}

// Close waits for the writes under way and releases the database.
func (d *DB) Close() error {
	d.writer.close()
	return d.engine.Close()
}

// OnBegin makes check run at the start of every transaction. Call it at most once, before the first write.
func (d *DB) OnBegin(check func(*Tx)) { d.onBegin = check }

// IsDamage reports whether an error means that stored bytes cannot be read.
func (d *DB) IsDamage(err error) bool { return d.engine.IsDamage(err) }

// CheckFiles returns an error if the database's files have been deleted or replaced. It is cheap.
func (d *DB) CheckFiles() error { return d.engine.CheckFiles() }

// Wipe removes the bytes of deleted rows from the database's files, as [Engine] describes.
func (d *DB) Wipe(ctx context.Context) (left string, err error) {
	return d.engine.Wipe(ctx, d.writer.pause)
}

// Read runs queries outside a transaction, so each query may see later commits than the one before it.
func Read[T any](ctx context.Context, d *DB, read func(*Conn) T) (T, error) {
	conn := d.connOn(ctx, d.Reader)
	result := read(conn)
	if conn.err != nil {
		var none T
		return none, conn.err
	}
	return result, nil
}

// Do runs work in a transaction, and returns nil once its writes are on disk. Work may run more than once, in
// transactions that fail. If ctx ends first, work may still run, so use [Write] to get a result from it.
func (d *DB) Do(ctx context.Context, lock Lock, work func(*Tx)) error {
	return d.submit(ctx, &job{task: single(work), lock: lock})
}

// Write is [DB.Do] for work that has a result.
func Write[T any](ctx context.Context, d *DB, lock Lock, work func(*Tx) T) (T, error) {
	var result, none T
	if err := d.Do(ctx, lock, func(t *Tx) { result = work(t) }); err != nil {
		return none, err
	}
	return result, nil
}

// Wrap puts the name of an operation before its error. It returns nil for nil.
func Wrap(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", operation, err)
}

// CheckFormat refuses a database whose version is newer than our migrations.
func CheckFormat(stored, known int64) error {
	if stored > known {
		return fmt.Errorf("its format is version %d, and this Postern reads up to version %d; use a newer Postern",
			stored, known)
	}
	return nil
}
