package admin

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/postern/postern/internal/model"
)

const (
	// MaxPage is the most that one request lists.
	MaxPage       = 1000
	defaultPage   = 50
	searchTimeout = 20 * time.Second
)

// More says how a list goes on.
type More struct {
	// NextCursor is empty on the last page.
	NextCursor string `json:"next_cursor,omitempty"`
	// Unsearched is about how many rows are left, if within ended the search.
	Unsearched int64 `json:"unsearched,omitempty"`
}

// Rest lets a page of any kind say how it goes on.
func (m More) Rest() More { return m }

// paged reads the page that a query asks for.
func paged[T any](q query, cursorOf func(T) int64, read func(cursor int64, limit int) ([]T, error)) ([]T, More, error) {
	limit := int(cmp.Or(q.number("limit"), defaultPage))
	items, err := read(q.number("cursor"), limit+1)
	if len(items) > limit {
		return items[:limit], More{NextCursor: strconv.FormatInt(cursorOf(items[limit-1]), 10)}, err
	}
	return append([]T{}, items...), More{}, err
}

// searched is paged for a list that may take long to read.
func searched[T any](ctx context.Context, q query, cursorOf func(T) int64, search func(context.Context, model.SearchLimits) (model.SearchResult[T], error)) ([]T, More, error) {
	var found model.SearchResult[T]
	items, more, err := paged(q, cursorOf, func(cursor int64, limit int) (_ []T, err error) {
		found, err = bounded(ctx, func(ctx context.Context) (model.SearchResult[T], error) {
			return search(ctx, model.SearchLimits{Cursor: cursor, Limit: limit, Timeout: min(q.duration("within"), searchTimeout/2)})
		})
		return found.Items, err
	})
	if found.Next != 0 {
		more = More{strconv.FormatInt(found.Next, 10), found.Left}
	}
	return items, more, err
}

// bounded ends a search that takes too long.
func bounded[T any](ctx context.Context, search func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	found, err := search(ctx)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("the search was stopped after %s", searchTimeout)
	}
	return found, err
}
