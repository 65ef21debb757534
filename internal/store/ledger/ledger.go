// Package ledger stores payments, their reports and their orders, and queues the messages about them.
//
// An event is read after it has been acknowledged. The commit that stores its reports also marks it as read, and queues
// the messages, so no crash can skip or repeat any of that. Start at [Store.Read].
//
// One transaction at a time changes the ledger, on any node. It first works in memory, and [tx.finish] then writes.
package ledger

import (
	"context"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/filters"
	"github.com/postern/postern/internal/store/queue"
	"github.com/postern/postern/internal/store/routes"
)

// Parts are what a ledger needs.
type Parts struct {
	DB      *db.DB
	Queue   *queue.Store
	Filters *filters.Checker
	// NewRowIDs returns count row numbers for events, and as many for objects, that have never been used.
	NewRowIDs func(t *db.Tx, count int) (events, objects []int64)
}

// A Store is the ledger. It is safe for concurrent use.
type Store struct{ parts Parts }

// New returns the ledger in a database.
func New(parts Parts) *Store { return &Store{parts} }

// Load is how many writes have lately shared one commit, such as those of providers' requests.
func (s *Store) Load() float64 { return s.parts.DB.Load() }

// IsDraining is [queue.Store.IsDraining].
func (s *Store) IsDraining() bool { return s.parts.Queue.IsDraining() }

// A tx is one change of the ledger.
type tx struct {
	*db.Tx
	parts    Parts
	settings model.LedgerSources

	sources map[int64]*source
	// accounts holds the payments that have been loaded or made, in that order. Each is in byKey too.
	accounts []*account
	byKey    map[accountKey]*account
	orders   orderBook

	messages []*message
	// addressed says who gets some of those messages, which are not in the queue yet.
	addressed map[addressee]bool
	terms     []term
	hints     []namedHint
	// folded counts the reports that have been added up.
	folded int
	// changes are for the log and the metrics.
	changes []model.PaymentChange
}

// A source is a stored source. Its settings are nil if this node does not have it.
type source struct {
	*routes.SourceRow
	settings *model.LedgerSource
	// defers is set in a library if a binary receives the source's events. The binary's settings then count, and not
	// these.
	defers bool
	// gaps caches the result of hasGaps. It is nil until the first call.
	gaps *bool
}

func (s *Store) begin(dbTx *db.Tx, settings model.LedgerSources) *tx {
	t := s.newTx(dbTx, settings)
	t.lock()
	return t
}

// lock takes the ledger's lock, which comes before all other row locks.
func (t *tx) lock() {
	if clause := t.Locking("FOR UPDATE"); clause != "" {
		for !t.Query(`SELECT id FROM {ledger_lock}`+clause).Exists() && !t.Failed() {
			t.Exec(`INSERT INTO {ledger_lock} (id) VALUES (1) ON CONFLICT DO NOTHING`)
		}
	}
}

func (s *Store) newTx(t *db.Tx, settings model.LedgerSources) *tx {
	return &tx{
		Tx: t, parts: s.parts, settings: settings,
		sources: map[int64]*source{}, byKey: map[accountKey]*account{}, orders: newOrderBook(),
		addressed: map[addressee]bool{},
	}
}

// write runs one change of the ledger in a transaction.
func (s *Store) write(ctx context.Context, settings model.LedgerSources, work func(*tx)) ([]model.PaymentChange, error) {
	return db.Write(ctx, s.parts.DB, db.SharedLock, func(dbTx *db.Tx) []model.PaymentChange {
		t := s.begin(dbTx, settings)
		work(t)
		return t.changes
	})
}

// sourceNamed fails the transaction if there is no such source.
func (t *tx) sourceNamed(name string) *source {
	row := routes.Find(t.Tx, name)
	if t.sources[row.ID] == nil {
		s := &source{SourceRow: row, settings: t.settings[name]}
		s.defers = s.settings != nil && s.settings.InLibrary &&
			t.Query(`SELECT read_by_binary FROM {sources} WHERE id = $1`, row.ID).Int() == 1
		t.sources[row.ID] = s
	}
	return t.sources[row.ID]
}

func (t *tx) sourceByID(id int64) *source {
	if s := t.sources[id]; s != nil {
		return s
	}
	var name string
	t.Query(`SELECT name FROM {sources} WHERE id = $1`, id).One(&name)
	return t.sourceNamed(name)
}
