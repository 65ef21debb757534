// Package sqlstore is the inbox on a SQL database: it stores each event once,
// queues its deliveries in the same commit, and leases them to workers.
//
// Arrivals that are waiting share one commit. A database is exclusive, which is
// SQLite with one process and one writer, or shared, which is PostgreSQL with any
// number of nodes. Package storetest holds the suite that both must pass.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
)

// CheckFormat refuses a database whose version is beyond our migrations.
func CheckFormat(stored, known int64) error {
	if stored > known {
		return fmt.Errorf("its format is version %d, and this Postern reads up to version %d; use a newer Postern", stored, known)
	}
	return nil
}

// A Database is a migrated database. Its commits must be durable.
type Database struct {
	// Writer commits as many batches at once as it may open connections, which
	// must be one unless the database is shared. Reader must not block it.
	Writer, Reader *sql.DB
	// Workers and Handlers are for a shared database, where neither leases nor
	// an app's transactions may take the connections that receiving needs.
	Workers, Handlers *sql.DB

	// Isolation is that of an app's transactions.
	Isolation sql.IsolationLevel
	// NoAppWork, unless it is nil, says why those are refused.
	NoAppWork error
	// HoldCommits turns commits into rollbacks while an app has the writer's
	// connection, where a database would go on outside a transaction that it
	// has ended. It may be nil.
	HoldCommits func(bool)
	// Copy makes a consistent copy of an exclusive database in a temporary file,
	// which is gone once it is closed.
	Copy func(ctx context.Context) (*os.File, error)
	// EmptyLog empties an exclusive database's log of writes, unless a long read needs it.
	EmptyLog func(context.Context, *sql.Conn) error
	// Disk is nil for a shared database.
	Disk Disk
	// Loss is empty, unless an exclusive database was found to lack commits when it
	// was opened. Then it says why, for the operator.
	Loss string
	// Salts are the sources' salts, by name, that KeepSalts was last given. They are
	// kept apart from an exclusive database, so that events' ids outlive its loss.
	Salts     map[string][]byte
	KeepSalts func(map[string][]byte)
	// IsDamage reports whether an error means that stored bytes cannot be read.
	IsDamage func(error) bool
	// Release is called last when the store closes, and may be nil.
	Release func() error
}

// A Disk holds an exclusive database. Its methods are safe for concurrent use.
type Disk interface {
	// Check returns an error if the files that commits go to are no longer those
	// that the next start would open. It is cheap.
	Check() error
	// Room returns how many bytes of events a transaction may add. Conn must be in it.
	Room(conn *sql.Conn) (int64, error)
	// KeepReserve sets space aside while there is some, and frees it when it is needed.
	KeepReserve()
}

// Close closes whichever parts are open.
func (db Database) Close() error {
	var errs []error
	for _, pool := range []*sql.DB{db.Handlers, db.Workers, db.Reader, db.Writer} {
		if pool != nil {
			errs = append(errs, pool.Close())
		}
	}
	if db.Release != nil {
		errs = append(errs, db.Release())
	}
	return errors.Join(errs...)
}

// A Store is an inbox. It is safe for concurrent use.
type Store struct {
	db       Database
	dialect  *dialect
	reader   handle
	writer   *writer
	recent   recentMarks
	cluster  *cluster
	registry *registry
	sample   sample
	// damaged is set while a repeat may repair an event, and so must reach the store.
	damaged atomic.Bool
	// searching is held during each read of a long search.
	searching chan struct{}
	// counted is the last count of a large backlog.
	counted atomic.Pointer[backlogCount]

	mu      sync.Mutex
	wakeups map[model.DestinationID]chan struct{}
	scans   map[model.DestinationID]scan
	salts   map[string][]byte
}

