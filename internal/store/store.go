// Package store puts together the parts of the store, for SQLite or for PostgreSQL. Each part is a package below this
// one. Package db runs their transactions. The conformance suite in suite_test.go runs on both databases.
//
// Only the code that assembles a gateway imports this package. All other code declares the few methods that it needs.
package store

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"sync/atomic"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/alertstore"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/cluster"
	"github.com/postern/postern/internal/store/counters"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/encryption"
	"github.com/postern/postern/internal/store/events"
	"github.com/postern/postern/internal/store/filters"
	"github.com/postern/postern/internal/store/holds"
	"github.com/postern/postern/internal/store/keystore"
	"github.com/postern/postern/internal/store/ledger"
	"github.com/postern/postern/internal/store/nonces"
	"github.com/postern/postern/internal/store/query"
	"github.com/postern/postern/internal/store/queue"
	"github.com/postern/postern/internal/store/redelivery"
	"github.com/postern/postern/internal/store/rejectstore"
	"github.com/postern/postern/internal/store/restores"
	"github.com/postern/postern/internal/store/retention"
	"github.com/postern/postern/internal/store/routes"
	"github.com/postern/postern/internal/store/stuck"
	"github.com/postern/postern/internal/store/transfer"
	"github.com/postern/postern/internal/store/wake"
)

// A Store is an open store. It is safe for concurrent use.
type Store struct {
	Routes     *routes.Store
	Events     *events.Store
	Queue      *queue.Store
	Holds      *holds.Store
	Redelivery *redelivery.Store
	Query      *query.Store
	Retention  *retention.Store
	Restores   *restores.Store
	Stuck      *stuck.Store
	Ledger     *ledger.Store
	Keys       *keystore.Store
	Encryption *encryption.Store
	Rejections *rejectstore.Store
	Alerts     *alertstore.Store
	Counters   *counters.Store
	Audit      *audit.Store
	Nonces     *nonces.Store
	Cluster    cluster.Cluster
	// ChangeLogin is nil for SQLite. It takes a URL of the same database, and returns why the server does not accept
	// that URL's login now. New connections go on trying the login, and use the old one until it is accepted.
	ChangeLogin func(ctx context.Context, url string) error

	db    *db.DB
	index dedupe.Index
	// files is nil for PostgreSQL.
	files Files
}

// Files are the files of a SQLite database.
type Files interface {
	// Copy makes a consistent copy of the database in a temporary file, which is gone once it is closed.
	Copy(ctx context.Context) (*os.File, error)
	// KeepReserve sets disk space aside while there is some, and frees it when it is needed.
	KeepReserve()
}

// SQLite is a SQLite database that no other process is using.
type SQLite struct {
	DB    *db.DB
	Files Files
	// Loss is empty, unless the database was found to lack commits when it was opened. It then tells the operator why.
	Loss string
	// Salts and KeepSalts are as in [routes.Options].
	Salts     map[string][]byte
	KeepSalts func(map[string][]byte)
	Restores  *restores.SQLite
}

// NewSQLite returns the store in a SQLite database.
func NewSQLite(ctx context.Context, s SQLite) (*Store, error) {
	index := dedupe.NewSQLite(s.DB)
	store := assemble(s.DB, new(wake.Signals), backends{
		index: index, events: events.SQLite(index), nonces: nonces.SQLite(), cluster: cluster.Single(), files: s.Files,
		routes:   routes.Options{BeforeUse: transfer.ForgetCopy, Salts: s.Salts, KeepSalts: s.KeepSalts},
		restores: s.Restores,
	})
	// This must not return before the commit has ended, because the caller closes the files after an error.
	if err := s.DB.Do(context.WithoutCancel(ctx), db.ExclusiveLock, func(t *db.Tx) {
		// A crash can leave a commit that is readable but not yet synced, and a replay of its event is answered without a
		// write. This write syncs it first.
		t.Probe(16)
		if s.Loss != "" {
			audit.NoteLoss(t, s.Loss)
		}
		s.Restores.Start(t, s.Loss != "")
		// The leases and registrations are those of the file's earlier users.
		queue.ExpireLeases(t)
		ledger.ExpireQuestions(t)
		t.Exec(`DELETE FROM postern_registrations`)
		t.Exec(`UPDATE postern_sources SET read_by_binary = 0`)
	}); err != nil {
		return nil, db.Wrap("take back leases", err)
	}
	_ = store.Restores.Check(ctx) // Recheck tries again.
	return store, nil
}

