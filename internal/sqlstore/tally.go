package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
)

// A grain is a length of bucket, or 0 for the finest, and how long those are kept.
type grain struct{ length, life time.Duration }

func grains() []grain {
	return []grain{{0, model.LongestWindow}, {time.Minute, 2 * time.Hour}, {time.Hour, 8 * 24 * time.Hour}}
}

// AddCounts adds to what all nodes have seen. The finest counts are kept in
// buckets of that size. Rows are written in one order, so that two nodes cannot deadlock.
func (s *Store) AddCounts(ctx context.Context, tally model.CounterUpdate, bucket time.Duration) error {
	counters := slices.SortedFunc(maps.Keys(tally.Counts), func(a, b model.Counter) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Series, b.Series))
	})
	keys := slices.SortedFunc(maps.Keys(tally.Keys), func(a, b model.KeyRef) int { return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.ID, b.ID)) })
	return s.do(ctx, together, &job{run: func(t *tx) error {
		for _, grain := range grains() {
			size := cmp.Or(grain.length, bucket).Milliseconds()
			for _, c := range counters {
				t.insert(addCount, grain.length.Milliseconds(), t.now-t.now%size+size, c.Subject, c.Series, tally.Counts[c])
			}
		}
		for _, subject := range slices.Sorted(maps.Keys(tally.Streaks)) {
			streak, onConflict := tally.Streaks[subject], `worked_at = excluded.worked_at, failures = excluded.failures`
			if streak.WorkedAt.IsZero() {
				onConflict = `failures = s.failures + excluded.failures`
			}
			if _, err := t.exec(`INSERT INTO streaks AS s (subject, worked_at, failed_at, failures) VALUES (?1, ?2, ?2, ?3)
				ON CONFLICT (subject) DO UPDATE SET failed_at = CASE excluded.failures WHEN 0 THEN s.failed_at ELSE ?2 END, `+onConflict,
				subject, t.now, streak.Failures); err != nil {
				return err
			}
		}
		for _, ref := range keys {
			if err := t.addKeyUse(ref, tally.Keys[ref]); err != nil {
				return err
			}
		}
		return nil
	}})
}

var addCount = newInserter(`INSERT OR FAIL INTO counts AS c`, `grain, until, subject text, series text, n`,
	`ON CONFLICT (grain, until, subject, series) DO UPDATE SET n = c.n + excluded.n`)

// RecentCounts returns the counts of the last window, give or take a bucket.
func (s *Store) RecentCounts(ctx context.Context, window time.Duration) (r model.RecentCounts, err error) {
	r.Counts, r.Streaks = map[model.Counter]int64{}, map[string]model.FailureStreak{}
	if r.Now, err = s.Now(ctx); err == nil {
		_, err = collect(ctx, s.reader, func(rows *sql.Rows) (n int64, err error) {
			var c model.Counter
			err = rows.Scan(&c.Subject, &c.Series, &n)
			r.Counts[c] = n
			return n, err
		}, `SELECT subject, series, CAST(sum(n) AS bigint) FROM counts WHERE grain = 0 AND until > ? GROUP BY subject, series`, r.Now.Add(-window).UnixMilli())
	}
	if err == nil {
		_, err = collect(ctx, s.reader, func(rows *sql.Rows) (subject string, err error) {
			var streak model.FailureStreak
			err = rows.Scan(&subject, instant{&streak.WorkedAt}, instant{&streak.FailedAt}, &streak.Failures)
			r.Streaks[subject] = streak
			return subject, err
		}, `SELECT subject, worked_at, failed_at, failures FROM streaks`)
	}
	if err != nil {
		return r, fmt.Errorf("read recent counts: %w", err)
	}
	return r, nil
}

// Bars returns the counts from a start on, in steps that are a multiple of ten
// seconds, of a minute or of an hour.
func (s *Store) Bars(ctx context.Context, start time.Time, step time.Duration) ([]model.Bar, error) {
	var length time.Duration
	for _, grain := range grains() {
		if grain.length <= step {
			length = grain.length
		}
	}
	return collect(ctx, s.reader, func(rows *sql.Rows) (b model.Bar, err error) {
		err = rows.Scan(&b.Subject, &b.Series, &b.Index, &b.N)
		return b, err
	}, `SELECT subject, series, (until - 1 - ?1) / ?2, CAST(sum(n) AS bigint) FROM counts WHERE grain = ?3 AND until > ?1 GROUP BY 1, 2, 3`,
		start.UnixMilli(), step.Milliseconds(), length.Milliseconds())
}

// FirstCount returns about when the oldest count that is kept was made, or zero.
func (s *Store) FirstCount(ctx context.Context) (first time.Time, err error) {
	for _, grain := range grains() {
		var until time.Time
		if _, err = one(ctx, s.reader, []any{instant{&until}}, `SELECT min(until) FROM counts WHERE grain = ?`, grain.length.Milliseconds()); err != nil {
			break
		}
		if first.IsZero() || !until.IsZero() && until.Before(first) {
			first = until
		}
	}
	return first, err
}

// alertHistory is how long a resolved alert is kept.
const alertHistory = 30 * 24 * time.Hour

// PruneHistory deletes old counts, alerts and sign-ins, and the nodes that are long gone.
func (s *Store) PruneHistory(ctx context.Context) error {
	const oldAlerts = ` FROM alerts WHERE resolved_at > 0 AND resolved_at < ?`
	type deletion struct {
		query string
		age   time.Duration
	}
	all := []deletion{
		{`DELETE FROM notices WHERE alert IN (SELECT id` + oldAlerts + `)`, alertHistory}, {`DELETE` + oldAlerts, alertHistory},
		{`DELETE FROM sign_ins WHERE expires_at < ?`, 0},
	}
	for _, grain := range grains() {
		all = append(all, deletion{fmt.Sprintf(`DELETE FROM counts WHERE grain = %d AND until < ?`, grain.length.Milliseconds()), grain.life})
	}
	if s.Shared() {
		all = append(all, deletion{`DELETE FROM nodes WHERE seen_at < ?`, time.Hour})
	}
	return s.do(ctx, together, &job{run: func(t *tx) error {
		for _, old := range all {
			if _, err := t.exec(old.query, t.now-old.age.Milliseconds()); err != nil {
				return fmt.Errorf("prune counts and alerts: %w", err)
			}
		}
		return nil
	}})
}