func newStore(db Database, server Server) *Store {
	if db.HoldCommits == nil {
		db.HoldCommits = func(bool) {}
	}
	d := &dialect{shared: server != nil}
	s := &Store{
		db: db, dialect: d, reader: handle{d, db.Reader}, cluster: newCluster(server), searching: make(chan struct{}, 1),
		wakeups: map[model.DestinationID]chan struct{}{}, scans: map[model.DestinationID]scan{}, salts: map[string][]byte{}, registry: newRegistry(),
	}
	s.writer = &writer{store: s, sessions: db.Writer.Stats().MaxOpenConnections}
	for range s.writer.sessions {
		s.writer.idle = append(s.writer.idle, &session{dialect: d, db: db.Writer, ctx: context.Background()})
	}
	return s
}

// OpenExclusive returns the store in a SQLite database that no other process is
// using. Any lease there was left by a crash, so it is taken back at once.
func OpenExclusive(ctx context.Context, db Database) (*Store, error) {
	s := newStore(db, nil)
	err := s.do(ctx, alone, &job{run: func(t *tx) error {
		// A crash can leave a commit that is readable but not yet synced, and
		// a repeat of that event is answered without writing. This write
		// syncs it first.
		if err := t.probe(16); err != nil {
			return err
		}
		if db.Loss != "" {
			if err := t.noteLoss(db.Loss); err != nil {
				return err
			}
		}
		_, err := t.exec(`UPDATE queue INDEXED BY queue_leased SET due_at = leased_at WHERE leased_at IS NOT NULL AND due_at > leased_at`)
		return err
	}})
	if err != nil {
		s.writer.close()
		return nil, fmt.Errorf("take back leases: %w", err)
	}
	return s, nil
}

// OpenShared returns the store in a PostgreSQL database that other nodes use too.
func OpenShared(db Database, server Server) *Store { return newStore(db, server) }

// Of returns the store behind what a database's package opened.
func Of(opened inbox.Store) (*Store, error) {
	if s, ok := opened.(*Store); ok {
		return s, nil
	}
	return nil, errors.New("the store must come from sqlite.Open or postgres.Open")
}

// Shared reports whether other nodes may be using the store.
func (s *Store) Shared() bool { return s.dialect.shared }

// Close waits for the writes under way and releases the database.
func (s *Store) Close() error {
	s.writer.close()
	return s.db.Close()
}

// do returns nil once a job's writes are on disk. If the store has lost this
// process's registration, that is made again first.
func (s *Store) do(ctx context.Context, mode access, j *job) error {
	for {
		generation := s.registry.generation.Load()
		err := s.submit(ctx, mode, j)
		if !errors.Is(err, errRegistrationLost) {
			return err
		}
		if err := s.renew(ctx, generation); err != nil {
			s.writer.fail(err)
			return err
		}
	}
}

// submit commits a job. In a shared database, a job that states no needs has a
// transaction to itself.
func (s *Store) submit(ctx context.Context, mode access, j *job) error {
	if !s.dialect.shared || j.needs != nil {
		return s.writer.do(ctx, j)
	}
	_, err := s.commit(ctx, &session{dialect: s.dialect, db: s.db.Workers}, mode, []*job{j})
	return err
}

// write is do for a job with a result.
func write[T any](ctx context.Context, s *Store, mode access, run func(*tx) (T, error)) (T, error) {
	return writeJob(ctx, s, mode, nil, run)
}

func writeJob[T any](ctx context.Context, s *Store, mode access, needs func(*tx) error, run func(*tx) (T, error)) (T, error) {
	var result, none T
	err := s.do(ctx, mode, &job{needs: needs, run: func(t *tx) (err error) {
		result, err = run(t)
		return err
	}})
	if err != nil {
		return none, err
	}
	return result, nil
}

// maxLabel bounds the text that is kept to show and filter by. Identity and
// order rest on digests, so cutting it merges nothing.
const maxLabel = 256

// clean makes a stranger's text fit any database, so that it cannot fail the
// commit that it shares.
func clean(text string, limit int) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), limit)], "\x00", "\uFFFD"), "\uFFFD")
}
