// Package events decides whether a verified request is new, and stores each event once, with its deliveries in the same
// commit. Start at [Store.Accept].
package events

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/filters"
	"github.com/postern/postern/internal/store/queue"
	"github.com/postern/postern/internal/store/routes"
)

// Parts are what the store of events needs.
type Parts struct {
	DB      *db.DB
	Index   dedupe.Index
	Routes  *routes.Store
	Queue   *queue.Store
	Filters *filters.Checker
	// Damaged is set while some event is damaged, so that a provider's resend may repair it.
	Damaged *atomic.Bool
	// Backend is the result of [SQLite] or [Postgres].
	Backend func() Backend
}

// A Backend does the steps that differ between the databases. Each transaction gets a new one.
type Backend interface {
	// prefetch reads in a few queries what accepting the arrivals will need, and takes the locks for it.
	prefetch(t *tx, arrivals []*arrival)
	// newRowIDs returns row numbers that have never been used.
	newRowIDs(t *tx) rowIDs
	// reserve prepares for that many calls of newRowIDs.
	reserve(t *tx, count int)
	// addFormerKeys is called for each new event.
	addFormerKeys(t *tx, a *arrival)
	// noteFirstEvents records that sources have had an event, so that a rename cannot replace them.
	noteFirstEvents(t *tx, sources []int64)
}

// rowIDs are the row numbers for a new event, and for its payment if that is new too.
type rowIDs struct{ event, object int64 }

// A Store stores events. It is safe for concurrent use.
type Store struct {
	parts    Parts
	requests *db.Group[*request]
	// wheres holds the last result of wheresOf, by the name of the source.
	wheres sync.Map
}

// New returns the store in a database.
func New(parts Parts) *Store {
	s := &Store{parts: parts}
	s.requests = db.NewGroup(parts.DB, s.acceptAll)
	return s
}

// CacheKey returns the name under which a cache may remember that an arrival's fingerprint is committed. The name
// changes when the store may have been restored or have failed over. There is none while that cannot be known, or while
// the arrival may be needed to repair a damaged event.
func (s *Store) CacheKey(a *model.Arrival) (key [sha256.Size]byte, ok bool) {
	epoch, valid := s.parts.Index.Epoch()
	salt := s.parts.Routes.Salt(a.Source)
	ok = valid && salt != nil && !s.parts.Damaged.Load() && s.parts.DB.CheckFiles() == nil
	// A copy with an altered identity has another receipt, which shows that signed text has moved between fields.
	identity := a.Identity[:]
	if a.UnsignedID {
		identity = nil
	}
	return sha256.Sum256(slices.Concat(salt, a.Fingerprint[:], identity, []byte(epoch))), ok
}

// NewRowIDs returns count row numbers for events, and as many for objects, that have never been used. The rows must be
// inserted before the job ends.
func (s *Store) NewRowIDs(dbTx *db.Tx, count int) (events, objects []int64) {
	t := s.begin(dbTx, nil)
	if count > 0 {
		t.backend.reserve(t, count)
	}
	for range count {
		ids := t.backend.newRowIDs(t)
		events, objects = append(events, ids.event), append(objects, ids.object)
	}
	return events, objects
}

// A tx is one job's part of a transaction. It gathers what many events would each have written, until finish.
type tx struct {
	*db.Tx
	backend Backend
	keys    *dedupe.Keys
	owner   *Store

	sources map[string]*routes.SourceRow
	// anyDamage is nil until it has been read.
	anyDamage *bool

	objects    map[int64]*object
	deliveries []queue.Addition
	// newlyUsed lists the sources that have had their first event.
	newlyUsed []int64
}

func (s *Store) begin(t *db.Tx, keys *dedupe.Keys) *tx {
	return &tx{
		Tx: t, backend: s.parts.Backend(), keys: keys, owner: s,
		sources: map[string]*routes.SourceRow{}, objects: map[int64]*object{},
	}
}

// writeExclusive runs work under the exclusive lock.
func writeExclusive[T any](ctx context.Context, s *Store, work func(*tx) T) (T, error) {
	return db.Write(ctx, s.parts.DB, db.ExclusiveLock, func(dbTx *db.Tx) T {
		t := s.begin(dbTx, s.parts.Index.Begin(dbTx))
		result := work(t)
		t.finish()
		return result
	})
}
