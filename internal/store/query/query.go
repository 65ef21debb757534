// Package query answers operators' questions about events, payments and backlogs. It writes nothing.
//
// No index serves a search, because every arrival would pay for that index. So a search reads ranges of rows, newest
// first, and can stop after any range.
package query

import (
	"context"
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
type span struct{ low, high int64 }

// A search finds items in one table.
type search[T any] struct {
	// all returns the rows that may match, and stride is how many of them one read passes over.
	all    func(*db.Conn) span
	stride int64
	// read returns up to limit of the items in a span, newest first.
	read func(q *db.Conn, part span, limit int) []T
}

func (x search[T]) run(ctx context.Context, s *Store, limits model.SearchLimits) (found model.SearchResult[T], err error) {
	// The timeout bounds only the waits between reads.
	waitCtx := ctx
	if limits.Timeout > 0 {
		var cancel context.CancelFunc
		waitCtx, cancel = context.WithTimeout(ctx, limits.Timeout)
		defer cancel()
	}
	left, err := db.Read(ctx, s.db, x.all)
	left.high = min(left.high, db.Below(limits.Cursor)-1)
	for first := true; err == nil && left.high >= left.low && len(found.Items) < limits.Limit; first = false {
		endTurn, ok := s.takeTurn(waitCtx, first)
		if !ok {
			found.Next, found.Left = left.high+1, left.high-left.low+1
			return found, ctx.Err()
		}
		part := span{max(left.high-x.stride+1, left.low), left.high}
		var more []T
		more, err = db.Read(ctx, s.db, func(q *db.Conn) []T { return x.read(q, part, limits.Limit-len(found.Items)) })
		endTurn()
		found.Items = append(found.Items, more...)
		left.high -= x.stride
	}
	return found, err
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
