package query

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/store/db"
)

// A Visitor takes the row numbers of the events that match a filter, oldest first.
type Visitor struct {
	// Read, unless it is nil, is called instead of Write. It is slowed down with the search while writes are waiting.
	Read func(*db.Conn, Part)
	// Write gets at most WriteRows events at a time.
	Write     func(events []int64) error
	WriteRows int
}

// Visit calls a visitor for all events and payment messages that match, and reports its progress.
func (s *Store) Visit(ctx context.Context, f model.EventFilter, v Visitor) error {
	f.Messages = true
	x := newEventSearch(f)
	all, err := db.Read(ctx, s.db, func(q *db.Conn) span { return x.start(q, s.index) })
	stride := all.stride(x.stride())
	for low := all.low; err == nil && low <= all.high; low += stride {
		part := Part{low, min(low+stride-1, all.high), all.only, x, s.db.Load() <= 1}
		endTurn, ok := s.takeTurn(ctx, low == all.low)
		if !ok {
			return ctx.Err()
		}
		var events []int64
		events, err = db.Read(ctx, s.db, func(q *db.Conn) []int64 {
			if v.Read == nil {
				return part.Events(q)
			}
			v.Read(q, part)
			return nil
		})
		endTurn()
		for chunk := range slices.Chunk(events, max(v.WriteRows, 1)) {
			if err := v.Write(chunk); err != nil {
				return err
			}
			progress.Report(ctx, chunk[len(chunk)-1]-all.low, all.high-all.low+1)
		}
		progress.Report(ctx, part.High-all.low, all.high-all.low+1)
	}
	return err
}

// A Part is the rows that one step of a visit passes over.
type Part struct {
	Low, High int64
	only      []int64
	search    *eventSearch
	isIdle    bool
}

// IsRange reports whether any row from Low to High may match. There are then a few thousand at most.
func (p Part) IsRange() bool { return p.only == nil }

// Events returns the part's events that match the filter, oldest first.
func (p Part) Events(q *db.Conn) []int64 {
	w := p.search.where(q, span{p.Low, p.High, p.only})
	return q.Query(`SELECT e.seq FROM {events} e`+w.String()+` ORDER BY e.seq`, w.Args...).Ints()
}

// Ints returns what read finds in the part. It gives read the conditions on "events e", without the filter's Destination
// and State. If the store is idle, it reads both halves of the part at once.
func (p Part) Ints(q *db.Conn, read func(*db.Conn, *db.Where) []int64) []int64 {
	search := *p.search
	search.Destination, search.State = "", ""
	between := func(q *db.Conn, low, high int64) []int64 { return read(q, search.where(q, span{low, high, p.only})) }
	if !p.isIdle {
		return between(q, p.Low, p.High)
	}
	var first, second []int64
	middle := (p.Low + p.High) / 2
	q.Both(func(q *db.Conn) { first = between(q, p.Low, middle) }, func(q *db.Conn) { second = between(q, middle+1, p.High) })
	return append(first, second...)
}
