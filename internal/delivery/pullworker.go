package delivery

import (
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
)

// pullPoll is how often a puller looks for what other nodes have not told it: due deliveries, and leases that ran out.
const pullPoll = time.Second

// A pullWorker is the goroutine of a Puller. It serves the waiting consumers in the order of their arrival.
type pullWorker struct {
	*Puller
	target *Target
	gone   bool
	pace   pace
	budget budget

	waiting []*consumer
	calls   []*verdictCall
	// outcomes are those of leases that no consumer got.
	outcomes []model.Outcome
	// held is set if the store had the destination on hold when it was last asked.
	held bool
	// lookAt is when a delivery may next be due, and expireAt when a lease may next run out.
	lookAt, expireAt time.Time
	// retryAt is when a failing store is next tried without a consumer's request.
	retryAt time.Time
}

func (p *Puller) run(stop, abort context.Context) {
	defer close(p.stopped)
	storeCtx, giveUp := storeContext(abort)
	defer giveUp()
	w := &pullWorker{Puller: p, budget: budget{large: p.large}}
	w.update(p.first)
	wakeups, stopping := p.queue.Wakeups(w.target.ID), stop.Done()
	timer := time.NewTimer(pullPoll)
	defer timer.Stop()
	for {
		if stop.Err() != nil || w.gone {
			w.dismiss(nil, func(*consumer) bool { return true })
		}
		isIdle := len(w.calls) == 0 && len(w.outcomes) == 0 && w.budget.batches == 0
		if stop.Err() != nil && (isIdle || storeCtx.Err() != nil && len(w.calls) == 0) {
			return
		}
		timer.Reset(w.step(storeCtx))
		w.target.Reporter.Waiting(len(w.waiting))
		select {
		case c := <-p.arrivals:
			w.arrive(c)
		case call := <-p.verdicts:
			w.calls = append(w.calls, call)
		case back := <-p.returns:
			w.takeBack(back)
		case target := <-p.updates:
			w.update(target)
		case <-unless(w.gone, wakeups):
			w.lookAt = time.Time{}
		case <-stopping:
			stopping = nil
		case <-p.nudges:
		case <-timer.C:
		}
		w.collect()
	}
}

// collect receives all that is ready, so that one commit records every verdict.
func (w *pullWorker) collect() {
	for {
		select {
		case call := <-w.verdicts:
			w.calls = append(w.calls, call)
		case back := <-w.returns:
			w.takeBack(back)
		case target := <-w.updates:
			w.update(target)
		default:
			return
		}
	}
}

func (w *pullWorker) update(target *Target) {
	w.gone = target == nil
	if w.gone {
		return
	}
	w.target, w.lookAt = target, time.Time{}
	// The burst lets a consumer that asks only once a second use the whole rate.
	w.pace.set(target.Rate, time.Second)
	w.dismiss(nil, func(c *consumer) bool { return !target.Pull.Opens(c.Token) })
}

func (w *pullWorker) arrive(c *consumer) {
	if !w.target.Pull.Opens(c.Token) {
		c.answer <- leaseResult{}
		return
	}
	w.waiting, w.lookAt = append(w.waiting, c), time.Time{}
}

func (w *pullWorker) takeBack(back handedOver) {
	if w.budget.release(back.memory) {
		w.lookAt = time.Time{}
	}
	for _, lease := range back.unsent {
		// The outcome may wait for a failing store, and must not keep the body.
		lease.Body = nil
		o := model.Outcome{Lease: lease, State: model.Pending}
		o.Attempt.Error = "not sent: the consumer hung up"
		w.target.Reporter.Report(context.Background(), o)
		w.outcomes = append(w.outcomes, o)
	}
}

// dismiss answers some of the waiting consumers with no leases.
func (w *pullWorker) dismiss(err error, which func(*consumer) bool) {
	w.waiting = slices.DeleteFunc(w.waiting, func(c *consumer) bool {
		if !which(c) {
			return false
		}
		c.answer <- leaseResult{Batch: Batch{Held: w.held || w.target.Paused}, err: err}
		return true
	})
}

