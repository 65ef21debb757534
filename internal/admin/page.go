package admin

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

const (
	defaultPage   = 50
	searchTimeout = 20 * time.Second
)

// each converts the items of a list. A nil list stays nil, and so is null in JSON.
func each[From, To any](items []From, convert func(From) To) []To {
	if items == nil {
		return nil
	}
	return listOf(items, convert)
}

// listOf is like each, but never returns nil. A list without items is [] in JSON.
func listOf[From, To any](items []From, convert func(From) To) []To {
	list := make([]To, len(items))
	for i, item := range items {
		list[i] = convert(item)
	}
	return list
}

// rowsToRead is one more than the page holds. The extra row shows that there is a next page.
func (q query) rowsToRead() int { return int(cmp.Or(q.number("limit"), defaultPage)) + 1 }

// cutPage drops the extra row, if there is one, and then returns the cursor for the next page.
func cutPage[T any](q query, rows []T, cursorOf func(T) int64) ([]T, api.More) {
	limit := q.rowsToRead() - 1
	if len(rows) <= limit {
		return rows, api.More{}
	}
	return rows[:limit], api.More{NextCursor: strconv.FormatInt(cursorOf(rows[limit-1]), 10)}
}

// searchPage reads one page of a list that may take long to search.
func searchPage[T, Filter any](
	ctx context.Context, q query, filter Filter, cursorOf func(T) int64,
	search func(context.Context, Filter, model.SearchLimits) (model.SearchResult[T], error),
) ([]T, api.More, error) {
	within := min(q.duration("within"), searchTimeout/2)
	limits := model.SearchLimits{Cursor: q.number("cursor"), Limit: q.rowsToRead(), Timeout: within}
	found, err := bounded(ctx, func(ctx context.Context) (model.SearchResult[T], error) {
		return search(ctx, filter, limits)
	})
	rows, more := cutPage(q, found.Items, cursorOf)
	if found.Next != 0 {
		more = api.More{NextCursor: strconv.FormatInt(found.Next, 10), Unsearched: found.Left}
	}
	return rows, more, err
}

// bounded stops a search that takes too long.
func bounded[T any](ctx context.Context, search func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	found, err := search(ctx)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("the search was stopped after %s", searchTimeout)
	}
	return found, err
}