// NewPostgres returns the store in a PostgreSQL database, which other nodes may use too.
func NewPostgres(d *db.DB, server cluster.Server) *Store {
	signals := new(wake.Signals)
	monitor := cluster.NewMonitor(d, server, signals)
	return assemble(d, signals, backends{
		index: dedupe.NewPostgres(d, monitor.Epoch), events: events.Postgres(), nonces: nonces.Postgres(),
		cluster: cluster.Postgres(monitor), routes: routes.Options{BeforeUse: transfer.RefuseUnfinished}, partialScans: true,
		restores: restores.Postgres(),
	})
}

// backends holds all that differs between the databases, apart from their engines.
type backends struct {
	index        dedupe.Index
	events       func() events.Backend
	nonces       nonces.Backend
	cluster      cluster.Cluster
	routes       routes.Options
	files        Files
	restores     restores.Backend
	partialScans bool
}

func assemble(d *db.DB, signals *wake.Signals, b backends) *Store {
	dataKeys := encryption.New(d)
	b.routes.Encryption = dataKeys.Register
	s := &Store{
		Routes: routes.New(d, b.routes), Holds: holds.New(d, signals), Query: query.New(d, b.index),
		Retention: retention.New(d, b.index), Keys: keystore.New(d), Rejections: rejectstore.New(d),
		Alerts: alertstore.New(d), Counters: counters.New(d), Audit: audit.New(d), Cluster: b.cluster,
		Encryption: dataKeys, Restores: restores.New(d, b.restores), db: d, index: b.index, files: b.files,
	}
	damaged, checker := new(atomic.Bool), new(filters.Checker)
	s.Queue = queue.New(queue.Parts{
		DB: d, Index: b.index, Signals: signals, Damaged: damaged, CreditOf: ledger.CreditOf, PartialScans: b.partialScans,
	})
	s.Redelivery = redelivery.New(d, s.Query, s.Queue, signals, checker)
	// Events come before nonces, because that is the order of their locks.
	s.Events = events.New(events.Parts{
		DB: d, Index: b.index, Routes: s.Routes, Queue: s.Queue, Filters: checker, Damaged: damaged, Backend: b.events,
	})
	s.Nonces = nonces.New(d, b.nonces)
	s.Ledger = ledger.New(ledger.Parts{DB: d, Queue: s.Queue, Filters: checker, NewRowIDs: s.Events.NewRowIDs})
	s.Stuck = stuck.New(d, s.Ledger)
	return s
}

// Of returns the store behind what sqlite.Open or postgres.Open has returned.
func Of(opened inbox.Store) (*Store, error) {
	if s, ok := opened.(*Store); ok {
		return s, nil
	}
	return nil, errors.New("the store must come from sqlite.Open or postgres.Open")
}

// Close waits for the writes under way and releases the database.
func (s *Store) Close() error { return s.db.Close() }

// Transact runs an app's own work in a transaction, and commits it if the result is nil.
func (s *Store) Transact(ctx context.Context, work func(context.Context, *sql.Tx) error) error {
	return s.db.Transact(ctx, work)
}

// CanTransact returns nil unless an app's transactions would be refused.
func (s *Store) CanTransact() error { return s.db.AppRefusal }

// Backup returns a consistent copy of a live SQLite store, in a temporary file that is gone once it is closed. The copy
// holds the audit record of the backup itself.
func (s *Store) Backup(ctx context.Context) (*os.File, error) {
	if s.files == nil {
		return nil, model.Refusal("this store is PostgreSQL; back it up with: pg_dump --schema postern")
	}
	// The copy has the free pages too. A backup is worth more than a wipe that has to wait.
	_, _ = s.Retention.Wipe(ctx)
	entry := audit.NewEntry(ctx, "backup", "")
	if err := s.db.Do(ctx, db.SharedLock, func(t *db.Tx) { entry.Write(t, "") }); err != nil {
		return nil, db.Wrap("back up", err)
	}
	file, err := s.files.Copy(ctx)
	return file, db.Wrap("back up", err)
}

// Copy copies a whole SQLite store into an empty PostgreSQL store, and calls report after each commit. If it is run
// again, it continues where it stopped, unless a gateway has used the source since. No node can use an unfinished copy.
func Copy(ctx context.Context, from, to *Store, report func(model.CopyProgress)) (progress model.CopyProgress, err error) {
	if err = from.index.Flush(ctx); err == nil {
		progress, err = transfer.Copy(ctx, from.db, to.db, report)
	}
	return progress, db.Wrap("copy", err)
}
