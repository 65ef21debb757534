package watch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/telemetry"
)

const (
	// A source's offset is the median of its latest samples, once there are enough.
	maxSamples, minSamples = 15, 3
	sampleLife             = 24 * time.Hour
)

// clocks compares this node's clock with the store's and with each source's.
type clocks struct {
	// storeOffset is in nanoseconds.
	storeOffset atomic.Int64

	mu       sync.Mutex
	bySource map[string][]sample
}

type sample struct {
	at, signedAt time.Time
	// refused is zero for a request that was accepted.
	refused [sha256.Size]byte
}

// offset takes in any correction of our clock since the sample, so that one shows
// at once. Any other jump, such as a suspended machine's, waits for new samples.
func (s sample) offset(now time.Time) time.Duration {
	then := s.at.Round(0).Sub(s.signedAt)
	if corrected := now.Round(0).Sub(s.signedAt) - now.Sub(s.at); corrected.Abs() < then.Abs() {
		return corrected
	}
	return then
}

// add needs the lock.
func (c *clocks) add(source string, s sample) {
	if c.bySource == nil {
		c.bySource = map[string][]sample{}
	}
	samples := c.bySource[source]
	if len(samples) == maxSamples {
		samples = slices.Delete(samples, 0, 1)
	}
	c.bySource[source] = append(samples, s)
}

func (c *clocks) accepted(p *ingress.Proven) {
	if p.Source.Verifier.Scheme().SignsAfresh() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.add(p.Source.Name, sample{at: p.At, signedAt: p.SignedAt})
	}
}

