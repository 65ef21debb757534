package watch

import (
	"context"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
)

// A Plan is what a watch is to look at.
type Plan struct {
	// Node names this one in status and alerts.
	Node string
	// Verifies is set if the node is meant to get signed requests. One that gets
	// any counts as such.
	Verifies   bool
	Thresholds Thresholds
	Channels   []Channel
	Sources    []Source
	APIs       []string
	// Condition returns "active", "paused", or "" for a route that is not configured.
	Condition func(model.Route) string
}

// Thresholds say when alerts fire.
type Thresholds struct {
	// Off names the alerts that never do.
	Off []string
	// Window is the time over which requests are counted.
	Window                                       time.Duration
	SignatureFailures, Replays, DeliveryFailures int
	BacklogAge, ClockSkew, SlowAck               time.Duration
	// OldKeyAfter is how long a replaced key may stay in use. KeyExpiry is how
	// long before a key's end it is reported.
	OldKeyAfter, KeyExpiry time.Duration
}

// DefaultThresholds suit a few callbacks a day as well as thousands a second.
func DefaultThresholds() Thresholds {
	return Thresholds{
		Window: 5 * time.Minute, SignatureFailures: 10, Replays: 50, DeliveryFailures: 5,
		BacklogAge: 15 * time.Minute, ClockSkew: 15 * time.Second, SlowAck: time.Second,
		OldKeyAfter: time.Hour, KeyExpiry: 7 * 24 * time.Hour,
	}
}

// A Channel tells people of an alert's state.
type Channel struct {
	Name string
	// Send returns the least wait that the service asked for beside its error.
	Send func(context.Context, model.Alert) (retryAfter time.Duration, err error)
}

// A Source is what is watched of one.
type Source struct {
	Name     string
	Verifier *scheme.Verifier
	// SilentAfter is 0 if silence is no concern.
	SilentAfter time.Duration
	Quarantine  model.QuarantineThreshold
	Reconcile   Reconcile
}

// Reconcile says when a source's payments are stuck, and whom to ask.
type Reconcile struct {
	// After is 0 if they never are.
	After time.Duration
	// Unranked takes in the objects that have had no status with a rank.
	Unranked bool
	// Ask is nil if there is only an alert.
	Ask     inbox.Reconciler
	Timeout time.Duration
}

// MaxTripwire is the most replays that a tripwire may ask for.
const MaxTripwire = 1000

// DefaultTripwire is that of a source which has one.
func DefaultTripwire() model.QuarantineThreshold {
	return model.QuarantineThreshold{Replays: 20, Window: time.Minute, Cooldown: 15 * time.Minute}
}

// DefaultReconcile is that of a source which asks for reconciliation.
func DefaultReconcile() Reconcile {
	return Reconcile{After: 24 * time.Hour, Unranked: true, Timeout: 15 * time.Second}
}

// DefaultSource is what is watched of a source that says nothing.
func DefaultSource(s *scheme.Scheme) (source Source) {
	// Elsewhere a provider's own resend looks like a burst of replays.
	if s.SignsAfresh() {
		source.Quarantine = DefaultTripwire()
	}
	if s.HasFinalStatuses() {
		source.Reconcile.After = DefaultReconcile().After
	}
	return source
}

// bucket is the grain of counts. It divides the steps of charts.
func (t Thresholds) bucket() time.Duration {
	for _, size := range []time.Duration{model.LongestBucket, 5 * time.Second, 2 * time.Second} {
		if size <= t.Window/30 {
			return size
		}
	}
	return time.Second
}
