package query

import (
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

// This file counts what may need an operator's attention: backlogs, suspect duplicates and damaged events.

type backlogCount struct {
	backlogs []model.Backlog
	at       time.Time
}

// Backlogs lists every destination that gets deliveries queued, whether it is configured or not.
func (s *Store) Backlogs(ctx context.Context) ([]model.Backlog, error) {
	backlogs, err := db.Read(ctx, s.db, func(q *db.Conn) []model.Backlog {
		var b model.Backlog
		return db.All(q.Query(`
			SELECT s.name, d.name, coalesce(q.pending, 0),
				(SELECT count(*) FROM {outcomes} WHERE destination = d.id AND state = 'dead'),
				d.wanted_until > $1, (SELECT received_at FROM {events} WHERE seq = q.oldest)
			FROM {destinations} d JOIN {sources} s ON s.id = d.source
			LEFT JOIN (SELECT destination, count(*) AS pending, min(event) AS oldest FROM {queue} GROUP BY destination) q
				ON q.destination = d.id
			WHERE d.removed = 0 ORDER BY 1, 2`, q.Clock().UnixMilli()),
			&b, &b.Source, &b.Destination, &b.Pending, &b.Dead, &b.HasNode, db.Time(&b.Oldest))
	})
	if err == nil {
		s.counted.Store(&backlogCount{backlogs, time.Now()})
	}
	return backlogs, err
}

// RecentBacklogs is Backlogs, but if they take long to count, it may return a count from the last minute. The caller
// must not change the result.
func (s *Store) RecentBacklogs(ctx context.Context) ([]model.Backlog, error) {
	isLarge := func(b model.Backlog) bool { return b.Pending+b.Dead >= 50_000 }
	last := s.counted.Load()
	if last != nil && time.Since(last.at) < time.Minute && slices.ContainsFunc(last.backlogs, isLarge) {
		return last.backlogs, nil
	}
	return s.Backlogs(ctx)
}

const (
	// suspectSamples is how many of a source's suspects are read for their fields. At most maxFieldNames are returned.
	suspectSamples = 50
	maxFieldNames  = 12
)

// OpenSuspects returns one entry for each source that has suspect duplicates.
func (s *Store) OpenSuspects(ctx context.Context) ([]model.Suspects, error) {
	all, err := db.Read(ctx, s.db, func(q *db.Conn) []model.Suspects {
		from := ` FROM {variants} v` + q.IndexedBy("variants_suspect") + ` CROSS JOIN {events} e
			WHERE v.` + record.IsSuspect + ` AND e.seq = v.event`
		var count model.Suspects
		counts := q.Query(`SELECT (SELECT name FROM {sources} WHERE id = e.source), count(*)` + from + ` GROUP BY e.source`)
		all := db.All(counts, &count, &count.Source, &count.Count)
		for i := range all {
			var identity, differs []byte
			var names []string
			var seq, number int64
			for range q.Query(`SELECT e.digest, v.event, v.number, v.differs`+from+` AND e.source = `+routes.SourceID("$1")+`
				ORDER BY v.event DESC LIMIT $2`, all[i].Source, suspectSamples).Each(&identity, &seq, &number, &differs) {
				differs, _ = q.Decode(codec.VariantDiffers.At(seq, number), differs)
				all[i].Example = dedupe.FormatID(identity)
				names = append(names, fieldNames(differs)...)
			}
			slices.Sort(names)
			names = slices.Compact(names)
			all[i].Differs = names[:min(len(names), maxFieldNames)]
		}
		return all
	})
	return all, db.Wrap("count suspect duplicates", err)
}

// SuspectNumbers returns the numbers of an event's suspect variants, oldest first.
func (s *Store) SuspectNumbers(ctx context.Context, e model.EventSummary) ([]int64, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) []int64 {
		return q.Query(`SELECT number FROM {variants} WHERE event = $1 AND `+record.IsSuspect+` ORDER BY number`,
			e.Cursor).Ints()
	})
}

// Damages returns one entry for each source that has damaged events.
func (s *Store) Damages(ctx context.Context) ([]model.Damage, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) (all []model.Damage) {
		var d model.Damage
		var identity []byte
		for range q.Query(`
			SELECT (SELECT name FROM {sources} WHERE id = g.source), g.total,
				(SELECT digest FROM {events} WHERE seq = g.oldest)
			FROM (SELECT e.source, count(*) AS total, min(e.seq) AS oldest FROM {events} e
				WHERE e.seq IN (`+record.DamagedEvents(q)+`) GROUP BY e.source) g`).Each(&d.Source, &d.Events, &identity) {
			d.Example = dedupe.FormatID(identity)
			all = append(all, d)
		}
		return all
	})
}
