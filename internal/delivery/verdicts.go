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
		o.Attempt.Error = "the lease ran out before the consumer sent an ack or a nack"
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

// finish reports the outcomes that were committed, and answers each call.
func (v verdicts) finish(ctx context.Context, ended []model.Outcome, err error) {
	inTime := make(map[string]*verdictCall, len(ended))
	for _, o := range ended {
		inTime[o.Lease.Receipt] = v.byReceipt[o.Lease.Receipt]
		v.target.Reporter.Report(ctx, o)
		v.target.observe(v.target.Route, !o.Failed)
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
