package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
)

// commitLag outlasts any transaction, so a payment with a lower id than one of
// this age cannot still appear.
const commitLag = 3 * sharedTimeout

// FindStuck marks the payments that have had no final status for too long since
// they were first seen. It reads each payment about once.
func (s *Store) FindStuck(ctx context.Context, rule model.StuckRule) error {
	now, err := s.Now(ctx)
	var source, from, highest int64
	if err == nil {
		_, err = one(ctx, s.reader, []any{&source, &from, &highest}, `
			SELECT s.id, coalesce((SELECT object FROM stuck_cursors WHERE source = s.id AND unranked = ?2), 0), coalesce((SELECT max(id) FROM objects), 0)
			FROM sources s WHERE s.id = `+sourceNamed, rule.Source, asInt(rule.Unranked))
	}
	for saved := from; err == nil && from < highest; {
		var next sweepStep
		if next, err = s.sweepStep(ctx, rule, source, from, now); err != nil || next.reached == from {
			break
		}
		for part := range slices.Chunk(next.stuck, chunkRows) {
			if err == nil {
				err = s.markStuck(ctx, source, part)
			}
		}
		if from = next.reached; err == nil && next.settled > saved {
			saved = next.settled
			_, err = write(ctx, s, together, func(t *tx) (int64, error) {
				return t.exec(`INSERT INTO stuck_cursors (source, unranked, object) VALUES (?1, ?2, ?3) ON CONFLICT (source, unranked) DO UPDATE SET object = ?3`,
					source, asInt(rule.Unranked), next.settled)
			})
		}
		if !next.full {
			break
		}
	}
	if err == nil {
		err = s.clearSettled(ctx, source)
	}
	if err != nil {
		return fmt.Errorf("look for stuck payments: %w", err)
	}
	return nil
}

// A sweepStep is what one read of payments found.
type sweepStep struct {
	stuck []int64
	// Payments up to reached are old enough, and those up to settled need not
	// be read again. Full is set if more may follow.
	reached, settled int64
	full             bool
}

func (s *Store) sweepStep(ctx context.Context, rule model.StuckRule, source, from int64, now time.Time) (sweepStep, error) {
	step, young := sweepStep{reached: from}, false
	read, err := collect(ctx, s.reader, func(rows *sql.Rows) (id int64, err error) {
		var createdAt time.Time
		var open bool
		if err := rows.Scan(&id, instant{&createdAt}, &open); err != nil {
			return 0, err
		}
		if young = young || now.Sub(createdAt) < rule.After; young {
			return id, nil
		}
		if step.reached = id; !s.Shared() || now.Sub(createdAt) >= commitLag {
			step.settled = id
		}
		if open {
			step.stuck = append(step.stuck, id)
		}
		return id, nil
	}, `
		SELECT o.id, o.created_at, o.source = ? AND o.final = 0 AND o.rank + ? > 0 AND NOT EXISTS (SELECT 1 FROM stuck WHERE object = o.id)
		FROM objects o WHERE o.id > ? ORDER BY o.id LIMIT ?`, source, asInt(rule.Unranked), from, sweepRows)
	step.full = len(read) == sweepRows && !young
	return step, err
}

func (s *Store) markStuck(ctx context.Context, source int64, objects set) error {
	_, err := write(ctx, s, together, func(t *tx) (int64, error) {
		return t.exec(`
			INSERT INTO stuck (object, source, attempts, due_at)
			SELECT id, source, 0, 0 FROM objects WHERE source = ? AND id`+inSet+` ORDER BY id ON CONFLICT DO NOTHING`, source, objects)
	})
	return err
}

// ForgetStuck unmarks the payments that a rule would not have marked. With no
// After, that is all of them.
func (s *Store) ForgetStuck(ctx context.Context, rule model.StuckRule) error {
	now, err := s.Now(ctx)
	if err != nil {
		return err
	}
	marked, err := collect(ctx, s.reader, scanInt, `SELECT o.id`+stillStuck+` AND (o.created_at > ? OR o.rank + ? = 0) ORDER BY 1`,
		rule.Source, asInt(rule.After > 0)*now.Add(-rule.After).UnixMilli(), asInt(rule.Unranked))
	for part := range slices.Chunk(marked, chunkRows) {
		if err != nil {
			break
		}
		_, err = write(ctx, s, alone, func(t *tx) (int64, error) {
			if _, err := t.exec(`UPDATE stuck_cursors SET object = ?2 WHERE source = `+sourceNamed+` AND object > ?2`, rule.Source, part[0]-1); err != nil {
				return 0, err
			}
			return t.exec(`DELETE FROM stuck WHERE object`+inSet, set(part))
		})
	}
	return err
}

// clearSettled unmarks the payments that have since had a final status.
func (s *Store) clearSettled(ctx context.Context, source int64) error {
	settled, err := collect(ctx, s.reader, scanInt, `
		SELECT object FROM stuck k WHERE source = ? AND NOT EXISTS (SELECT 1 FROM objects WHERE id = k.object AND final = 0) LIMIT ?`, source, sweepRows)
	if len(settled) > 0 {
		_, err = write(ctx, s, together, func(t *tx) (int64, error) {
			return t.exec(`DELETE FROM stuck WHERE object IN (SELECT object FROM stuck WHERE object`+inSet+` /*shared: FOR UPDATE SKIP LOCKED */)`, set(settled))
		})
	}
	return err
}

const stillStuck = ` FROM stuck k CROSS JOIN objects o WHERE k.source = ` + sourceNamed + ` AND o.id = k.object AND o.final = 0`

// StuckPayments returns how many a source has, and the oldest of them.
func (s *Store) StuckPayments(ctx context.Context, source string, limit int) (count int, oldest []model.Payment, err error) {
	if _, err = one(ctx, s.reader, []any{&count}, `SELECT count(*)`+stillStuck, source); err == nil && count > 0 {
		oldest, err = collect(ctx, s.reader, scanPayment, `SELECT `+paymentColumns+stillStuck+` ORDER BY k.object LIMIT ?`, source, limit)
	}
	return count, oldest, err
}
