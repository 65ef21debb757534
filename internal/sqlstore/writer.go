package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	maxBatch   = 256
	maxWaiting = 4096
	// stallAfter is how long a commit may take before the store counts as down.
	stallAfter = 5 * time.Second
	// probeBytes exceeds an ordinary commit, so that a nearly full disk does
	// not pass for a working one.
	probeBytes = 256 << 10
)

var (
	errOverloaded = errors.New("too many writes are waiting")
	errClosed     = errors.New("the store is closed")
)

// A job is one caller's part of a commit. It may be run more than once, in
// transactions that fail, so it must set its results afresh each time.
type job struct {
	run  func(*tx) error
	done chan error
}

// A writer commits all waiting jobs together. There is no timer: a lone job is
// committed at once, and those that arrive meanwhile form the next batch.
type writer struct {
	session *session
	recent  recentMarks
	wake    func(DestinationID)
	active  sync.WaitGroup

	mu        sync.Mutex
	waiting   []*job
	busySince time.Time // zero while nothing is being committed
	failure   error     // the last one, until a probe succeeds
	closed    bool
}

func newWriter(db *sql.DB, wake func(DestinationID)) *writer {
	return &writer{session: &session{db: db}, wake: wake}
}

// do returns nil once run's writes are on disk. If ctx ends first, they may or
// may not follow, and the caller must not read what run sets.
func (w *writer) do(ctx context.Context, run func(*tx) error) error {
	j := &job{run: run, done: make(chan error, 1)}
	if err := w.enqueue(j); err != nil {
		return err
	}
	select {
	case err := <-j.done:
		return err
	case <-ctx.Done():
		w.mu.Lock()
		defer w.mu.Unlock()
		w.waiting = slices.DeleteFunc(w.waiting, func(other *job) bool { return other == j })
		return fmt.Errorf("wait for the commit: %w", ctx.Err())
	}
}

// write is do for a job with a result.
func write[T any](ctx context.Context, s *Store, run func(*tx) (T, error)) (T, error) {
	var result, none T
	err := s.writer.do(ctx, func(t *tx) (err error) {
		result, err = run(t)
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

func (w *writer) enqueue(j *job) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errClosed
	}
	if len(w.waiting) >= maxWaiting {
		return errOverloaded
	}
	w.waiting = append(w.waiting, j)
	if w.busySince.IsZero() {
		w.busySince = time.Now()
		w.active.Go(w.drain)
	}
	return nil
}

func (w *writer) drain() {
	for batch := w.take(); len(batch) > 0; batch = w.take() {
		w.settle(batch)
	}
}

func (w *writer) take() []*job {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := min(len(w.waiting), maxBatch)
	batch := slices.Clone(w.waiting[:n])
	w.waiting = slices.Delete(w.waiting, 0, n)
	if w.busySince = time.Now(); n == 0 {
		w.busySince = time.Time{}
	}
	return batch
}

func (w *writer) settle(batch []*job) {
	culprit, err := w.commit(batch)
	if culprit >= 0 && len(batch) > 1 {
		// One job's failure is not the others'.
		w.settle(batch[culprit : culprit+1])
		w.settle(slices.Delete(batch, culprit, culprit+1))
		return
	}
	if _, refused := errors.AsType[Refusal](err); err != nil && !refused && !errors.Is(err, ErrNotFound) {
		w.mu.Lock()
		w.failure = err
		w.mu.Unlock()
	}
	for _, j := range batch {
		j.done <- err
	}
}

// commit returns the index of the job that failed, or -1 if none did.
func (w *writer) commit(batch []*job) (culprit int, err error) {
	t, err := w.session.begin()
	if err != nil {
		return -1, err
	}
	defer func() {
		if err != nil {
			w.session.reset()
		}
	}()
	t.recent = &w.recent
	if err := w.recent.catchUp(t); err != nil {
		return -1, err
	}
	for i, j := range batch {
		if err := j.run(t); err != nil {
			return i, err
		}
	}
	committed, err := w.recent.prepare(t)
	if err != nil {
		return -1, err
	}
	if _, err := t.run(`COMMIT`); err != nil {
		return -1, fmt.Errorf("commit: %w", err)
	}
	committed()
	for id := range t.queued {
		w.wake(id)
	}
	return -1, nil
}

func (w *writer) close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.active.Wait()
	w.session.reset()
}

// Ready returns nil unless commits are failing or stalled. After a failure it
// tries one itself: a node that is not ready gets no traffic to prove itself on.
func (s *Store) Ready(ctx context.Context) error {
	w := s.writer
	w.mu.Lock()
	failure, busySince := w.failure, w.busySince
	w.mu.Unlock()
	if !busySince.IsZero() && time.Since(busySince) > stallAfter {
		return fmt.Errorf("a commit has been running for %s", time.Since(busySince).Round(time.Second))
	}
	if failure == nil {
		return nil
	}
	if err := w.do(ctx, func(t *tx) error { return t.probe(probeBytes) }); err != nil {
		return fmt.Errorf("commits are failing: %w", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = nil
	return nil
}