// refused takes a genuine request that was outside the window. Anyone can send
// a captured one, so each counts once, and none while others are being accepted.
func (c *clocks) refused(r *ingress.Refusal) {
	if !r.Source.Verifier.Scheme().SignsAfresh() {
		return
	}
	s := sample{at: r.Request.At, signedAt: r.SentAt, refused: sha256.Sum256(r.Request.Body)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.ContainsFunc(c.bySource[r.Source.Name], func(old sample) bool {
		return old.refused == s.refused && old.signedAt.Equal(s.signedAt) || old.refused == [sha256.Size]byte{} && s.at.Sub(old.at) < time.Minute
	}) {
		c.add(r.Source.Name, s)
	}
}

// median returns no samples if there are too few to go by.
func (c *clocks) median(source string, refusedToo bool) (offset time.Duration, samples int) {
	offsets, now := make([]time.Duration, 0, maxSamples), time.Now()
	c.mu.Lock()
	for _, s := range c.bySource[source] {
		if now.Sub(s.at) < sampleLife && (refusedToo || s.refused == [sha256.Size]byte{}) {
			offsets = append(offsets, s.offset(now))
		}
	}
	c.mu.Unlock()
	if len(offsets) < minSamples {
		return 0, 0
	}
	slices.Sort(offsets)
	return offsets[len(offsets)/2], len(offsets)
}

// usualOffset is how old a source's fresh requests look, past the second that a
// timestamp rounds away. Refused ones are left out, since a stranger can send those.
func (c *clocks) usualOffset(source string) time.Duration {
	offset, _ := c.median(source, false)
	return offset.Truncate(time.Second)
}

// slowestReading keeps a slow answer from passing for a wrong clock.
const slowestReading = time.Second

func (w *Watch) readStoreClock(ctx context.Context) error {
	before := time.Now()
	theirs, err := w.store.Now(ctx)
	if took := time.Since(before); err == nil && took < slowestReading {
		w.clocks.storeOffset.Store(int64(before.Add(took / 2).Round(0).Sub(theirs)))
	}
	return err
}

// self returns what this node says of itself.
func (w *Watch) self() model.Node {
	plan := w.plan.Load()
	n := model.Node{
		ID: w.id, Name: plan.Node, StartedAt: w.startedAt.UTC(), ClockOffsetMS: time.Duration(w.clocks.storeOffset.Load()).Milliseconds(),
		Verifies: plan.Verifies || w.meter.verified.Load(), MasterKeys: w.Keys.Masters(), KeyRevision: w.Keys.Revision(),
	}
	for _, s := range plan.Sources {
		if s.Verifier.Scheme().SignsAfresh() && n.Verifies {
			offset, samples := w.clocks.median(s.Name, true)
			n.Sources = append(n.Sources, model.SourceOffset{
				Source: s.Name, OffsetMS: offset.Milliseconds(), Samples: samples, WindowMS: s.Verifier.Tolerance().Milliseconds(),
			})
		}
	}
	return n
}

// Nodes returns the running nodes, this one first.
func (w *Watch) Nodes(ctx context.Context) ([]model.Node, error) {
	others, err := w.store.OtherNodes(ctx, w.id)
	return append([]model.Node{w.self()}, others...), err
}

func (w *Watch) report(ctx context.Context) error {
	err := w.readStoreClock(ctx)
	self := w.self()
	var offsets []telemetry.Sample
	for _, s := range self.Sources {
		if s.Samples > 0 {
			offsets = append(offsets, telemetry.Sample{Value: float64(s.OffsetMS) / 1000, Labels: []string{s.Source}})
		}
	}
	w.telemetry.Gauges.SourceOffset.Replace(offsets)
	w.telemetry.Gauges.ClockOffset.Replace([]telemetry.Sample{{Value: float64(self.ClockOffsetMS) / 1000}})
	if err != nil {
		return err
	}
	return w.store.ReportNode(ctx, self)
}

// newPulse returns the job that takes up changed keys, and reports to the other
// nodes when it has, or when a report is due.
func (w *Watch) newPulse() func(context.Context) error {
	var reportedAt time.Time
	var reported int64
	return func(ctx context.Context) error {
		if err := w.Keys.Refresh(ctx); err != nil {
			return err
		}
		revision := w.Keys.Revision()
		if w.store.Shared() && revision == reported && time.Since(reportedAt) < model.NodeTTL/5 {
			return nil
		}
		if err := w.report(ctx); err != nil {
			return err
		}
		reportedAt, reported = time.Now(), revision
		return nil
	}
}

func checkClocks(_ context.Context, s *situation) (all []finding, _ error) {
	relative := func(ms int64) string {
		if ms < 0 {
			return span(time.Duration(-ms)*time.Millisecond) + " behind"
		}
		return span(time.Duration(ms)*time.Millisecond) + " ahead of"
	}
	limit := s.Thresholds.ClockSkew.Milliseconds()
	for i, n := range s.nodes {
		// Each node judges its own, as another's report may be a few seconds old.
		other := i > 0
		if other || max(n.ClockOffsetMS, -n.ClockOffsetMS) > limit {
			all = append(all, finding{
				name: clockSkew, subject: "node " + n.Name, unsure: other,
				summary:  fmt.Sprintf("The clock of node %s is %s the store's.", n.Name, relative(n.ClockOffsetMS)),
				nextStep: "Mend time synchronisation on that node, or on the database if every node is named. Compare them with: postern status",
			})
		}
		for _, o := range n.Sources {
			// After a restart there are no samples, which is no sign that all is well.
			unsure := other || o.Samples == 0 && time.Since(n.StartedAt) < sampleLife
			if unsure || max(o.OffsetMS, -o.OffsetMS) > min(limit, o.WindowMS/2) {
				all = append(all, finding{
					name: clockSkew, subject: "node " + n.Name + ", source " + o.Source, source: o.Source, unsure: unsure,
					summary: fmt.Sprintf("The clock of node %s is %s the times that %s signs. At %s, genuine callbacks are refused.",
						n.Name, relative(o.OffsetMS), o.Source, span(time.Duration(o.WindowMS)*time.Millisecond)),
					nextStep: "Compare that node's clock with a true one. If it is right, the sender's is wrong, or someone is replaying old requests. " +
						"If it was wrong, mend it, and admit what was refused with: postern rejections recover --source " + o.Source + " --clock-error DURATION",
				})
			}
		}
	}
	return all, nil
}
