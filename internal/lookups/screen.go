package lookups

import (
	"context"
	"runtime"
	"slices"
	"sync"
)

// A screen tells known ids from made-up ones during a flood of hints. The ids that wait at the same time share one
// query.
type screen struct {
	// querying is held during a query. Meanwhile the next batch fills.
	querying sync.Mutex
	mu       sync.Mutex
	filling  *batch
}

type batch struct {
	ids  []string
	done chan struct{}
	// These are set before done is closed.
	familiar []string
	err      error
}

const maxBatch = 256

// passes reports whether the id is known. Query gets a batch of ids, and returns the known ones.
func (s *screen) passes(ctx context.Context, id string, query func(context.Context, []string) ([]string, error)) (bool, error) {
	s.mu.Lock()
	opens := s.filling == nil || len(s.filling.ids) == maxBatch
	if opens {
		s.filling = &batch{done: make(chan struct{})}
	}
	b := s.filling
	b.ids = append(b.ids, id)
	s.mu.Unlock()

	if opens {
		s.run(ctx, b, query)
	}
	select {
	case <-b.done:
		return slices.Contains(b.familiar, id), b.err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (s *screen) run(ctx context.Context, b *batch, query func(context.Context, []string) ([]string, error)) {
	s.querying.Lock()
	defer s.querying.Unlock()
	runtime.Gosched() // The requests that have already arrived can then join.
	s.mu.Lock()
	if s.filling == b {
		s.filling = nil
	}
	s.mu.Unlock()
	b.familiar, b.err = query(ctx, b.ids)
	close(b.done)
}
