package query

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
)

// Timeline returns what is kept of a payment's history, oldest first.
func (s *Store) Timeline(ctx context.Context, p model.Payment) ([]model.TimelineEntry, error) {
	timeline, err := s.objectTimeline(ctx, p)
	if err != nil || p.Money == nil {
		return timeline, err
	}
	timeline, err = db.Read(ctx, s.db, func(q *db.Conn) []model.TimelineEntry {
		entries := readEntries(q, p.Money.Ref)
		return withEntries(timeline, p.Money, entries, eventsOfEntries(q, s.index, entries))
	})
	return timeline, db.Wrap("read the payment's entries", err)
}

// objectTimeline returns an object's own events and findings, oldest first.
func (s *Store) objectTimeline(ctx context.Context, p model.Payment) ([]model.TimelineEntry, error) {
	events, err := s.eventsOf(ctx, p)
	if err != nil {
		return nil, err
	}
	findings, err := db.Read(ctx, s.db, func(q *db.Conn) []model.TimelineEntry {
		var f model.TimelineEntry
		var number int64
		errorCell := func() codec.Cell { return codec.FindingError.At(p.Cursor, number) }
		return db.All(q.Query(`
			SELECT at, CASE actor WHEN '' THEN 'reconciliation' ELSE 'operator' END, actor, status, number, error
			FROM {findings} WHERE object = $1 ORDER BY number`, p.Cursor),
			&f, db.Time(&f.At), &f.Kind, &f.Actor, &f.Status, &number, q.Text(&f.Error, errorCell))
	})
	if err != nil {
		return nil, db.Wrap("read findings", err)
	}
	// Events stay in the order in which they were stored, so a recovered event may come after one that it preceded.
	timeline, reached := []model.TimelineEntry{}, model.Stage{}
	for _, e := range slices.Backward(events) {
		for len(findings) > 0 && findings[0].At.Before(e.ReceivedAt) {
			timeline, findings = append(timeline, findings[0]), findings[1:]
		}
		entry := model.TimelineEntry{At: e.ReceivedAt, Kind: model.EntryEvent, Status: e.Status, Event: &e}
		stage := model.Stage{Rank: int64(e.Rank), At: e.HappenedAt}
		entry.Stale = stage.IsStale(reached)
		timeline = append(timeline, entry)
		reached = reached.With(stage)
	}
	return append(timeline, findings...), nil
}

// maxTimelineEvents bounds the events of a timeline. The latest are kept.
const maxTimelineEvents = 200

// eventsOf returns an object's events, newest first. It searches only if the chain of events is broken.
func (s *Store) eventsOf(ctx context.Context, p model.Payment) ([]model.EventSummary, error) {
	complete := false
	events, err := db.Read(ctx, s.db, func(q *db.Conn) []model.EventSummary {
		var rows []int64
		rows, complete = eventsOfObject(q, p.Cursor)
		return readEvents(q, rows[:min(len(rows), maxTimelineEvents)])
	})
	if err != nil || complete || len(events) == maxTimelineEvents {
		return events, err
	}
	for cursor := p.LastEvent + 1; len(events) < maxTimelineEvents; {
		if len(events) > 0 {
			last := events[len(events)-1]
			if last.Sequence == 1 {
				break
			}
			cursor = last.Cursor
			if last.Previous > 0 {
				cursor = min(cursor, last.Previous+1)
			}
		}
		next, err := s.Events(ctx, model.EventFilter{Payment: p.Cursor}, cursor, 1)
		if len(next) == 0 {
			return events, err
		}
		events = append(events, next...)
	}
	return events, nil
}
