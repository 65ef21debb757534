package query

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/routes"
)

const paymentState = `CASE WHEN o.final = 1 THEN 'final'
	WHEN EXISTS (SELECT 1 FROM {stuck} WHERE object = o.id) THEN 'stuck' ELSE 'open' END`

// ReadPayments returns the payments that the rest of a query finds, from its FROM clause on. It must call them o.
func ReadPayments(q *db.Conn, from string, args ...any) []model.Payment {
	var p model.Payment
	return db.All(q.Query(`
		SELECT o.id, (SELECT name FROM {sources} WHERE id = o.source), o.name, o.kind, o.status, `+paymentState+`,
			o.sequence, o.created_at, o.updated_at, o.last_event `+from, args...),
		&p, &p.Cursor, &p.Source, &p.Name, &p.Kind, &p.Status, &p.State,
		&p.Events, db.Time(&p.FirstSeen), db.Time(&p.UpdatedAt), &p.LastEvent)
}

// Payments searches the payments.
func (s *Store) Payments(
	ctx context.Context, f model.PaymentFilter, limits model.SearchLimits,
) (model.SearchResult[model.Payment], error) {
	from, id, stride := `FROM {objects} o`, `o.id`, int64(db.ScanRows)
	if f.State == model.PaymentStuck {
		// Few payments are stuck, so one read can cover many row numbers.
		from, id, stride = `FROM {stuck} k CROSS JOIN {objects} o`, `k.object`, 100*db.ScanRows
	}
	found, err := search[model.Payment]{
		stride: stride,
		all: func(q *db.Conn) span {
			all := span{f.Ref, f.Ref}
			if f.Ref == 0 {
				q.Query(`SELECT coalesce((SELECT min(id) FROM {objects}), 1), coalesce((SELECT max(id) FROM {objects}), 0)`).
					One(&all.low, &all.high)
			}
			return all
		},
		read: func(q *db.Conn, part span, limit int) []model.Payment {
			w := new(db.Where)
			if f.Source != "" {
				w.Add(`o.source = ` + routes.SourceID(w.Arg(db.Label(f.Source))))
			}
			w.Label(`o.name`, f.Name)
			w.Label(`o.kind`, f.Kind)
			w.Label(`o.status`, f.Status)
			w.Label(paymentState, string(f.State))
			w.Add(`o.id = ` + id + ` AND ` + id + ` BETWEEN ` + w.Arg(part.low) + ` AND ` + w.Arg(part.high))
			rest := from + w.String() + ` ORDER BY ` + id + ` DESC LIMIT ` + w.Arg(limit)
			return ReadPayments(q, rest, w.Args...)
		},
	}.run(ctx, s, limits)
	return found, db.Wrap("list payments", err)
}

// Timeline returns what is kept of a payment's history, oldest first.
func (s *Store) Timeline(ctx context.Context, p model.Payment) ([]model.TimelineEntry, error) {
	events, err := s.eventsOf(ctx, p)
	if err != nil {
		return nil, err
	}
	findings, err := db.Read(ctx, s.db, func(q *db.Conn) []model.TimelineEntry {
		var f model.TimelineEntry
		return db.All(q.Query(`
			SELECT at, CASE actor WHEN '' THEN 'reconciliation' ELSE 'operator' END, actor, status, error
			FROM {findings} WHERE object = $1 ORDER BY number`, p.Cursor),
			&f, db.Time(&f.At), &f.Kind, &f.Actor, &f.Status, &f.Error)
	})
	if err != nil {
		return nil, db.Wrap("read findings", err)
	}
	// Events stay in the order in which they were stored, so a recovered event may come after one that it preceded.
	timeline, highestRank := []model.TimelineEntry{}, int64(0)
	for _, e := range slices.Backward(events) {
		for len(findings) > 0 && findings[0].At.Before(e.ReceivedAt) {
			timeline, findings = append(timeline, findings[0]), findings[1:]
		}
		entry := model.TimelineEntry{At: e.ReceivedAt, Kind: "event", Status: e.Status, Event: &e}
		entry.Stale = model.IsStale(int64(e.Rank), highestRank)
		timeline = append(timeline, entry)
		highestRank = max(highestRank, int64(e.Rank))
	}
	return append(timeline, findings...), nil
}

// maxTimelineEvents bounds the events of a timeline. The latest are kept.
const maxTimelineEvents = 200

// eventsOf follows the chain of a payment's events, newest first. It searches where a link has been pruned.
func (s *Store) eventsOf(ctx context.Context, p model.Payment) (events []model.EventSummary, err error) {
	for cursor := p.LastEvent + 1; len(events) < maxTimelineEvents; {
		next, err := s.Events(ctx, model.EventFilter{Payment: p.Cursor}, cursor, 1)
		events = append(events, next...)
		if len(next) == 0 || next[0].Sequence == 1 {
			return events, err
		}
		cursor = next[0].Cursor
		if next[0].Previous > 0 {
			cursor = min(cursor, next[0].Previous+1)
		}
	}
	return events, nil
}
