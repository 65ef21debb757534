package alerting

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/nodes"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/traffic"
)

const (
	// A quiet source alerts after signature_failures/streakShare wrong signatures in a row, if the last one came within
	// streakWindows windows. With the defaults, that is 3 in a row, the last within an hour.
	streakShare, streakWindows = 3, 12
	// The alert needs one in slowShare acknowledgements to be slow, and at least fewestSlow of them.
	slowShare, fewestSlow = 20, 5
	// It is normal for a provider to send one in usualDuplicates events twice.
	usualDuplicates = 10
)

func (r *round) checkTraffic(context.Context) error {
	for _, source := range r.gateway.Sources {
		t := traffic.Of(r.recent, source.Name)
		r.checkSignatures(source.Name, t)
		r.checkUnexpectedValues(source.Name, t)
		r.checkSource(&source, t)
	}
	for _, api := range r.gateway.ServedAPIs() {
		r.checkAPI(api.Name)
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

// badSignatures leaves out the invalid requests whose signature was correct. Those have alerts of their own.
func badSignatures(t traffic.Traffic) int64 { return t.Invalid - t.ExpiredKey - t.Unexpected }

func (r *round) checkSignatures(name string, t traffic.Traffic) {
	limits, streak := r.gateway.Alerts, r.recent.Streaks[name]
	longStreak := streak.Failures >= int64(max(limits.SignatureFailures/streakShare, 1))
	var summary string
	switch {
	case badSignatures(t) >= int64(limits.SignatureFailures):
		summary = fmt.Sprintf("%s refused %d requests for their signature in the last %s, and accepted %d.",
			name, badSignatures(t), span(limits.Window), t.New+t.Duplicates)
	case longStreak && r.recent.Now.Sub(streak.FailedAt) < streakWindows*limits.Window:
		summary = fmt.Sprintf("%s has refused %d signatures in a row, and accepted none since %s.",
			name, streak.Failures, utc(streak.WorkedAt))
	default:
		return
	}
	r.reportSource(name, spec.SignatureFailures, summary,
		"Find the cause with: postern rejections list SOURCE, and postern rejections show ID. "+
			"If the key is wrong, correct it, then: postern rejections recover SOURCE")
}

// checkUnexpectedValues reports genuine requests that were refused for their content. A few may be test events. Many,
// with none accepted, suggest that the expect setting is wrong.
func (r *round) checkUnexpectedValues(name string, t traffic.Traffic) {
	if t.Unexpected == 0 {
		return
	}
	accepted := t.New + t.Duplicates
	f := sourceFinding(name, spec.UnexpectedValues,
		fmt.Sprintf("%s refused %d genuine requests in the last %s, and accepted %d. "+
			"They do not match the expect setting (test events often do not), or they ask for a decision, "+
			"or they repeat a stored request with other values.",
			name, t.Unexpected, span(r.gateway.Alerts.Window), accepted),
		"See why with: postern rejections list SOURCE --reason unexpected_value. "+
			"If they are meant for another URL, change that at the provider. "+
			"If expect is wrong, correct it, then: postern rejections recover SOURCE")
	if accepted == 0 && t.Unexpected >= int64(r.gateway.Alerts.SignatureFailures) {
		f.severity = critical
	}
	r.report(f)
}

func (r *round) checkSource(s *spec.Source, t traffic.Traffic) {
	limits, window := r.gateway.Alerts, span(r.gateway.Alerts.Window)
	if t.ExpiredKey > 0 {
		r.reportSource(s.Name, spec.ExpiredKeyInUse,
			fmt.Sprintf("%s refused %d genuine requests in the last %s, "+
				"because their key is outside its dates or retired.", s.Name, t.ExpiredKey, window),
			"Unless the key has leaked, give the provider the new one, and run: postern keys extend SOURCE --id ID, "+
				"then: postern rejections recover SOURCE")
	}
	if t.Replays+t.Untimely+max(0, t.Duplicates-t.New/usualDuplicates) >= int64(limits.Replays) {
		r.reportSource(s.Name, spec.ReplayBurst,
			fmt.Sprintf("In the last %s, %s got %d replays, %d duplicates and %d genuine requests outside the time "+
				"window. None was delivered.", window, s.Name, t.Replays, t.Duplicates, t.Untimely),
			"If the provider is not resending, someone has captured requests: find them by remote_addr in the log, "+
				"and set allow_ips. If the requests are outside the window, check clocks with: postern status")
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
				"Look for rejected requests with: postern rejections list SOURCE")
	}
}

func (r *round) checkAPI(name string) {
	limits, t := r.gateway.Alerts, traffic.Of(r.recent, traffic.APISubject(name))
	check := func(n int64, threshold int, alert, what, nextStep string) {
		if n >= int64(threshold) {
			summary := fmt.Sprintf("The API %s refused %d %s in the last %s.", name, n, what, span(limits.Window))
			r.report(finding{name: alert, subject: "API " + name, summary: summary, nextStep: nextStep})
		}
	}
	check(badSignatures(t), limits.SignatureFailures, spec.SignatureFailures, "requests for their key or signature",
		"Find the caller by client and remote_addr in the log, and compare its key with: postern keys list --api "+name)
	check(t.ExpiredKey, 1, spec.ExpiredKeyInUse, "genuine requests signed with an expired or retired key",
		"Find the client in the log and give it the new key. "+
			"Unless the key has leaked: postern keys extend --api "+name+" --client CLIENT --id ID")
	check(t.Replays+t.Untimely, limits.Replays, spec.ReplayBurst,
		"genuine requests as replayed or outside the time window",
		"Find the caller by remote_addr in the log. A client must sign each retry again, and its clock must be "+
			"correct. If the caller is not a client, it has captured requests.")
}

func (r *round) checkClocks(context.Context) error {
	limit := r.gateway.Alerts.ClockSkew.Milliseconds()
	for i, n := range r.nodes {
		// Each node checks only its own clock, because another node's report may be a few seconds old.
		other := i > 0
		if other || max(n.ClockOffsetMS, -n.ClockOffsetMS) > limit {
			r.report(finding{
				name: spec.ClockSkew, subject: "node " + n.Name, unsure: other,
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
			r.report(finding{
				name: spec.ClockSkew, subject: "node " + n.Name + ", source " + o.Source,
				source: o.Source, unsure: unsure,
				summary: fmt.Sprintf("The clock of node %s is %s the times that %s signs. "+
					"At %s, genuine callbacks are refused.",
					n.Name, aheadOrBehind(o.OffsetMS), o.Source, span(time.Duration(o.WindowMS)*time.Millisecond)),
				nextStep: "Compare that node's clock with an accurate clock. If it is right, the sender's clock is " +
					"wrong, or someone is replaying old requests. If it was wrong, correct it, and recover the " +
					"requests with: postern rejections recover --source " + o.Source + " --clock-error DURATION",
			})
		}
	}
	return nil
}

func aheadOrBehind(ms int64) string {
	if ms < 0 {
		return span(time.Duration(-ms)*time.Millisecond) + " behind"
	}
	return span(time.Duration(ms)*time.Millisecond) + " ahead of"
}
