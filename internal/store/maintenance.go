package store

import (
	"context"
	"time"

	"github.com/postern/postern/internal/store/alertstore"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/holds"
	"github.com/postern/postern/internal/store/ledger"
)

// Ready returns nil unless commits are failing or stalled.
func (s *Store) Ready(ctx context.Context) error { return s.db.Ready(ctx) }

// recheckTime frees Recheck from a database that has gone silent.
const recheckTime = 10 * time.Second

// Recheck compares what this process remembers with the store, and registers the configuration again if the store has
// lost it. It also does the store's background work. Call it about once a second.
func (s *Store) Recheck(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, recheckTime)
	defer cancel()
	if err := s.db.CheckFiles(); err != nil {
		return err
	}
	if s.files != nil {
		s.files.KeepReserve()
	}
	if err := s.Events.RecheckDamage(ctx); err != nil {
		return err
	}
	if err := s.db.CheckRegistration(ctx); err != nil {
		return err
	}
	if outdated, _ := s.Encryption.IsOutdated(ctx); outdated {
		_ = s.Routes.Refresh(ctx) // The next call tries again.
	}
	_ = s.Restores.Check(ctx) // The next call tries again.
	_ = s.index.Maintain(ctx) // The next call tries again, and the caller's other checks must not wait for that.
	return nil
}

// WarmIndex is [dedupe.Index.Warm].
func (s *Store) WarmIndex(ctx context.Context) error { return s.index.Warm(ctx) }

// PruneHistory deletes old counts, alerts and sessions, and the nodes that are long gone.
func (s *Store) PruneHistory(ctx context.Context) error {
	err := s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		alertstore.Prune(t)
		audit.PruneSessions(t)
		s.Cluster.Prune(t)
	})
	for deleted := int64(db.SweepRows); err == nil && deleted >= db.SweepRows; {
		deleted, err = s.Counters.PruneSome(ctx)
	}
	return db.Wrap("prune counts and alerts", err)
}

// Now reads the store's clock, which times leases, holds and alerts.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	return db.Read(ctx, s.db, (*db.Conn).Clock)
}

// A ClockWatch remembers one reading of the store's clock. The zero value has none.
type ClockWatch struct {
	// reading is the store's time in Unix milliseconds. takenAt is by this process's monotonic clock.
	reading int64
	takenAt time.Time
}

// clockSlack is the smallest step of the clock that is corrected for.
const clockSlack = 2 * time.Second

// FollowClock corrects the deadlines that were set before the store's clock was set back, and returns how many
// deliveries it moved. It looks for them at its first call, and whenever the clock has fallen behind since the last one.
func (s *Store) FollowClock(ctx context.Context, w *ClockWatch) (moved int64, err error) {
	now, err := s.Now(ctx)
	if err != nil {
		return 0, err
	}
	next := ClockWatch{now.UnixMilli(), time.Now()}
	if w.takenAt.IsZero() || next.reading < w.reading+(next.takenAt.Sub(w.takenAt)-clockSlack).Milliseconds() {
		moved, err = s.Queue.CorrectClock(ctx, now.Add(clockSlack))
		if err == nil {
			err = s.db.Do(ctx, db.ExclusiveLock, func(t *db.Tx) {
				holds.CorrectClock(t)
				alertstore.CorrectClock(t)
				s.Cluster.CorrectClock(t)
				if !w.takenAt.IsZero() {
					ledger.CorrectClock(t)
				}
			})
		}
	}
	if err == nil {
		*w = next
	}
	return moved, db.Wrap("correct deadlines", err)
}
