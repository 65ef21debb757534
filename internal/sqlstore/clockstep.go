package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
)

// A ClockWatch remembers one reading of the store's clock. The zero value has none.
type ClockWatch struct {
	// reading is the store's time, and takenAt is by this process's monotonic clock.
	reading int64
	takenAt time.Time
}

// clockSlack is the least step of the clock that is acted on.
const clockSlack = 2 * time.Second

// FollowClock corrects the deadlines that were set before the store's clock was
// set back, and returns how many deliveries that concerned. It looks for them at
// its first call, and whenever the clock has fallen behind since the last one.
func (s *Store) FollowClock(ctx context.Context, w *ClockWatch) (moved int64, err error) {
	now, err := s.Now(ctx)
	if err != nil {
		return 0, err
	}
	next := ClockWatch{now.UnixMilli(), time.Now()}
	if w.takenAt.IsZero() || next.reading < w.reading+(next.takenAt.Sub(w.takenAt)-clockSlack).Milliseconds() {
		if moved, err = s.correctDeadlines(ctx, next.reading); err != nil {
			return moved, fmt.Errorf("correct deadlines: %w", err)
		}
	}
	*w = next
	return moved, nil
}

// waitBegan is when a queue row's wait for its due_at began. A row that waits for
// nothing began at its due_at. It is 0 where an older version wrote the row.
const waitBegan = `CASE WHEN leased_at IS NOT NULL THEN leased_at WHEN waiting_since > 0 OR failures > 0 THEN waiting_since ELSE due_at END`

// beganLater holds if that was after argument 1. A lease keeps its start, which is
// part of its fence. So it must lie wholly in the future, or it could be moved twice.
const beganLater = `due_at > ?1 AND ` + waitBegan + ` > ?1 + coalesce(due_at - leased_at, 0) AND due_at >= coalesce(leased_at, 0)`

// correctDeadlines has each wait that began in the future begin now. Several nodes
// may do so at once.
func (s *Store) correctDeadlines(ctx context.Context, now int64) (moved int64, err error) {
	destinations, err := collect(ctx, s.reader, scanInt, `SELECT id FROM destinations WHERE removed = 0`)
	if err != nil {
		return 0, err
	}
	for _, destination := range destinations {
		for _, rows := range []string{
			`queue_due WHERE leased_at IS NULL`, `queue_leased WHERE leased_at IS NOT NULL`,
		} {
			n, err := s.correctQueue(ctx, model.DestinationID(destination), rows, now)
			if moved += n; err != nil {
				return moved, err
			}
		}
	}
	return moved, s.do(ctx, alone, &job{run: (*tx).correctTimers})
}

// correctQueue takes an index of the queue with its condition.
func (s *Store) correctQueue(ctx context.Context, destination model.DestinationID, rows string, now int64) (moved int64, err error) {
	// Rows are read in order of due_at, which keeps their order.
	for from := now; ; {
		events, err := collect(ctx, s.reader, func(rows *sql.Rows) (event int64, err error) {
			err = rows.Scan(&event, &from)
			return event, err
		}, `SELECT event, due_at FROM queue INDEXED BY `+rows+` AND `+beganLater+` AND destination = ?2 AND due_at >= ?3
			ORDER BY due_at LIMIT ?4`, now+clockSlack.Milliseconds(), int64(destination), from, scanRows)
		if err != nil {
			return moved, err
		}
		before := moved
		for part := range slices.Chunk(events, sweepRows) {
			n, err := write(ctx, s, alone, func(t *tx) (int64, error) {
				t.queued[destination] = true
				return t.exec(`
					UPDATE queue SET due_at = ?1 + due_at - `+waitBegan+`, waiting_since = CASE waiting_since WHEN 0 THEN 0 ELSE ?1 END
					WHERE `+beganLater+` AND destination = ?2 AND event`+inSet, t.now, int64(destination), set(part))
			})
			if moved += n; err != nil {
				return moved, err
			}
		}
		if len(events) < scanRows || moved == before {
			return moved, nil
		}
	}
}

// No alert's notice waits longer than longestNoticeWait.
const longestNoticeWait = 5 * time.Minute

// correctTimers does the same for the small tables.
func (t *tx) correctTimers() error {
	queries := []string{
		`UPDATE holds SET until = CASE until WHEN 0 THEN 0 ELSE until - (since - ?1) END, rearm_at = rearm_at - (since - ?1), since = ?1
			WHERE since > ?1`,
		fmt.Sprintf(`UPDATE notices SET due_at = ?1 WHERE told < 2 AND due_at > ?1 + %d`, longestNoticeWait.Milliseconds()),
	}
	if t.shared {
		queries = append(queries,
			`UPDATE duties SET held_until = held_until - (begun_at - ?1), begun_at = ?1 WHERE begun_at > ?1`,
			`UPDATE nodes SET seen_at = ?1 WHERE seen_at > ?1`)
	}
	for _, query := range queries {
		if _, err := t.exec(query, t.now); err != nil {
			return err
		}
	}
	return nil
}
