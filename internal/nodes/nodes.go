// Package nodes reports this node to the others: its name, its keys, and how far its clock is from the store's clock
// and from each provider's.
package nodes

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

// A Cluster stores the reports of all nodes.
type Cluster interface {
	ReportNode(ctx context.Context, n model.Node) error
	RemoveNode(ctx context.Context, id string) error
	OtherNodes(ctx context.Context, id string) ([]model.Node, error)
	Shared() bool
}

// Parts are what a Reporter uses.
type Parts struct {
	Cluster Cluster
	// Now reads the store's clock.
	Now func(context.Context) (time.Time, error)
	// Keys returns the fingerprints of the node's master keys, and the revision of the stored keys that it uses.
	Keys   func() (masters []string, revision int64)
	Spec   func() *spec.Gateway
	Gauges telemetry.Gauges
	// OpenBreakers returns the value for [model.Node.OpenBreakers].
	OpenBreakers func() []string
}

// A Reporter describes one node. It is safe for concurrent use.
type Reporter struct {
	parts     Parts
	id        string
	startedAt time.Time
	// receives is set once this node has verified or rejected a request.
	receives atomic.Bool
	// storeOffset is how far our clock is ahead of the store's, in nanoseconds.
	storeOffset atomic.Int64
	// Only ReportIfDue uses these three.
	reportedAt       time.Time
	reportedRevision int64
	reportedBreakers []string

	mu      sync.Mutex
	samples map[string][]sample
}

// New returns the reporter of a node that starts now.
func New(parts Parts) *Reporter {
	return &Reporter{parts: parts, id: rand.Text(), startedAt: time.Now(), samples: map[string][]sample{}}
}

// Others returns the other running nodes.
func (r *Reporter) Others(ctx context.Context) ([]model.Node, error) {
	return r.parts.Cluster.OtherNodes(ctx, r.id)
}

// All returns the running nodes, this one first.
func (r *Reporter) All(ctx context.Context) ([]model.Node, error) {
	others, err := r.Others(ctx)
	return append([]model.Node{r.self()}, others...), err
}

// Leave tells the other nodes that this one has stopped.
func (r *Reporter) Leave(ctx context.Context) error { return r.parts.Cluster.RemoveNode(ctx, r.id) }

func (r *Reporter) self() model.Node {
	g := r.parts.Spec()
	n := model.Node{ID: r.id, Name: g.NodeName, StartedAt: r.startedAt.UTC()}
	n.ClockOffsetMS = time.Duration(r.storeOffset.Load()).Milliseconds()
	n.MasterKeys, n.KeyRevision = r.parts.Keys()
	n.Payloads = model.PlainPayloads
	if g.EncryptPayloads {
		n.Payloads = model.EncryptedPayloads
	}
	n.OpenBreakers = r.parts.OpenBreakers()
	n.Channels = g.Alerts.Channels()
	n.Verifies = g.Role == spec.All || g.Role == spec.Receive || r.receives.Load()
	for _, s := range g.Sources {
		if s.Scheme.SignsEachRetry() && n.Verifies {
			offset, samples := r.medianOffset(s.Name, true)
			n.Sources = append(n.Sources, model.SourceOffset{
				Source: s.Name, OffsetMS: offset.Milliseconds(), Samples: samples,
				WindowMS: s.Verifier.Tolerance().Milliseconds(),
			})
		}
	}
	return n
}

// ReportIfDue reports if the keys or the breakers have changed, or if the last report is getting old. Calls must not overlap.
func (r *Reporter) ReportIfDue(ctx context.Context) error {
	_, revision := r.parts.Keys()
	breakers := r.parts.OpenBreakers()
	isSame := revision == r.reportedRevision && slices.Equal(breakers, r.reportedBreakers)
	if r.parts.Cluster.Shared() && isSame && time.Since(r.reportedAt) < model.NodeTTL/5 {
		return nil
	}
	if err := r.Report(ctx); err != nil {
		return err
	}
	r.reportedAt, r.reportedRevision, r.reportedBreakers = time.Now(), revision, breakers
	return nil
}

// Report reads the store's clock, updates the clock metrics, and stores this node's report.
func (r *Reporter) Report(ctx context.Context) error {
	before := time.Now()
	storeTime, err := r.parts.Now(ctx)
	// A slow answer is ignored, because it would look like a wrong clock.
	if took := time.Since(before); err == nil && took < time.Second {
		r.storeOffset.Store(int64(before.Add(took / 2).Round(0).Sub(storeTime)))
	}
	self := r.self()
	var offsets []telemetry.Sample
	for _, s := range self.Sources {
		if s.Samples > 0 {
			offsets = append(offsets, telemetry.Sample{Value: float64(s.OffsetMS) / 1000, Labels: []string{s.Source}})
		}
	}
	r.parts.Gauges.SourceOffset.Replace(offsets)
	r.parts.Gauges.ClockOffset.Replace([]telemetry.Sample{{Value: float64(self.ClockOffsetMS) / 1000}})
	if err != nil {
		return err
	}
	return r.parts.Cluster.ReportNode(ctx, self)
}
