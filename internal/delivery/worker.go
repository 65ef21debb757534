package delivery

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/postern/postern/internal/model"
)

const (
	// pollEvery is the fallback for a wake-up that did not come.
	pollEvery  = 5 * time.Second
	storeRetry = time.Second
	// heldEvery is how often a destination that is on hold is checked.
	heldEvery = time.Second
	// leaseMargin is the time to record an attempt that took its whole timeout.
	leaseMargin = 30 * time.Second
	// lastWrite is how long outcomes may still be recorded after an abort.
	lastWrite = 2 * time.Second
)

// A worker serves one destination. It leases only what it can start at once, so a crash repeats at most as many
// deliveries as its concurrency.
type worker struct {
	queue Queue
	large *semaphore.Weighted
	// updates brings new settings, or nil if the destination is gone.
	updates  chan *Target
	finished chan finished

	// Only run's goroutine touches the rest.
	target          *Target
	gone            bool
	gate            gate
	inFlight, bytes int
	outcomes        []model.Outcome
	// nextBytes is the size of a due body that did not fit, or 0. borrowed is what is reserved of largeBytes, or 0.
	nextBytes, borrowed int
	// lookAt is when a delivery may next be due. retryAt is when a failing store is next tried.
	lookAt, retryAt time.Time
	// Until heldUntil, a new event does not wake a destination that is on hold.
	heldUntil time.Time
}

type finished struct {
	outcome model.Outcome
	// record gives the result to the breaker.
	record func()
}

func newWorker(queue Queue, large *semaphore.Weighted, target *Target) *worker {
	w := &worker{queue: queue, large: large, target: target}
	w.updates, w.finished = make(chan *Target, 1), make(chan finished, target.Concurrency)
	w.gate.configure(target)
	return w
}

func (w *worker) run(stop, abort context.Context) {
	storeCtx, giveUp := storeContext(abort)
	defer giveUp()

	wakeups, stopping := w.queue.Wakeups(w.target.ID), stop.Done()
	timer := time.NewTimer(pollEvery)
	defer timer.Stop()
	defer w.giveBack()
	for {
		stopped := stop.Err() != nil
		if stopped && w.inFlight == 0 && (len(w.outcomes) == 0 || storeCtx.Err() != nil) {
			return
		}
		room, wait := w.plan(stopped)
		if wait <= 0 {
			if w.mustBorrow(room) {
				w.borrow(stop)
			} else {
				w.exchange(storeCtx, abort, room)
			}
			w.collect()
			continue
		}
		w.giveBack()
		timer.Reset(wait)
		select {
		case f := <-w.finished:
			w.finish(f)
			w.collect()
		case <-unless(w.gone, wakeups):
			w.lookAt = w.heldUntil
		case target := <-w.updates:
			w.update(target)
		case <-stopping:
			stopping = nil
		case <-timer.C:
		}
	}
}

// storeContext returns a context that ends lastWrite after abort.
func storeContext(abort context.Context) (context.Context, context.CancelFunc) {
	ctx, giveUp := context.WithCancel(context.WithoutCancel(abort))
	stopWatching := context.AfterFunc(abort, func() { time.AfterFunc(lastWrite, giveUp) })
	return ctx, func() {
		stopWatching()
		giveUp()
	}
}

// unless returns nil for a destination that is gone. It may have changed between url and pull, and its wake-ups then
// belong to the other kind of worker.
func unless(gone bool, wakeups <-chan struct{}) <-chan struct{} {
	if gone {
		return nil
	}
	return wakeups
}

// plan returns how many attempts may start, and how long to wait before the next exchange with the store.
func (w *worker) plan(stopped bool) (room int, wait time.Duration) {
	wait = pollEvery
	free := w.target.Concurrency - w.inFlight
	if !stopped && !w.gone && !w.target.Paused && free > 0 && w.hasRoom() {
		room, wait = w.gate.admit(free, w.inFlight)
		if room > 0 {
			wait = time.Until(w.lookAt)
		}
	}
	if len(w.outcomes) > 0 {
		wait = 0
	}
	return room, max(wait, time.Until(w.retryAt))
}

// hasRoom reports whether the next body could be taken, as far as its size is known.
func (w *worker) hasRoom() bool {
	return w.inFlight == 0 || w.borrowed == 0 && w.bytes+w.nextBytes <= w.target.share
}

// mustBorrow reports whether the worker should wait for memory for a large body. That wait blocks, so the worker must
// have nothing else to do.
func (w *worker) mustBorrow(room int) bool {
	return room > 0 && w.nextBytes > w.target.share && w.borrowed == 0 && w.inFlight == 0 && len(w.outcomes) == 0
}

// borrow reserves memory for a large body. Workers get it in the order in which they ask.
func (w *worker) borrow(stop context.Context) {
	if w.large.Acquire(stop, int64(min(w.nextBytes, largeBytes))) == nil {
		w.borrowed = w.nextBytes
	}
}

// giveBack releases the reserved memory, unless an attempt is using it.
func (w *worker) giveBack() {
	if w.borrowed > 0 && w.inFlight == 0 {
		w.large.Release(int64(min(w.borrowed, largeBytes)))
		w.borrowed = 0
	}
}

func (w *worker) exchange(ctx, abort context.Context, room int) {
	defer w.giveBack()
	target := w.target
	batch, err := w.queue.Exchange(ctx, w.outcomes, model.LeaseRequest{
		Destination: target.ID, Route: target.Route, Count: room, Bytes: max(target.share, w.borrowed) - w.bytes,
		Duration: target.Timeout + leaseMargin, Latest: w.gate.wantsLatest(), Reports: target.Reports,
	})
	if err != nil {
		if w.retryAt.IsZero() {
			target.Reporter.Log.Error("delivery is held up until the store works again", "error", err)
		}
		w.retryAt = time.Now().Add(storeRetry)
		return
	}
	w.outcomes, w.retryAt, w.lookAt = nil, time.Time{}, time.Now().Add(pollEvery)
	if room > 0 {
		w.nextBytes = batch.NextBytes
	}
	if batch.Held {
		w.heldUntil, w.lookAt = time.Now().Add(heldEvery/2), time.Now().Add(heldEvery)
	}
	if batch.Waiting {
		w.lookAt = time.Now().Add(min(batch.NextIn, pollEvery))
	}
	for _, lease := range batch.Leases {
		w.inFlight, w.bytes = w.inFlight+1, w.bytes+len(lease.Body)
		trial, record := w.gate.enter(lease)
		go func() {
			outcome, result := attempt(abort, target, lease, trial)
			w.finished <- finished{outcome, func() { record(outcome, result) }}
		}()
	}
}

// collect receives all waiting results and updates. So one commit records them all, and a busy worker sees a pause.
func (w *worker) collect() {
	for {
		select {
		case f := <-w.finished:
			w.finish(f)
		case target := <-w.updates:
			w.update(target)
		default:
			return
		}
	}
}

func (w *worker) finish(f finished) {
	f.record()
	w.inFlight, w.bytes = w.inFlight-1, w.bytes-len(f.outcome.Lease.Body)
	// The outcome may wait for a failing store, and must not keep the body.
	f.outcome.Lease.Body = nil
	w.outcomes = append(w.outcomes, f.outcome)
	w.giveBack()
}

func (w *worker) update(target *Target) {
	w.gone = target == nil
	if !w.gone {
		w.target, w.lookAt = target, time.Time{}
		w.gate.configure(target)
	}
}
