package db

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// An Engine is one kind of database. Packages inbox/sqlite and inbox/postgres each have one.
type Engine interface {
	Dialect
	// Begin starts a transaction. With one writer, it is not called again before that transaction has ended.
	Begin(ctx context.Context, options BeginOptions) (Transaction, error)
	// Borrow returns a connection for an app's transaction.
	Borrow(ctx context.Context, pause Pause) (AppConn, error)
	// Now reads the store's clock, which times leases, holds and alerts.
	Now(c *Conn) time.Time
	// CheckFiles returns an error if commits go to files that the next start would not open.
	CheckFiles() error
	// Wipe removes the bytes of the rows that were deleted or changed before the call from the database's files. It holds
	// up commits only for moments. After an error, a later call may succeed. Otherwise left is empty, or tells the
	// operator what Wipe cannot remove. Calls must not overlap.
	Wipe(ctx context.Context, pause Pause) (left string, err error)
	// IsDamage reports whether an error means that stored bytes cannot be read.
	IsDamage(err error) bool
	Close() error
}

// A Dialect gives the clauses that SQLite and PostgreSQL spell differently. A param is a parameter such as "$1".
type Dialect interface {
	TablePrefix() string
	// Args returns a statement's arguments in the form and order that the driver needs.
	Args(statement string, args []any) []any
	// In follows a column, and tests it against an argument of type []int64 or []string.
	In(param string) string
	// IndexedBy follows a table, and makes the query use that index.
	IndexedBy(index string) string
	// Locking ends a query with a clause such as "FOR UPDATE". It is empty where there is only one writer.
	Locking(clause string) string
	// Matches returns an operator and its argument, for a pattern in which * stands for any text.
	Matches(pattern string) (operator, argument string)
}

// A Lock is how a transaction takes the lock that all nodes have in common.
//
// An operator's changes take it exclusively, so they run as if there were only one writer. All other transactions share
// it. To avoid deadlock, these take row locks in this order, and sorted within each kind: the ledger; objects; events or queue
// rows; new dedupe keys; new nonces; sources. Counters, alerts and rejections lock only their own rows, sorted.
// Released nodes use this order too, so it cannot change.
type Lock int

// The two ways to take the lock.
const (
	SharedLock Lock = iota
	ExclusiveLock
)

// BeginOptions describe a transaction.
type BeginOptions struct {
	Lock Lock
	// Grouped is set for a grouped commit. Other writes must not take the connections that these need.
	Grouped bool
	// Process is the key of this process's registration.
	Process int64
}

// A Runner runs statements whose tables have their full names.
type Runner interface {
	ExecContext(ctx context.Context, statement string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// A Transaction is an engine's side of a [Tx]. It must be ended by a successful Commit, or else by Rollback.
type Transaction interface {
	Runner
	// Start returns the store's time in Unix milliseconds, and the stored generation of the process's registration.
	Start() (now, generation int64)
	// Insert adds the rows to their tables.
	Insert(ctx context.Context, tables []*Rows) error
	// FreeSpace returns how many bytes of events the transaction may add.
	FreeSpace() (int64, error)
	// SecureDelete turns on or off the overwriting of deleted bytes, where the database can do that.
	SecureDelete(ctx context.Context, on bool) error
	// Commit inserts the last rows, and returns nil only if the commit is durable. With barrier, all that the transaction
	// has read is durable too.
	Commit(ctx context.Context, last []*Rows, barrier bool) error
	// Rollback is told whether the database failed, as the connection may then be of no more use.
	Rollback(ctx context.Context, failed bool)
}

// ErrConflict is what Insert and Commit return if another node has inserted a row of [Tx.InsertNew] first.
var ErrConflict = errors.New("another node stored a digest first")

// Pause stops the writer between two commits, until resume is called.
type Pause func(ctx context.Context) (resume func(), err error)

// An AppConn is a connection that is lent to an app for one transaction.
type AppConn interface {
	Begin(ctx context.Context) (*sql.Tx, error)
	// LimitTime makes the server end the transaction if this process freezes. It returns the store's time.
	LimitTime(c *Conn, limit time.Duration) time.Time
	// Commit makes the same promise as that of a [Transaction].
	Commit(ctx context.Context, tx *sql.Tx) error
	Release()
}
