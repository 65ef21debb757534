// Package query answers operators' questions about events, payments and backlogs. It writes nothing.
//
// The tables that an arrival writes have no index for searches, because every arrival would pay for it. Ids are found
// through the ledger's tables, which are filled later; see index.go. Any other search reads ranges of rows, newest first,
// and can stop after any range.
package query

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
)

// A Store runs the queries. It is safe for concurrent use.
type Store struct {
	db    *db.DB
	index dedupe.Index
	// searching is held during each read of a long search.
	searching chan struct{}
	// counted is the last count of the backlogs.
	counted atomic.Pointer[backlogCount]
}

// New returns the store in a database.
func New(d *db.DB, index dedupe.Index) *Store {
	return &Store{db: d, index: index, searching: make(chan struct{}, 1)}
}

// A span is a range of row numbers, with both ends included.
type span struct {
	low, high int64
	// only, unless it is nil, lists the few rows of the range that may match, in ascending order.
	only []int64
}

// fewRows is how many rows a span may list. Beyond that, reading whole ranges is no slower.
const fewRows = db.ScanRows / 2

// spanOfRows returns the span that has just these rows.
func spanOfRows(rows []int64) span {
	if len(rows) == 0 {
		return span{low: 1}
	}
	slices.Sort(rows)
	rows = slices.Compact(rows)
	return span{rows[0], rows[len(rows)-1], rows}
}

// spanOfTable returns the span of all of a table's rows.
func spanOfTable(q *db.Conn, table, column string) (all span) {
	q.Query(`SELECT coalesce((SELECT min(`+column+`) FROM `+table+`), 1), coalesce((SELECT max(`+column+`) FROM `+table+`), 0)`).
		One(&all.low, &all.high)
	return all
}

// stride returns how many row numbers one read covers. A list of rows needs only one read.
func (s span) stride(usual int64) int64 {
	if s.only != nil {
		return s.high - s.low + 1
	}
	return usual
}

// restrict adds the condition that a column of row numbers is in the span.
func (s span) restrict(q *db.Conn, w *db.Where, column string) {
	if s.only == nil {
		w.Add(column + ` BETWEEN ` + w.Arg(s.low) + ` AND ` + w.Arg(s.high))
		return
	}
	outside := func(row int64) bool { return row < s.low || row > s.high }
	w.Add(column + q.In(w.Arg(slices.DeleteFunc(slices.Clone(s.only), outside))))
}

// A search finds items in one table.
type search[T any] struct {
	// all returns the rows that may match, and stride is how many of them one read passes over.
	all    func(*db.Conn) span
	stride int64
	// read returns up to limit of the items in a span, newest first.
	read func(q *db.Conn, part span, limit int) []T
}

func (x search[T]) run(ctx context.Context, s *Store, limits model.SearchLimits) (found model.SearchResult[T], err error) {
	waitCtx, cancel := forWaits(ctx, limits.Timeout)
	defer cancel()
	left, err := db.Read(ctx, s.db, x.all)
	left.high = min(left.high, db.Below(limits.Cursor)-1)
	for first := true; err == nil && left.high >= left.low && len(found.Items) < limits.Limit; first = false {
		endTurn, ok := s.takeTurn(waitCtx, first)
		if !ok {
			found.Next, found.Left = left.high+1, left.high-left.low+1
			return found, ctx.Err()
		}
		part := span{max(left.high-left.stride(x.stride)+1, left.low), left.high, left.only}
		var more []T
		more, err = db.Read(ctx, s.db, func(q *db.Conn) []T { return x.read(q, part, limits.Limit-len(found.Items)) })
		endTurn()
		found.Items = append(found.Items, more...)
		left.high = part.low - 1
	}
	return found, err
}

// forWaits returns the context for the waits between reads. A timeout, unless it is 0, bounds only those.
func forWaits(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}

// restFactor leaves searches a tenth of the time while writes are waiting.
const restFactor = 9

// takeTurn makes long searches share one core and one connection, however many there are. The first read of a search
// does not wait, because most searches need only one. It returns false if ctx ends first.
func (s *Store) takeTurn(ctx context.Context, first bool) (end func(), ok bool) {
	if first {
		return func() {}, true
	}
	if ctx.Err() != nil {
		return nil, false
	}
	select {
	case s.searching <- struct{}{}:
	case <-ctx.Done():
		return nil, false
	}
	start, wasBusy := time.Now(), s.db.Waiting() > 0
	return func() {
		if wasBusy || s.db.Waiting() > 0 {
			time.AfterFunc(min(restFactor*time.Since(start), time.Second), func() { <-s.searching })
		} else {
			<-s.searching
		}
	}, true
}
