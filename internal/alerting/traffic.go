package alerting

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/nodes"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/traffic"
)

const (
	// The alert needs one in slowShare acknowledgements to be slow, and at least fewestSlow of them.
	slowShare, fewestSlow = 20, 5
	// It is normal for a provider to send one in usualDuplicates events twice.
	usualDuplicates = 10
)

func (r *round) checkTraffic(context.Context) error {
	for _, source := range r.gateway.Sources {
		r.checkSource(&source, traffic.Of(r.recent, source.Name))
	}
	for _, api := range r.gateway.ServedAPIs() {
		r.checkAPIReplays(api.Name)
	}
	return nil
}

// reportSource reports a finding about a source. In nextStep, SOURCE stands for the flag that names the source.
func (r *round) reportSource(source, alert, summary, nextStep string) {
	r.report(sourceFinding(source, alert, summary, nextStep))
}

func sourceFinding(source, alert, summary, nextStep string) finding {
	nextStep = strings.ReplaceAll(nextStep, "SOURCE", "--source "+source)
	return finding{name: alert, subject: "source " + source, source: source, summary: summary, nextStep: nextStep}
}

func (r *round) checkSource(s *spec.Source, t traffic.Traffic) {
	limits, window := r.gateway.Alerts, span(r.gateway.Alerts.Window)
	if t.Replays+t.Untimely+max(0, t.Duplicates-t.New/usualDuplicates) >= int64(limits.Replays) {
		r.reportSource(s.Name, spec.ReplayBurst,
			fmt.Sprintf("In the last %s, %s got %d replays, %d duplicates and %d genuine requests outside the time "+
				"window. None was delivered.", window, s.Name, t.Replays, t.Duplicates, t.Untimely),
			replayAdvice(t, window))
	}
	if t.Slow >= max(fewestSlow, (t.New+t.Duplicates+t.Replays)/slowShare) {
		r.reportSource(s.Name, spec.SlowAcknowledgements,
			fmt.Sprintf("In the last %s, %d genuine requests to %s took over %s to commit, or got 503.",
				window, t.Slow, s.Name, span(limits.SlowAck)),
			"Check the store's disk, load and free space, and /readyz on each node. "+
				"Providers that time out send again, and some disable the endpoint.")
	}
	last := r.recent.Streaks[s.Name].WorkedAt
	if s.SilentAfter > 0 && !last.IsZero() && r.recent.Now.Sub(last) > s.SilentAfter {
		r.reportSource(s.Name, spec.SourceSilent,
			fmt.Sprintf("%s has accepted no callback since %s.", s.Name, utc(last)),
			"Check the endpoint in the provider's dashboard, and the path to it: DNS, certificate and load balancer. "+
				"Its path is /hooks/"+s.Name+". Look for rejected requests with: postern rejections list SOURCE")
	}
}

func replayAdvice(t traffic.Traffic, window string) string {
	advice := "If the provider is not resending, someone has captured requests: find them by remote_addr in the log, " +
		"and set allow_ips."
	if t.Untimely > 0 {
		advice += " Requests outside the time window may also come from a wrong clock. Check that with: postern status."
	}
	if t.Replays > 0 {
		advice += " See what was replayed with: postern events list SOURCE --replayed-since " + window
	}
	return advice
}

func (r *round) checkClocks(context.Context) error {
	limit := r.gateway.Alerts.ClockSkew.Milliseconds()
	for i, n := range r.nodes {
		// Each node checks only its own clock, because another node's report may be a few seconds old.
		other := i > 0
		if other || max(n.ClockOffsetMS, -n.ClockOffsetMS) > limit {
			r.report(finding{
				name: spec.ClockSkew, subject: "node " + n.Name, about: model.AlertTarget{Node: n.Name}, unsure: other,
				summary: fmt.Sprintf("The clock of node %s is %s the store's.", n.Name, aheadOrBehind(n.ClockOffsetMS)),
				nextStep: "Fix time synchronisation on that node, or on the database if every node is named. " +
					"Compare them with: postern status",
			})
		}
		for _, o := range n.Sources {
			// After a restart there are no samples. That does not mean that the clock is correct.
			unsure := other || o.Samples == 0 && time.Since(n.StartedAt) < nodes.SampleLife
			if !unsure && max(o.OffsetMS, -o.OffsetMS) <= min(limit, o.WindowMS/2) {
				continue
			}
			f := finding{
				name: spec.ClockSkew, subject: "node " + n.Name + ", source " + o.Source,
				source: o.Source, about: model.AlertTarget{Node: n.Name}, unsure: unsure,
				clears: byItself + "once the source's recent requests agree with the node's clock, or after " +
					span(nodes.SampleLife) + " without a request.",
				summary: fmt.Sprintf("The clock of node %s is %s the times that %s signs. "+
					"At %s, genuine callbacks are refused.",
					n.Name, aheadOrBehind(o.OffsetMS), o.Source, span(time.Duration(o.WindowMS)*time.Millisecond)),
				nextStep: "Compare that node's clock with an accurate clock. If it is right, the sender's clock is " +
					"wrong, or someone is replaying old requests. If it is wrong, correct it.",
			}
			r.adviseClockRecovery(&f, o)
			r.report(f)
		}
	}
	return nil
}

// adviseClockRecovery adds a recovery to a finding, if the clock's error is large enough for requests to be rejected.
func (r *round) adviseClockRecovery(f *finding, o model.SourceOffset) {
	offset := (time.Duration(o.OffsetMS) * time.Millisecond).Abs()
	if offset.Milliseconds() > o.WindowMS && offset <= model.MaxClockError && r.keepsRejections(o.Source) {
		f.about.ClockError = span(offset)
		f.nextStep += r.recovery(o.Source) + " --clock-error " + f.about.ClockError
	}
}

func aheadOrBehind(ms int64) string {
	if ms < 0 {
		return span(time.Duration(-ms)*time.Millisecond) + " behind"
	}
	return span(time.Duration(ms)*time.Millisecond) + " ahead of"
}
