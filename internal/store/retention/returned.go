package retention

import (
	"context"
	"slices"
	"sync"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
)

// This file finds the events that have brought an erased body back, for example under another id or source. They must be
// stored and delivered like any other, so an operator has to erase them afterwards. Arrivals do not pay for the search.

// A returnSearch is how far this process has searched.
type returnSearch struct {
	mu sync.Mutex
	// after is the last row that was searched, and found holds the rows that had an erased body.
	after int64
	found []int64
}

const (
	rowsPerSearch = 5 * db.ScanRows
	// On PostgreSQL, an event may be committed after some that have later row numbers.
	lateRows    = db.SweepRows
	maxReturned = 100
)

// ReturnedPayloads searches some more events, and returns up to 100 that have an erased body, oldest first. They have only
// their ID and Source. Unless complete is set, there may be others.
func (s *Store) ReturnedPayloads(ctx context.Context) (events []model.EventSummary, complete bool, err error) {
	x := &s.returns
	x.mu.Lock()
	defer x.mu.Unlock()
	var until int64
	events, err = db.Read(ctx, s.db, func(q *db.Conn) (events []model.EventSummary) {
		var first, last int64
		q.Query(`SELECT coalesce((SELECT min(seq) FROM {events}), 1), coalesce((SELECT max(seq) FROM {events}), 0)`).One(&first, &last)
		if !q.Query(`SELECT 1 FROM {erased_bodies} LIMIT 1`).Exists() {
			until, complete = last, true
			return nil
		}
		from := max(min(x.after, last)-lateRows, first-1)
		until = min(from+rowsPerSearch, last)
		complete = until == last
		const hasErasedBody = ` AND erased_at = 0 AND (SELECT 1 FROM {erased_bodies} WHERE digest = e.body_digest LIMIT 1) = 1`
		rows := q.Query(`SELECT seq FROM {events} e WHERE seq > $1 AND seq <= $2`+hasErasedBody, from, until).Ints()
		var e model.EventSummary
		var identity []byte
		for range q.Query(`
			SELECT seq, digest, (SELECT name FROM {sources} WHERE id = e.source) FROM {events} e
			WHERE seq`+q.In("$1")+hasErasedBody+` ORDER BY seq LIMIT $2`, append(slices.Concat(x.found, rows), 0), maxReturned).
			Each(&e.Cursor, &identity, &e.Source) {
			e.ID = dedupe.FormatID(identity)
			events = append(events, e)
		}
		return events
	})
	if err != nil {
		return nil, false, db.Wrap("look for erased payloads that have returned", err)
	}
	x.after, x.found = until, nil
	for _, e := range events {
		x.found = append(x.found, e.Cursor)
	}
	if len(events) == maxReturned {
		x.after = x.found[maxReturned-1] // The rest is found once these are erased.
	}
	return events, complete, nil
}
