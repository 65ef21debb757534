package watch

import (
	"context"
	"fmt"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/yamlread"
)

func span(d time.Duration) string { return yamlread.FormatDuration(d) }

func utc(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Traffic is the requests of one source or API, on all nodes, in the last window.
type Traffic struct {
	New        int64 `json:"new"`
	Duplicates int64 `json:"duplicates"`
	Replays    int64 `json:"replays"`
	// Invalid ones were refused for any reason but time, and Untimely ones for that.
	Invalid  int64 `json:"invalid"`
	Untimely int64 `json:"untimely"`

	expiredKey, unexpected, slow int64
}

// badSignatures leaves out the invalid requests whose signature held. Those have alerts of their own.
func (t Traffic) badSignatures() int64 { return t.Invalid - t.expiredKey - t.unexpected }

// TrafficOf picks out one source's.
func TrafficOf(r model.RecentCounts, subject string) Traffic {
	n := func(series string) int64 { return r.Counts[model.Counter{Subject: subject, Series: series}] }
	return Traffic{
		n(seriesNew), n(seriesDuplicate), n(seriesReplay), n(seriesInvalid), n(seriesUntimely),
		n(seriesExpiredKey), n(seriesUnexpected), n(seriesSlow),
	}
}

// Recent returns the counts of the window that alerts are judged on, and its length.
func (w *Watch) Recent(ctx context.Context) (model.RecentCounts, time.Duration, error) {
	window := w.plan.Load().Thresholds.Window
	recent, err := w.store.RecentCounts(ctx, window)
	return recent, window, err
}

const (
	// Where callbacks are few, a third of a surge is enough if none came between.
	// That holds for quietWindows after the last.
	quietShare, quietWindows = 3, 12
	// One in slowShare acknowledgements must be slow, and at least fewestSlow.
	slowShare, fewestSlow = 20, 5
	// Providers send one event in usualDuplicates again as a matter of course.
	usualDuplicates = 10
)

func checkTraffic(_ context.Context, s *situation) (all []finding, _ error) {
	for _, source := range s.Sources {
		all = append(all, s.checkSource(source)...)
	}
	for _, api := range s.APIs {
		all = append(all, s.checkAPI(api)...)
	}
	for _, h := range s.holds {
		if h.Kind != model.Quarantined {
			continue
		}
		f := finding{
			name: sourceQuarantined, subject: "source " + h.Source, source: h.Source,
			summary:  h.Source + " is in quarantine until it is released. Its events are stored and acknowledged, and not delivered.",
			nextStep: fmt.Sprintf("See who is sending with the log's remote_addr, and what is held with: postern events list --source %[1]s --state pending. Then: postern sources release --source %[1]s", h.Source),
		}
		if !h.Until.IsZero() {
			f.summary = fmt.Sprintf("%s is in quarantine until %s. Its events are stored and acknowledged, and not delivered.", h.Source, utc(h.Until))
		}
		if h.Reason != "" {
			f.summary += " Why: " + h.Reason
		}
		all = append(all, f)
	}
	return all, nil
}

func (s *situation) checkSource(source Source) (all []finding) {
	name, limits := source.Name, s.Thresholds
	t, streak, window := TrafficOf(s.recent, name), s.recent.Streaks[name], span(limits.Window)
	add := func(holds bool, alert, summary, nextStep string) {
		if holds {
			all = append(all, finding{name: alert, subject: "source " + name, source: name, summary: summary, nextStep: nextStep})
		}
	}
	surge := t.badSignatures() >= int64(limits.SignatureFailures)
	refused := fmt.Sprintf("%s refused %d requests for their signature in the last %s, and accepted %d.",
		name, t.badSignatures(), window, t.New+t.Duplicates)
	if !surge {
		refused = fmt.Sprintf("%s has refused %d signatures in a row, and accepted none since %s.", name, streak.Failures, utc(streak.WorkedAt))
	}
	add(surge || streak.Failures >= int64(max(limits.SignatureFailures/quietShare, 1)) && s.recent.Now.Sub(streak.FailedAt) < quietWindows*limits.Window,
		signatureFailures, refused,
		fmt.Sprintf("Find the cause with: postern rejections list --source %[1]s, and postern rejections show ID. If the key is wrong, mend it, then: postern rejections recover --source %[1]s", name))
	add(t.expiredKey > 0, expiredKeyInUse,
		fmt.Sprintf("%s refused %d genuine requests in the last %s, because their key is outside its dates or retired.", name, t.expiredKey, window),
		fmt.Sprintf("Unless the key has leaked, give the provider the new one, and run: postern keys extend --source %[1]s --id ID, then: postern rejections recover --source %[1]s", name))
	add(t.Replays+t.Untimely+max(0, t.Duplicates-t.New/usualDuplicates) >= int64(limits.Replays), replayBurst,
		fmt.Sprintf("In the last %s, %s got %d replays, %d duplicates and %d genuine requests outside the time window. None was delivered.", window, name, t.Replays, t.Duplicates, t.Untimely),
		"If the provider is not resending, someone holds captured requests: find them by remote_addr in the log, and set allow_ips. If the requests are outside the window, check clocks with: postern status")
	add(t.slow >= max(fewestSlow, (t.New+t.Duplicates+t.Replays)/slowShare), slowAcknowledgements,
		fmt.Sprintf("In the last %s, %d genuine requests to %s took over %s to commit, or got 503.", window, t.slow, name, span(limits.SlowAck)),
		"Check the store's disk, load and free space, and /readyz on each node. Providers that time out send again, and some disable the endpoint.")
	add(source.SilentAfter > 0 && !streak.WorkedAt.IsZero() && s.recent.Now.Sub(streak.WorkedAt) > source.SilentAfter, sourceSilent,
		fmt.Sprintf("%s has accepted no callback since %s.", name, utc(streak.WorkedAt)),
		fmt.Sprintf("Check the endpoint in the provider's dashboard, and the path to it: DNS, certificate and load balancer. Look for refusals with: postern rejections list --source %s", name))
	return all
}

// checkExpectations reports genuine requests that were refused for their content.
// A few may be test events. Many, with none accepted, suggest that expect is wrong.
func checkExpectations(_ context.Context, s *situation) (all []finding, _ error) {
	for _, source := range s.Sources {
		t := TrafficOf(s.recent, source.Name)
		if t.unexpected == 0 {
			continue
		}
		accepted := t.New + t.Duplicates
		f := finding{
			name: unexpectedValues, subject: "source " + source.Name, source: source.Name,
			summary: fmt.Sprintf("%s refused %d genuine requests in the last %s, and accepted %d. "+
				"They lack a value that expect pins, as test events may, or they ask for a decision.",
				source.Name, t.unexpected, span(s.Thresholds.Window), accepted),
			nextStep: fmt.Sprintf("See why with: postern rejections list --source %[1]s --reason unexpected_value. "+
				"If they belong elsewhere, point them there at the provider. "+
				"If expect is wrong, mend it, then: postern rejections recover --source %[1]s", source.Name),
		}
		if accepted == 0 && t.unexpected >= int64(s.Thresholds.SignatureFailures) {
			f.severity = critical
		}
		all = append(all, f)
	}
	return all, nil
}

func (s *situation) checkAPI(name string) (all []finding) {
	t, window := TrafficOf(s.recent, apiSubject(name)), span(s.Thresholds.Window)
	add := func(n int64, threshold int, alert, what, nextStep string) {
		if n >= int64(threshold) {
			all = append(all, finding{name: alert, subject: "API " + name, nextStep: nextStep, summary: fmt.Sprintf("The API %s refused %d %s in the last %s.", name, n, what, window)})
		}
	}
	add(t.badSignatures(), s.Thresholds.SignatureFailures, signatureFailures, "requests for their key or signature",
		"Find the caller by client and remote_addr in the log, and compare its key with: postern keys list --api "+name)
	add(t.expiredKey, 1, expiredKeyInUse, "genuine requests signed with an expired or retired key",
		"Find the client in the log and give it the new key. Unless the key has leaked: postern keys extend --api "+name+" --client CLIENT --id ID")
	add(t.Replays+t.Untimely, s.Thresholds.Replays, replayBurst, "genuine requests as replayed or outside the time window",
		"Find the caller by remote_addr in the log. A client must sign each retry afresh, with a right clock; anyone else holds captured requests.")
	return all
}
