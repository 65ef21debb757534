package delivery

import (
	"context"
	"time"

	"github.com/postern/postern/internal/sqlstore"
)

const (
	// pollEvery is the fallback for a wake-up that did not come.
	pollEvery  = 5 * time.Second
	storeRetry = time.Second
	// heldEvery is how soon the end of a cool-down is noticed.
	heldEvery = time.Second
	// leaseMargin is the time to record an attempt that took its whole timeout.
	leaseMargin = 30 * time.Second
	// maxBytesInFlight bounds the bodies that one destination holds in memory.
	maxBytesInFlight = 16 << 20
	// lastWrite is how long outcomes may still be recorded after an abort.
	lastWrite = 2 * time.Second
)

// A worker serves one destination. It leases only what it can start at once,
// so a crash repeats no more than its concurrency.
type worker struct {
	queue Queue
	// updates brings new settings, or nil if the destination is gone.
	updates  chan *Target
	finished chan finished

	// Only run's goroutine touches the rest.
	target          *Target
	gone            bool
	gate            gate
	inFlight, bytes int
	outcomes        []sqlstore.Outcome
	// lookAt is when the queue may next hold something due, and retryAt when
	// a failing store is next tried.
	lookAt, retryAt time.Time
	// heldUntil keeps each arrival from having a held destination looked at again.
	heldUntil time.Time
}

type finished struct {
	outcome sqlstore.Outcome
	// tell passes the result to the breaker.
	tell func()
}

func newWorker(queue Queue, target *Target) *worker {
	w := &worker{queue: queue, target: target, updates: make(chan *Target, 1), finished: make(chan finished, target.Concurrency)}
	w.gate.configure(target)
	return w
}

func (w *worker) run(stop, abort context.Context) {
	storeCtx, giveUp := context.WithCancel(context.WithoutCancel(abort))
	defer giveUp()
	defer context.AfterFunc(abort, func() { time.AfterFunc(lastWrite, giveUp) })()

	wakeups, stopping := w.queue.Wakeups(w.target.ID), stop.Done()
	timer := time.NewTimer(pollEvery)
	defer timer.Stop()
	for {
		stopped := stop.Err() != nil
		if stopped && w.inFlight == 0 && (len(w.outcomes) == 0 || storeCtx.Err() != nil) {
			return
		}
		room, wait := w.plan(stopped)
		if wait <= 0 {
			w.exchange(storeCtx, abort, room)
			w.collect()
			continue
		}
		timer.Reset(wait)
		select {
		case f := <-w.finished:
			w.note(f)
			w.collect()
		case <-wakeups:
			w.lookAt = w.heldUntil
		case target := <-w.updates:
			w.update(target)
		case <-stopping:
			stopping = nil
		case <-timer.C:
		}
	}
}

// plan returns how many attempts may start, and how long until the store is
// worth asking.
func (w *worker) plan(stopped bool) (room int, wait time.Duration) {
	wait = pollEvery
	if free := w.target.Concurrency - w.inFlight; !stopped && !w.gone && !w.target.Paused && free > 0 && w.bytes < maxBytesInFlight {
		if room, wait = w.gate.admit(free, w.inFlight); room > 0 {
			wait = time.Until(w.lookAt)
		}
	}
	if len(w.outcomes) > 0 {
		wait = 0
	}
	return room, max(wait, time.Until(w.retryAt))
}

func (w *worker) exchange(ctx, abort context.Context, room int) {
	target := w.target
	grant, err := w.queue.Exchange(ctx, w.outcomes, sqlstore.Demand{
		Destination: target.ID, Route: target.Route, Count: room, Bytes: maxBytesInFlight - w.bytes, Duration: target.Timeout + leaseMargin,
		Latest: w.gate.wantsLatest(),
	})
	if err != nil {
		if w.retryAt.IsZero() {
			target.Reporter.Log.Error("delivery is held up until the store works again", "error", err)
		}
		w.retryAt = time.Now().Add(storeRetry)
		return
	}
	w.outcomes, w.retryAt, w.lookAt = nil, time.Time{}, time.Now().Add(pollEvery)
	if grant.Held {
		w.heldUntil, w.lookAt = time.Now().Add(heldEvery/2), time.Now().Add(heldEvery)
	}
	if grant.Waiting {
		w.lookAt = time.Now().Add(min(grant.NextIn, pollEvery))
	}
	for _, lease := range grant.Leases {
		w.inFlight, w.bytes = w.inFlight+1, w.bytes+len(lease.Body)
		trial, tell := w.gate.enter(lease)
		go func() {
			outcome, result := attempt(abort, target, lease, trial)
			w.finished <- finished{outcome, func() { tell(outcome, result) }}
		}()
	}
}

// collect takes in all that is waiting, so that one commit records it all, and
// so that a busy worker still sees a pause.
func (w *worker) collect() {
	for {
		select {
		case f := <-w.finished:
			w.note(f)
		case target := <-w.updates:
			w.update(target)
		default:
			return
		}
	}
}

func (w *worker) note(f finished) {
	f.tell()
	w.inFlight, w.bytes = w.inFlight-1, w.bytes-len(f.outcome.Lease.Body)
	w.outcomes = append(w.outcomes, f.outcome)
}

func (w *worker) update(target *Target) {
	if w.gone = target == nil; !w.gone {
		w.target, w.lookAt = target, time.Time{}
		w.gate.configure(target)
	}
}
