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
	o := model.Outcome{Lease: lease, State: model.Delivered}
	report := target.Reporter.Begin(lease)
	if lease.Damage != "" {
		o.State, o.Attempt.Error = model.Dead, "not sent: "+lease.Damage
		report(abort, o, 0)
		return o, Result{}
	}
	if lease.Stale && target.SkipStale {
		o.State, o.Attempt.Error = model.Skipped, "not sent: the destination already has a later status"
		report(abort, o, 0)
		return o, Result{}
	}

	ctx, cancel := context.WithTimeout(abort, target.Timeout)
	defer cancel()
	start := time.Now()
	result := target.Sender.Send(ctx, lease)
	took := time.Since(start)

	o.Attempt = model.Attempt{DurationMS: took.Milliseconds(), HTTPStatus: result.HTTPStatus, Response: result.Response}
	switch {
	case result.Err == nil:
	case abort.Err() != nil:
		o.State, o.Attempt.Error = model.Pending, "cut short by shutdown"
	case result.Unsent:
		o.State, o.Attempt.Error, o.RetryIn = model.Pending, result.Err.Error(), backoff(storeRetry, 0)
	case result.Gone:
		// It uses up no retry, and is due as soon as the destination is resumed.
		o.State, o.Disable, o.Attempt.Error = model.Pending, true, result.Err.Error()
	case result.Final:
		o.State, o.Failed, o.Attempt.Error = model.Dead, true, result.Err.Error()
	default:
		o.State, o.Failed, o.Attempt.Error = model.Dead, true, result.Err.Error()
		if ctx.Err() != nil && result.HTTPStatus == 0 {
			o.Attempt.Error = fmt.Sprintf("no answer within %s", target.Timeout)
		}
		if trial && !result.Refused {
			o.State, o.Failed, o.RetryIn = model.Pending, false, backoff(target.BreakerCooldown, result.RetryAfter)
		} else if lease.Failures < len(target.Retry) {
			o.State, o.RetryIn = model.Pending, backoff(target.Retry[lease.Failures], result.RetryAfter)
		}
	}
	report(abort, o, took)
	if abort.Err() == nil && !result.Unsent {
		target.observe(target.Route, result.Err == nil)
	}
	return o, result
}

// backoff lengthens a wait by up to a fifth at random, so that events that failed together are not retried together.
func backoff(scheduled, asked time.Duration) time.Duration {
	wait := max(scheduled, min(asked, maxRetryAfter))
	return wait + rand.N(wait/5+1)
}