// step makes at most one exchange with the store, and returns how long to wait before the next step.
func (w *pullWorker) step(ctx context.Context) (wait time.Duration) {
	w.dismiss(nil, func(c *consumer) bool { return c.connected.Err() != nil })
	request := model.LeaseRequest{Destination: w.target.ID, Route: w.target.Route, Reports: w.target.Reports}
	if len(w.waiting) > 0 && isDue(w.lookAt) {
		w.plan(&request)
	}
	endExpired := !w.gone && isDue(w.expireAt)
	hasOwnWork := endExpired || len(w.outcomes) > 0
	if request.Count > 0 || len(w.calls) > 0 || hasOwnWork && isDue(w.retryAt) {
		w.exchange(ctx, request, endExpired)
	}
	if !isDue(w.lookAt) {
		// Nothing is due, so the consumers whose wait is over can be answered.
		w.dismiss(nil, func(c *consumer) bool { return c.waiting.Err() != nil })
	}

	wait = pullPoll
	if !w.gone {
		wait = time.Until(w.expireAt)
	}
	if len(w.outcomes) > 0 {
		wait = 0
	}
	wait = max(wait, time.Until(w.retryAt))
	if len(w.waiting) > 0 {
		wait = min(wait, time.Until(w.lookAt))
	}
	return wait
}

func isDue(at time.Time) bool { return !at.After(time.Now()) }

// plan fills in what the first consumer may get now. If that is nothing, it sets when to look again.
func (w *pullWorker) plan(request *model.LeaseRequest) {
	first := w.waiting[0]
	count, wait := w.pace.admit(first.Max)
	if count == 0 {
		w.lookAt = time.Now().Add(wait)
		return
	}
	w.lookAt = time.Now().Add(pullPoll)
	if w.target.Paused {
		return
	}
	if bytes, ok := w.budget.offer(w.target.share); ok {
		request.Count, request.Bytes, request.Duration = count, bytes, first.Duration
	}
}

func (w *pullWorker) exchange(ctx context.Context, request model.LeaseRequest, endExpired bool) {
	verdicts := newVerdicts(w.target, w.calls)
	request.Pull = &model.PullRequest{Receipts: verdicts.receipts, EndExpired: endExpired, Decide: verdicts.decide}
	batch, err := w.queue.Exchange(ctx, w.outcomes, request)
	w.calls = nil
	verdicts.finish(ctx, batch.Ended, err)
	if err != nil {
		if w.retryAt.IsZero() {
			w.target.Reporter.Log.Error("pulling is held up until the store works again", "error", err)
		}
		w.retryAt = time.Now().Add(storeRetry)
		w.budget.withdraw()
		w.dismiss(err, func(*consumer) bool { return true })
		return
	}
	w.outcomes, w.retryAt = nil, time.Time{}
	if endExpired {
		w.expireAt = time.Now().Add(pullPoll)
		if batch.HasLeases {
			w.expireWithin(batch.ExpiresIn)
		}
	}
	if request.Count == 0 {
		return
	}
	w.held = batch.Held
	if batch.Waiting {
		w.lookAt = time.Now().Add(min(batch.NextIn, pullPoll))
	}
	w.give(ctx, batch)
}

func (w *pullWorker) expireWithin(d time.Duration) {
	if d < time.Until(w.expireAt) {
		w.expireAt = time.Now().Add(d)
	}
}

// give passes new leases to the first consumer.
func (w *pullWorker) give(ctx context.Context, batch model.LeaseBatch) {
	var leases []*model.Lease
	for _, lease := range batch.Leases {
		o, withheld := w.target.withhold(lease)
		if !withheld {
			w.pace.count()
			w.target.Reporter.Leased(lease)
			leases = append(leases, lease)
			continue
		}
		w.target.Reporter.Begin(lease)(ctx, o, 0)
		lease.Body = nil
		// The next event of its payment may be due once this outcome is recorded.
		w.outcomes, w.lookAt = append(w.outcomes, o), time.Time{}
	}
	memory := w.budget.take(leases, batch.NextBytes)
	if len(leases) == 0 {
		return
	}
	first := w.waiting[0]
	w.waiting = slices.Delete(w.waiting, 0, 1)
	w.expireWithin(first.Duration)
	first.answer <- leaseResult{Batch: Batch{Target: w.target, Leases: leases}, memory: memory}
}
