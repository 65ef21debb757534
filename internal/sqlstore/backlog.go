package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
)

// Backlogs lists every destination that is queued for, configured or not.
func (s *Store) Backlogs(ctx context.Context) ([]model.Backlog, error) {
	backlogs, err := collect(ctx, s.reader, func(rows *sql.Rows) (b model.Backlog, err error) {
		var oldest sql.NullInt64
		if err = rows.Scan(&b.Source, &b.Destination, &b.Pending, &b.Dead, &b.HasNode, &oldest); oldest.Valid {
			b.Oldest = fromMillis(oldest.Int64)
		}
		return b, err
	}, `
		SELECT s.name, d.name, coalesce(q.pending, 0),
			(SELECT count(*) FROM outcomes WHERE destination = d.id AND state = 'dead'), `+isVouched+`,
			(SELECT received_at FROM events WHERE seq = q.oldest)
		FROM destinations d JOIN sources s ON s.id = d.source
			LEFT JOIN (SELECT destination, count(*) AS pending, min(event) AS oldest FROM queue GROUP BY destination) q ON q.destination = d.id
		WHERE d.removed = 0 ORDER BY 1, 2`)
	if err == nil {
		s.counted.Store(&backlogCount{backlogs, time.Now()})
	}
	return backlogs, err
}

type backlogCount struct {
	backlogs []model.Backlog
	at       time.Time
}

// RecentBacklogs is Backlogs, but where they take long to count it may return a
// count from the last minute. The caller must not change the result.
func (s *Store) RecentBacklogs(ctx context.Context) ([]model.Backlog, error) {
	const large = 50_000
	if last := s.counted.Load(); last != nil && time.Since(last.at) < time.Minute &&
		slices.ContainsFunc(last.backlogs, func(b model.Backlog) bool { return b.Pending+b.Dead >= large }) {
		return last.backlogs, nil
	}
	return s.Backlogs(ctx)
}
