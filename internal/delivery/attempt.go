package delivery

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/postern/postern/internal/model"
)

// maxRetryAfter keeps one wrong header from delaying a payment for ever.
const maxRetryAfter = 24 * time.Hour

// attempt makes one attempt and decides what follows. A trial is an attempt that tests whether an open breaker can
// close. It uses up no retry.
func attempt(abort context.Context, target *Target, lease *model.Lease, trial bool) (model.Outcome, Result) {
	report := target.Reporter.Begin(lease)
	if o, withheld := target.withhold(lease); withheld {
		report(abort, o, 0)
		return o, Result{}
	}

	ctx, cancel := context.WithTimeout(abort, target.Timeout)
	defer cancel()
	start := time.Now()
	result := target.Sender.Send(ctx, lease)
	took := time.Since(start)

	o := model.Outcome{Lease: lease, State: model.Delivered}
	o.Attempt = model.Attempt{DurationMS: took.Milliseconds(), HTTPStatus: result.HTTPStatus, Response: result.Response}
	if result.Err != nil {
		o.Attempt.Error = result.Err.Error()
	}
	switch {
	case result.Err == nil:
	case abort.Err() != nil:
		o.State, o.Attempt.Error = model.Pending, "cut short by shutdown"
	case result.Unsent:
		o.State, o.RetryIn = model.Pending, backoff(storeRetry, 0)
	case result.Gone:
		// It uses up no retry, and is due as soon as the destination is resumed.
		o.State, o.Disable = model.Pending, true
	case result.Final:
		o.State, o.Failed = model.Dead, true
	default:
		if ctx.Err() != nil && result.HTTPStatus == 0 && !result.Preparing {
			o.Attempt.Error = fmt.Sprintf("no answer within %s", target.Timeout)
		}
		if trial && !result.Refused {
			o.State, o.RetryIn = model.Pending, backoff(target.BreakerCooldown, result.RetryAfter)
		} else {
			target.fail(&o, result.RetryAfter)
		}
	}
	report(abort, o, took)
	if abort.Err() == nil && !result.Unsent {
		target.observe(target.Route, result.Err == nil)
	}
	return o, result
}

// withhold returns the outcome of a lease that the destination must not get.
func (t *Target) withhold(lease *model.Lease) (o model.Outcome, withheld bool) {
	o.Lease = lease
	switch {
	case lease.Damage != "":
		o.State, o.Attempt.Error = model.Dead, "not sent: "+lease.Damage
	case lease.OtherFormat:
		o.State, o.Attempt.Error = model.Skipped, "not sent: the destination now takes another format"
	case lease.Stale && t.SkipStale && lease.Payment == nil:
		o.State, o.Attempt.Error = model.Skipped, "not sent: the destination already has a later status"
	default:
		return o, false
	}
	return o, true
}

// fail makes an outcome a failed attempt. The delivery waits for its next retry, or becomes a dead letter.
func (t *Target) fail(o *model.Outcome, retryAfter time.Duration) {
	o.State, o.Failed = model.Dead, true
	if failures := o.Lease.Failures; failures < len(t.Retry) {
		o.State, o.RetryIn = model.Pending, backoff(t.Retry[failures], retryAfter)
	}
}

// backoff lengthens a wait by up to a fifth at random, so that events that failed together are not retried together.
func backoff(scheduled, asked time.Duration) time.Duration {
	wait := max(scheduled, min(asked, maxRetryAfter))
	return wait + rand.N(wait/5+1)
}
