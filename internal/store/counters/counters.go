// Package counters adds up what all nodes have counted, for alerts and for the console's charts.
package counters

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/keystore"
)

// A Store writes and reads the counts.
type Store struct{ db *db.DB }

// New returns the store in a database.
func New(d *db.DB) *Store { return &Store{d} }

// A resolution is a length of bucket, and how long such buckets are kept. Length 0 stands for the finest buckets. The
// table calls the length grain.
type resolution struct{ length, kept time.Duration }

// Fine buckets are kept for long enough to cut the first step of the longest chart that needs them.
func resolutions() []resolution {
	const eightDays = 8 * 24 * time.Hour
	return []resolution{{0, model.LongestWindow + time.Minute}, {time.Minute, eightDays}, {time.Hour, eightDays}}
}

// A row is the key of one stored count.
type row struct {
	grain, until int64
	model.Counter
}

func (a row) compare(b row) int {
	return cmp.Or(cmp.Compare(a.grain, b.grain), cmp.Compare(a.until, b.until),
		cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Series, b.Series))
}

// rowsOf returns what an update adds to each row. Times are in milliseconds.
func rowsOf(update model.CounterUpdate, now int64, bucket time.Duration) map[row]int64 {
	rows := map[row]int64{}
	add := func(c model.Counter, at, n int64) {
		for _, r := range resolutions() {
			size := cmp.Or(r.length, bucket).Milliseconds()
			if until := at - at%size + size; until >= now-r.kept.Milliseconds() {
				rows[row{r.length.Milliseconds(), until, c}] += n
			}
		}
	}
	for c, n := range update.Counts {
		add(c, now, n)
	}
	for c, n := range update.Backdated {
		add(c.Counter, min(c.At.UnixMilli(), now), n)
	}
	return rows
}

// AddCounts adds one node's counts. The finest counts are kept in buckets of the given length. All rows are written in
// sorted order, so that two nodes cannot deadlock.
func (s *Store) AddCounts(ctx context.Context, update model.CounterUpdate, bucket time.Duration) error {
	keys := slices.SortedFunc(maps.Keys(update.Keys), func(a, b model.KeyRef) int {
		return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.ID, b.ID))
	})
	return s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		rows := rowsOf(update, t.Now, bucket)
		for _, r := range slices.SortedFunc(maps.Keys(rows), row.compare) {
			t.Upsert("counts", `ON CONFLICT (grain, until, subject, series) DO UPDATE SET n = existing.n + excluded.n`).
				Int("grain", r.grain).Int("until", r.until).Text("subject", r.Subject).Text("series", r.Series).Int("n", rows[r])
		}
		for _, subject := range slices.Sorted(maps.Keys(update.Streaks)) {
			addStreak(t, subject, update.Streaks[subject])
		}
		for _, ref := range keys {
			keystore.AddUse(t, ref, update.Keys[ref])
		}
	})
}

func addStreak(t *db.Tx, subject string, streak model.FailureStreak) {
	change := `worked_at = $2, failures = $3`
	if streak.WorkedAt.IsZero() {
		change = `failures = s.failures + $3`
	}
	t.Exec(`
		INSERT INTO {streaks} AS s (subject, worked_at, failed_at, failures) VALUES ($1, $2, $2, $3)
		ON CONFLICT (subject) DO UPDATE SET failed_at = CASE excluded.failures WHEN 0 THEN s.failed_at ELSE $2 END, `+change,
		subject, t.Now, streak.Failures)
}

// RecentCounts returns the counts of the last window, give or take one bucket.
func (s *Store) RecentCounts(ctx context.Context, window time.Duration) (model.RecentCounts, error) {
	recent, err := db.Read(ctx, s.db, func(q *db.Conn) model.RecentCounts {
		r := model.RecentCounts{Now: q.Clock(), Counts: map[model.Counter]int64{}, Streaks: map[string]model.FailureStreak{}}
		var c model.Counter
		var n int64
		for range q.Query(`
			SELECT subject, series, CAST(sum(n) AS bigint) FROM {counts} WHERE grain = 0 AND until > $1
			GROUP BY subject, series`, r.Now.Add(-window).UnixMilli()).Each(&c.Subject, &c.Series, &n) {
			r.Counts[c] = n
		}
		var subject string
		var streak model.FailureStreak
		for range q.Query(`SELECT subject, worked_at, failed_at, failures FROM {streaks}`).
			Each(&subject, db.Time(&streak.WorkedAt), db.Time(&streak.FailedAt), &streak.Failures) {
			r.Streaks[subject] = streak
		}
		return r
	})
	return recent, db.Wrap("read recent counts", err)
}

// Bars returns the counts in steps from start. The step must be a multiple of ten seconds, of a minute or of an hour.
// The first step leaves out what came before since, which must be a multiple of the next smaller of those units.
func (s *Store) Bars(ctx context.Context, start, since time.Time, step time.Duration) ([]model.Bar, error) {
	var length, finer time.Duration
	for _, r := range resolutions() {
		if r.length <= step {
			length, finer = r.length, length
		}
	}
	return db.Read(ctx, s.db, func(q *db.Conn) []model.Bar {
		var b model.Bar
		return db.All(q.Query(`
			SELECT subject, series, (until - 1 - $1) / $2, CAST(sum(n) AS bigint) FROM (
				SELECT subject, series, until, n FROM {counts} WHERE grain = $3 AND until > $1
				UNION ALL
				SELECT subject, series, until, -n FROM {counts} WHERE grain = $4 AND until > $1 AND until <= $5
			) c GROUP BY 1, 2, 3 HAVING sum(n) > 0`,
			start.UnixMilli(), step.Milliseconds(), length.Milliseconds(), finer.Milliseconds(), since.UnixMilli()),
			&b, &b.Subject, &b.Series, &b.Index, &b.N)
	})
}

// FirstCount returns about when the oldest kept count was made, or zero if there is none.
func (s *Store) FirstCount(ctx context.Context) (time.Time, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) (first time.Time) {
		for _, r := range resolutions() {
			var until time.Time
			q.Query(`SELECT min(until) FROM {counts} WHERE grain = $1`, r.length.Milliseconds()).One(db.Time(&until))
			if first.IsZero() || !until.IsZero() && until.Before(first) {
				first = until
			}
		}
		return first
	})
}

// PruneSome deletes the oldest of the buckets that are no longer kept, and returns the number of their rows. After a
// long stop there may be millions, and arrivals must not wait behind them all.
func (s *Store) PruneSome(ctx context.Context) (int64, error) {
	return db.Write(ctx, s.db, db.SharedLock, func(t *db.Tx) (deleted int64) {
		for _, r := range resolutions() {
			deleted += t.Exec(`
				DELETE FROM {counts} WHERE grain = $1 AND until <= (
					SELECT max(until) FROM (
						SELECT until FROM {counts} WHERE grain = $1 AND until < $2 ORDER BY until LIMIT $3
					) oldest)`, r.length.Milliseconds(), t.Now-r.kept.Milliseconds(), db.SweepRows)
		}
		return deleted
	})
}
