package queue

import (
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// This file gets deliveries moving again that would otherwise wait too long, or for ever.

// ExpireLeases makes the gateway's own leases expire at once. It is for a database that no other process is using, where
// they were left by a crash. A consumer that pulls may still be working, so its leases go on.
func ExpireLeases(t *db.Tx) {
	t.Exec(`UPDATE {queue}` + t.IndexedBy("queue_leased") + ` SET due_at = leased_at
		WHERE leased_at IS NOT NULL AND due_at > leased_at AND lease_key = ''`)
}

// resumeRows is small, because each row takes a round trip while all nodes wait.
const resumeRows = 25

// ResumeStalled finds the payments that have queued deliveries but none that is due, and makes the first one due. It
// returns how many it found. Our own commits never leave a payment so, but a row deleted by hand or a partial restore
// can.
func (s *Store) ResumeStalled(ctx context.Context) (resumed int64, err error) {
	stalled, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) []model.QueueRow {
		var row model.QueueRow
		return db.All(q.Query(`
			SELECT destination, min(event) FROM {queue} WHERE object IS NOT NULL
			GROUP BY destination, object HAVING count(due_at) = 0
			UNION ALL SELECT destination, event FROM {queue} WHERE object IS NULL AND due_at IS NULL LIMIT $1`, db.ScanRows),
			&row, &row.Destination, &row.Event)
	})
	for part := range slices.Chunk(stalled, resumeRows) {
		var n int64
		n, err = db.Write(ctx, s.parts.DB, db.ExclusiveLock, func(t *db.Tx) (changed int64) {
			for _, row := range part {
				changed += t.Exec(`
					UPDATE {queue} AS q SET due_at = $1 WHERE destination = $2 AND event = $3 AND due_at IS NULL
					AND NOT EXISTS (SELECT 1 FROM {queue} o`+t.IndexedBy("queue_object")+`
						WHERE o.destination = q.destination AND o.object = q.object AND o.due_at IS NOT NULL)`,
					t.Now, row.Destination, row.Event)
				s.parts.Signals.AfterCommit(t, row.Destination)
			}
			return changed
		})
		if err != nil {
			break
		}
		resumed += n
	}
	return resumed, db.Wrap("resume stalled deliveries", err)
}

// waitBegan is when a queue row began to wait for its due_at. A row that waits for nothing began at its due_at. It is 0
// for a row that an older version wrote.
const waitBegan = `CASE WHEN leased_at IS NOT NULL THEN leased_at
	WHEN waiting_since > 0 OR failures > 0 THEN waiting_since ELSE due_at END`

// beganLater holds if a row began to wait after $1. A lease keeps its start, which is part of its fencing token. So a
// lease must lie wholly in the future, or it could be moved twice.
const beganLater = `due_at > $1 AND ` + waitBegan + ` > $1 + coalesce(due_at - leased_at, 0)
	AND due_at >= coalesce(leased_at, 0)`

// CorrectClock is for a clock that has been set back. Each wait that began after that time begins now instead. It
// returns how many deliveries it moved. Several nodes may call it at once.
func (s *Store) CorrectClock(ctx context.Context, after time.Time) (moved int64, err error) {
	destinations, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) []int64 {
		return q.Query(`SELECT id FROM {destinations} WHERE removed = 0`).Ints()
	})
	indexes := map[string]string{"queue_due": `leased_at IS NULL`, "queue_leased": `leased_at IS NOT NULL`}
	for _, destination := range destinations {
		for index, condition := range indexes {
			n, err := s.correctIndex(ctx, model.DestinationID(destination), index, condition, after)
			moved += n
			if err != nil {
				return moved, err
			}
		}
	}
	return moved, err
}

// correctIndex corrects the rows in one partial index of the queue. It goes by due_at, which keeps the rows in order.
func (s *Store) correctIndex(
	ctx context.Context, destination model.DestinationID, index, condition string, after time.Time,
) (moved int64, err error) {
	for from := after.UnixMilli(); ; {
		events, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) []int64 {
			var event int64
			return db.All(q.Query(`
				SELECT event, due_at FROM {queue}`+q.IndexedBy(index)+`
				WHERE `+condition+` AND `+beganLater+` AND destination = $2 AND due_at >= $3 ORDER BY due_at LIMIT $4`,
				after.UnixMilli(), destination, from, db.ScanRows), &event, &event, &from)
		})
		before := moved
		for part := range slices.Chunk(events, db.SweepRows) {
			n, err := db.Write(ctx, s.parts.DB, db.ExclusiveLock, func(t *db.Tx) int64 {
				s.parts.Signals.AfterCommit(t, destination)
				return t.Exec(`
					UPDATE {queue} SET due_at = $1 + due_at - `+waitBegan+`,
						waiting_since = CASE waiting_since WHEN 0 THEN 0 ELSE $1 END
					WHERE `+beganLater+` AND destination = $2 AND event`+t.In("$3"), t.Now, destination, part)
			})
			if err != nil {
				return moved, err
			}
			moved += n
		}
		if len(events) < db.ScanRows || moved == before {
			return moved, err
		}
	}
}
