package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	maxBatch   = 256
	maxWaiting = 4096
	// overlapFrom waiting jobs are worth a commit beside the one under way.
	overlapFrom = 24
	// yieldFactor leaves an app's transactions a fifth of the time while jobs wait.
	yieldFactor = 4
)

var (
	errOverloaded = errors.New("too many writes are waiting")
	errClosed     = errors.New("the store is closed")
)

// A job is one caller's part of a commit. It may be run more than once, in
// transactions that fail, so it must set its results afresh each time.
type job struct {
	// needs adds to the transaction's foresight. Jobs that have it run first, and
	// only they share a commit in a shared database.
	needs func(*tx) error
	run   func(*tx) error
	// registers is set for the job that runs although the registration is lost.
	registers bool
	done      chan error
}

// A turn is the use of the writer's connection for an app's transaction.
type turn struct {
	// start brings nil once the connection is the borrower's.
	start chan error
	end   chan struct{}
	on    *session
}

// A writer commits all waiting jobs together. There is no timer: a lone job is
// committed at once, and those that arrive meanwhile form the next batch.
type writer struct {
	store  *Store
	active sync.WaitGroup
	// yieldUntil is when a turn may next go ahead of jobs.
	yieldUntil time.Time

	mu sync.Mutex
	// idle holds those of the sessions that no batch is using.
	idle      []*session
	sessions  int
	waiting   []*job
	turns     []*turn
	busySince time.Time // zero while nothing is being committed
	failure   error     // the last one, until a probe succeeds
	closed    bool
}

// do returns nil once the job's writes are on disk. If ctx ends first, they may
// or may not follow, and the caller must not read what the job sets.
func (w *writer) do(ctx context.Context, j *job) error {
	j.done = make(chan error, 1)
	if err := w.enqueue(func() { w.waiting = append(w.waiting, j) }); err != nil {
		return err
	}
	select {
	case err := <-j.done:
		return err
	case <-ctx.Done():
		w.mu.Lock()
		defer w.mu.Unlock()
		w.waiting = slices.DeleteFunc(w.waiting, func(other *job) bool { return other == j })
		err := fmt.Errorf("wait for the commit: %w", ctx.Err())
		if errors.Is(err, context.DeadlineExceeded) {
			// A silent database fails no commit until long after its callers.
			w.failure = err
		}
		return err
	}
}

// lend waits for a turn. Nothing else is written until giveBack is called.
func (w *writer) lend(ctx context.Context) (conn *sql.Conn, giveBack func(), err error) {
	t := &turn{start: make(chan error), end: make(chan struct{})}
	if err := w.enqueue(func() { w.turns = append(w.turns, t) }); err != nil {
		return nil, nil, err
	}
	select {
	case err = <-t.start:
	case <-ctx.Done():
		err = fmt.Errorf("wait for the store: %w", ctx.Err())
	}
	if err != nil {
		close(t.end)
		return nil, nil, err
	}
	return t.on.conn, func() { close(t.end) }, nil
}

func (w *writer) enqueue(add func()) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errClosed
	}
	if len(w.waiting) >= maxWaiting {
		return errOverloaded
	}
	if add(); len(w.idle) == w.sessions || len(w.idle) > 0 && len(w.waiting) >= overlapFrom {
		on := w.idle[0]
		w.idle, w.busySince = slices.Delete(w.idle, 0, 1), time.Now()
		w.active.Go(func() { w.drain(on) })
	}
	return nil
}

// pressed reports whether jobs are waiting behind a commit.
func (w *writer) pressed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.waiting) > 0
}

func (w *writer) drain(on *session) {
	for {
		switch batch, t := w.take(on); {
		case t != nil:
			w.standBy(on, t)
		case len(batch) > 0:
			if w.settle(on, batch); len(batch) > 1 {
				// Requests that are about to join the next commit go first.
				runtime.Gosched()
			}
		default:
			return
		}
	}
}

func (w *writer) take(on *session) ([]*job, *turn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.busySince = time.Now()
	if len(w.turns) > 0 && (len(w.waiting) == 0 || w.busySince.After(w.yieldUntil)) {
		t := w.turns[0]
		w.turns = slices.Delete(w.turns, 0, 1)
		return nil, t
	}
	n := min(len(w.waiting), maxBatch)
	batch := slices.Clone(w.waiting[:n])
	// Any other job could change what was foreseen for these.
	slices.SortStableFunc(batch, func(a, b *job) int { return int(asInt(a.needs == nil) - asInt(b.needs == nil)) })
	if w.waiting = slices.Delete(w.waiting, 0, n); n == 0 {
		if w.idle = append(w.idle, on); len(w.idle) == w.sessions {
			w.busySince = time.Time{}
		}
	}
	return batch, nil
}

func (w *writer) standBy(on *session, t *turn) {
	start := time.Now()
	t.on = on
	select {
	case t.start <- on.connect():
		<-t.end
	case <-t.end:
	}
	w.yieldUntil = time.Now().Add(yieldFactor * time.Since(start))
}

// settle takes no caller's context: one giving up must not undo the others' commit.
func (w *writer) settle(on *session, batch []*job) {
	culprit, err := w.store.commit(context.Background(), on, together, batch)
	if culprit >= 0 && len(batch) > 1 {
		// One job's failure is not the others'.
		w.settle(on, batch[culprit:culprit+1])
		w.settle(on, slices.Delete(batch, culprit, culprit+1))
		return
	}
	if isFault(err) {
		w.fail(err)
	}
	for _, j := range batch {
		j.done <- err
	}
}

// fail makes the store count as not ready, until a commit proves otherwise.
func (w *writer) fail(err error) {
	w.store.cluster.doubt()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = err
}

func (w *writer) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	w.closed = true
	w.mu.Unlock()
	w.active.Wait()
	w.mu.Lock()
	for _, on := range w.idle {
		on.release()
	}
}
