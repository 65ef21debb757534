// Package stuck finds the payments that have had no final status for too long, and records what is learnt about them.
package stuck

import (
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/ledger"
	"github.com/postern/postern/internal/store/query"
	"github.com/postern/postern/internal/store/routes"
)

// A Store keeps the list of stuck payments.
type Store struct {
	db     *db.DB
	ledger *ledger.Store
}

// New returns the store in a database.
func New(d *db.DB, l *ledger.Store) *Store { return &Store{d, l} }

// fromStuck starts a query for the stuck payments o of the source named $1.
func fromStuck() string {
	return ` FROM {stuck} k CROSS JOIN {objects} o
		WHERE k.source = ` + routes.SourceID("$1") + ` AND o.id = k.object AND o.final = 0`
}

// StuckPayments returns how many stuck payments a source has, and the oldest of them.
func (s *Store) StuckPayments(ctx context.Context, source string, limit int) (count int, oldest []model.Payment, err error) {
	oldest, err = db.Read(ctx, s.db, func(q *db.Conn) []model.Payment {
		oldest := query.ReadPayments(q, fromStuck()+` ORDER BY k.object LIMIT $2`, source, limit)
		// A list that is not full is its own count. A second query could disagree with it, and cause a false alert.
		count = len(oldest)
		if count == limit {
			q.Query(`SELECT count(*)`+fromStuck(), source).One(&count)
		}
		return oldest
	})
	return count, oldest, err
}

// FindStuck lists the payments that a rule calls stuck, and takes off the list those that have ended since. It keeps a
// cursor, so that it reads each payment about once.
func (s *Store) FindStuck(ctx context.Context, rule model.StuckRule) error {
	var source int64
	cursor, err := db.Read(ctx, s.db, func(q *db.Conn) (cursor int64) {
		q.Query(`
			SELECT s.id, coalesce((SELECT object FROM {stuck_cursors} WHERE source = s.id AND unranked = $2), 0)
			FROM {sources} s WHERE s.id = `+routes.SourceID("$1"), rule.Source, db.Bit(rule.Unranked)).One(&source, &cursor)
		return cursor
	})
	if err == nil && rule.OnlyPayments {
		err = s.findPayments(ctx, rule, source)
	}
	last := step{reached: cursor, more: source != 0 && !rule.OnlyPayments}
	for err == nil && last.more {
		last, err = db.Read(ctx, s.db, func(q *db.Conn) step { return s.readStep(q, rule, source, last.reached) })
		if err == nil {
			err = s.save(ctx, rule, source, last)
		}
	}
	if err == nil {
		err = s.clearEnded(ctx, source)
	}
	return db.Wrap("look for stuck payments", err)
}

// A step is what one read of payments has found.
type step struct {
	stuck []int64
	// The payments up to reached are old enough. Those up to cursor, unless that is 0, need not be read again.
	reached, cursor int64
	more            bool
}

func (s *Store) readStep(q *db.Conn, rule model.StuckRule, source, after int64) (next step) {
	// This outlasts any transaction. So once a payment has this age, no payment with a lower id can still appear.
	commitLag := 3 * s.db.Timeout
	now, count := q.Clock(), 0
	var id int64
	var createdAt time.Time
	var open bool
	for range q.Query(`
		SELECT o.id, o.created_at,
			o.source = $1 AND o.final = 0 AND o.sequence > 0 AND o.rank + $2 > 0
				AND NOT EXISTS (SELECT 1 FROM {stuck} WHERE object = o.id)
		FROM {objects} o WHERE o.id > $3 ORDER BY o.id LIMIT $4`,
		source, db.Bit(rule.Unranked), after, db.SweepRows).Each(&id, db.Time(&createdAt), &open) {
		age := now.Sub(createdAt)
		if age < rule.After {
			break
		}
		next.reached = id
		if age >= commitLag {
			next.cursor = id
		}
		if open {
			next.stuck = append(next.stuck, id)
		}
		count++
	}
	next.more = count == db.SweepRows
	return next
}

func (s *Store) save(ctx context.Context, rule model.StuckRule, source int64, found step) error {
	for part := range slices.Chunk(found.stuck, db.ChunkRows) {
		if err := s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
			t.Exec(`
				INSERT INTO {stuck} (object, source, attempts, due_at)
				SELECT id, source, 0, 0 FROM {objects} WHERE source = $1 AND id`+t.In("$2")+` ORDER BY id
				ON CONFLICT DO NOTHING`, source, part)
		}); err != nil {
			return err
		}
	}
	if found.cursor == 0 {
		return nil
	}
	return s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		t.Upsert("stuck_cursors", `ON CONFLICT (source, unranked) DO UPDATE SET object = excluded.object`).
			Int("source", source).Int("unranked", db.Bit(rule.Unranked)).Int("object", found.cursor)
	})
}

// clearEnded takes off the list the payments that have had a final status.
func (s *Store) clearEnded(ctx context.Context, source int64) error {
	ended, err := db.Read(ctx, s.db, func(q *db.Conn) []int64 {
		return q.Query(`
			SELECT object FROM {stuck} k WHERE source = $1
			AND NOT EXISTS (SELECT 1 FROM {objects} WHERE id = k.object AND final = 0) LIMIT $2`, source, db.SweepRows).Ints()
	})
	if err != nil {
		return err
	}
	return s.unlist(ctx, ended)
}

// unlist leaves the rows that another node has locked to the next search.
func (s *Store) unlist(ctx context.Context, objects []int64) error {
	if len(objects) == 0 {
		return nil
	}
	return s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		t.Exec(`DELETE FROM {stuck} WHERE object IN
			(SELECT object FROM {stuck} WHERE object`+t.In("$1")+t.Locking("FOR UPDATE SKIP LOCKED")+`)`, objects)
	})
}

// ForgetStuck takes off the list the payments that a rule does not call stuck. If its After is 0, that is all of them.
func (s *Store) ForgetStuck(ctx context.Context, rule model.StuckRule) error {
	listed, err := db.Read(ctx, s.db, func(q *db.Conn) []int64 {
		createdAfter := int64(0)
		if rule.After > 0 {
			createdAfter = q.Clock().Add(-rule.After).UnixMilli()
		}
		return q.Query(`SELECT o.id`+fromStuck()+` AND (o.created_at > $2 OR o.rank + $3 = 0) ORDER BY 1`,
			rule.Source, createdAfter, db.Bit(rule.Unranked || rule.OnlyPayments)).Ints()
	})
	for part := range slices.Chunk(listed, db.ChunkRows) {
		if err := s.db.Do(ctx, db.ExclusiveLock, func(t *db.Tx) {
			t.Exec(`UPDATE {stuck_cursors} SET object = $2 WHERE source = `+routes.SourceID("$1")+` AND object > $2`,
				rule.Source, part[0]-1)
			t.Exec(`DELETE FROM {stuck} WHERE object`+t.In("$1"), part)
		}); err != nil {
			return err
		}
	}
	return err
}
