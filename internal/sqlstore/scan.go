package sqlstore

import (
	"context"
	"time"

	"github.com/postern/postern/internal/model"
)

// No index serves a search, since every arrival would pay for it. So a search
// reads ranges of rows, newest first, and can stop after any of them.

// A span is a range of rows' keys, both ends included.
type span struct{ low, high int64 }

// scanRows bounds what one read passes over. A longer one would hold its
// snapshot, and so keep the log of writes from being reused.
const scanRows = 10_000

func search[T any](ctx context.Context, s *Store, all span, stride int64, reach model.SearchLimits, read func(span, int) ([]T, error)) (found model.SearchResult[T], err error) {
	// Patience bounds the wait for a turn, and no read.
	patience := ctx
	if reach.Timeout > 0 {
		var stop context.CancelFunc
		patience, stop = context.WithTimeout(ctx, reach.Timeout)
		defer stop()
	}
	all.high = min(all.high, below(reach.Cursor)-1)
	for first := true; err == nil && all.high >= all.low && len(found.Items) < reach.Limit; first, all.high = false, all.high-stride {
		hadTurn := false
		err = s.inTurn(patience, first, func() error {
			more, err := read(span{max(all.high-stride+1, all.low), all.high}, reach.Limit-len(found.Items))
			found.Items, hadTurn = append(found.Items, more...), true
			return err
		})
		if !hadTurn {
			found.Next, found.Left = all.high+1, all.high-all.low+1
			return found, ctx.Err()
		}
	}
	return found, err
}

// searchRest leaves searches a tenth of the time while writes are waiting.
const searchRest = 9

// inTurn has long searches share one core and one connection, however many there
// are. A first read does not wait, as most need no more.
func (s *Store) inTurn(ctx context.Context, first bool, read func() error) error {
	if first {
		return read()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.searching <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	start, pressed := time.Now(), s.writer.pressed()
	err := read()
	if pressed || s.writer.pressed() {
		time.AfterFunc(min(searchRest*time.Since(start), time.Second), func() { <-s.searching })
	} else {
		<-s.searching
	}
	return err
}
