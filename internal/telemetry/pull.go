package telemetry

import (
	"context"
	"time"

	"github.com/postern/postern/internal/model"
)

// Leased gives a traceparent to a lease that a consumer gets. Its span ends here, because the result may reach another node.
func (d *DestinationReporter) Leased(l *model.Lease) { d.startSpan(l)("leased", model.Attempt{}) }

// Report counts and logs the end of a consumer's lease, as that of any attempt.
func (d *DestinationReporter) Report(ctx context.Context, o model.Outcome) {
	d.report(ctx, o, time.Duration(o.Attempt.DurationMS)*time.Millisecond)
}

// Waiting sets how many consumers are waiting on this node.
func (d *DestinationReporter) Waiting(consumers int) { d.waiting().Set(float64(consumers)) }

// A PullRefusal is why a consumer's request was refused. It is a metric label.
type PullRefusal string

// The reasons for which a consumer's request is refused.
const (
	NoDestination  PullRefusal = "no_such_destination"
	WrongToken     PullRefusal = "wrong_token"
	TooManyGuesses PullRefusal = "too_many_guesses"
	TooManyPullers PullRefusal = "too_many_requests"
)

// PullRefused reports a consumer's request that was refused.
func (t *Telemetry) PullRefused(reason PullRefusal, path, remoteAddr string) {
	t.pullRefusals.WithLabelValues(string(reason)).Inc()
	if t.sampler("", "pull").allow() {
		t.Log.Warn("a consumer's request was refused", "reason", string(reason), "path", shorten(path), "remote_addr", remoteAddr)
	}
}
