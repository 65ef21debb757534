package db

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	maxBatch   = 256
	maxWaiting = 4096
	// overlapFrom is how many waiting jobs are worth a second commit beside the one under way.
	overlapFrom = 24
	// yieldFactor leaves an app's transactions a fifth of the time while jobs are waiting.
	yieldFactor = 4
)

var (
	errOverloaded = errors.New("too many writes are waiting")
	errClosed     = errors.New("the store is closed")
)

// A writer commits all waiting jobs together. It has no timer: a lone job is committed at once, and the jobs that
// arrive meanwhile form the next batch.
type writer struct {
	db     *DB
	groups int
	active sync.WaitGroup

	mu sync.Mutex
	// running counts the goroutines that are committing.
	running int
	waiting []*job
	pauses  []*pauseRequest
	// yieldUntil is when a pause may next go ahead of waiting jobs.
	yieldUntil time.Time
	// busySince is when the latest commit began. It is zero while nothing is being committed.
	busySince, idleSince time.Time
	// batchSize is a moving average of the jobs in one commit.
	batchSize float64
	// failure is the last fault, until a probe succeeds. failedAt is when it happened.
	failure  error
	failedAt time.Time
	closed   bool
}

// A pauseRequest asks the writer to leave its connection to the caller.
type pauseRequest struct{ paused, resumed chan struct{} }

// do returns nil once the job's writes are on disk. If ctx ends first, the writes may or may not follow.
func (w *writer) do(ctx context.Context, j *job) error {
	if j.task.order() == singleOrder && w.db.Writers > 1 {
		_, err := w.db.commit(ctx, BeginOptions{Lock: j.lock}, []*job{j})
		return err
	}
	j.done = make(chan error, 1)
	if err := w.enqueue(func() { w.waiting = append(w.waiting, j) }); err != nil {
		return err
	}
	select {
	case err := <-j.done:
		return err
	case <-ctx.Done():
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = slices.DeleteFunc(w.waiting, func(other *job) bool { return other == j })
	err := Wrap("wait for the commit", ctx.Err())
	if errors.Is(err, context.DeadlineExceeded) {
		// If the database has gone silent, its commits fail only long after their callers have given up.
		w.failure = err
	}
	return err
}

// pause is a [Pause]. It is meant for a database with one writer.
func (w *writer) pause(ctx context.Context) (resume func(), err error) {
	request := &pauseRequest{paused: make(chan struct{}), resumed: make(chan struct{})}
	if err := w.enqueue(func() { w.pauses = append(w.pauses, request) }); err != nil {
		return nil, err
	}
	select {
	case <-request.paused:
		return func() { close(request.resumed) }, nil
	case <-ctx.Done():
		close(request.resumed)
		return nil, Wrap("wait for the store", ctx.Err())
	}
}

// enqueue calls add under the lock, and starts a goroutine if one is needed.
func (w *writer) enqueue(add func()) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errClosed
	}
	if len(w.waiting) >= maxWaiting {
		return errOverloaded
	}
	add()
	if w.running == 0 || w.running < w.db.Writers && len(w.waiting) >= overlapFrom {
		w.running++
		w.busySince = time.Now()
		w.active.Go(w.drain)
	}
	return nil
}

// drain works until nothing is waiting.
func (w *writer) drain() {
	for {
		batch, request := w.take()
		switch {
		case request != nil:
			w.standBy(request)
		case len(batch) > 0:
			w.commit(batch)
		default:
			return
		}
		if len(batch) > 1 {
			// Let the requests run that are about to join the next commit.
			runtime.Gosched()
		}
	}
}

// take returns the next batch or pause. If there is neither, the calling goroutine must end.
func (w *writer) take() ([]*job, *pauseRequest) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.busySince = time.Now()
	if len(w.pauses) > 0 && (len(w.waiting) == 0 || w.busySince.After(w.yieldUntil)) {
		request := w.pauses[0]
		w.pauses = slices.Delete(w.pauses, 0, 1)
		return nil, request
	}
	if w.running > 1 && len(w.waiting) < overlapFrom {
		// These few can wait for the commit that is under way, and for more to join them.
		w.running--
		return nil, nil
	}
	batch := slices.Clone(w.waiting[:min(len(w.waiting), maxBatch)])
	slices.SortStableFunc(batch, func(a, b *job) int { return cmp.Compare(a.task.order(), b.task.order()) })
	w.waiting = slices.Delete(w.waiting, 0, len(batch))
	w.batchSize += (float64(len(batch)) - w.batchSize) / 8
	if len(batch) == 0 {
		w.running--
	}
	if w.running == 0 {
		w.idleSince, w.busySince = w.busySince, time.Time{}
	}
	return batch, nil
}

func (w *writer) standBy(request *pauseRequest) {
	start := time.Now()
	close(request.paused)
	<-request.resumed
	w.mu.Lock()
	defer w.mu.Unlock()
	w.yieldUntil = time.Now().Add(yieldFactor * time.Since(start))
}

// commit uses no caller's context, because one caller that gives up must not undo the commit of the others.
func (w *writer) commit(batch []*job) {
	culprit, err := w.db.commit(context.Background(), BeginOptions{Grouped: true}, batch)
	if culprit != NoCulprit && len(batch) > 1 {
		// One job's failure must not fail the others.
		w.commit(batch[culprit : culprit+1])
		w.commit(slices.Delete(batch, culprit, culprit+1))
		return
	}
	if isFault(err) {
		w.db.NoteFault(err)
	}
	for _, j := range batch {
		j.done <- err
	}
}

func (w *writer) close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.active.Wait()
}
