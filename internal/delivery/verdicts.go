package delivery

import (
	"context"

	"github.com/postern/postern/internal/model"
)

// verdicts are the acks and nacks that share one commit. Of several for one receipt, the first counts.
type verdicts struct {
	target    *Target
	calls     []*verdictCall
	receipts  []string
	byReceipt map[string]*verdictCall
}

func newVerdicts(target *Target, calls []*verdictCall) verdicts {
	v := verdicts{target: target, calls: calls, byReceipt: map[string]*verdictCall{}}
	for _, call := range calls {
		for _, receipt := range call.Receipts {
			if v.byReceipt[receipt] == nil && receipt != "" {
				v.byReceipt[receipt], v.receipts = call, append(v.receipts, receipt)
			}
		}
	}
	return v
}

// decide is a [model.PullRequest.Decide].
func (v verdicts) decide(lease *model.Lease) model.Outcome {
	o := model.Outcome{Lease: lease, State: model.Delivered}
	call := v.byReceipt[lease.Receipt]
	if call == nil {
		o.Attempt.Error = model.LeaseRanOut
		v.target.fail(&o, 0)
		return o
	}
	o.Attempt.HTTPStatus, o.Attempt.Response = call.HTTPStatus, call.Response
	if call.Err != nil {
		o.Attempt.Error = call.Err.Error()
		v.target.fail(&o, call.RetryAfter)
	}
	return o
}

// A batchKey names one ack or nack, or else the leases that were given together and have run out. Either counts as one
// attempt towards the destination's health, or a single failure of a consumer would look like many in a row.
type batchKey struct {
	call     *verdictCall
	leasedAt int64
}

// finish reports the outcomes that were committed, and answers each call.
func (v verdicts) finish(ctx context.Context, ended []model.Outcome, err error) {
	inTime := make(map[string]*verdictCall, len(ended))
	observed := map[batchKey]bool{}
	for _, o := range ended {
		call := v.byReceipt[o.Lease.Receipt]
		inTime[o.Lease.Receipt] = call
		key := batchKey{call: call}
		if call == nil {
			key.leasedAt = o.Lease.Token.LeasedAt
		} else if call.Err != nil {
			// The consumer's text may quote the payload. The store can encrypt and erase it, and the log cannot.
			o.Attempt.Error = "the consumer sent a nack"
		}
		v.target.Reporter.Report(ctx, o)
		if !observed[key] {
			observed[key] = true
			v.target.observe(v.target.Route, !o.Failed)
		}
	}
	for _, call := range v.calls {
		for _, receipt := range call.Receipts {
			if inTime[receipt] != call {
				call.expired = append(call.expired, receipt)
			}
		}
		call.err = err
		close(call.done)
	}
}
