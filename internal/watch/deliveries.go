package watch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/telemetry"
)

// checkDeliveries reports every accepted event that is not on its way to a final
// state, whether or not this node has its destination.
func (w *Watch) checkDeliveries(ctx context.Context, s *situation) ([]finding, error) {
	backlogs, err := w.store.Backlogs(ctx)
	if err != nil {
		return nil, err
	}
	var all []finding
	for _, b := range backlogs {
		all = append(all, s.checkBacklog(b)...)
	}
	var kept []telemetry.Sample
	for _, source := range s.Sources {
		bytes, err := w.store.RejectionBytes(ctx, source.Name)
		if err != nil {
			return nil, err
		}
		kept = append(kept, telemetry.Sample{Value: float64(bytes), Labels: []string{source.Name}})
	}
	w.telemetry.Gauges.RejectionBytes.Replace(kept)
	return all, nil
}

func (s *situation) checkBacklog(b model.Backlog) (all []finding) {
	limits, streak, condition := s.Thresholds, s.recent.Streaks[b.String()], s.Condition(b.Route)
	flags := fmt.Sprintf("--source %s --destination %s", b.Source, b.Destination)
	add := func(holds bool, f finding) {
		if f.subject, f.source = "destination "+b.String(), b.Source; holds {
			all = append(all, f)
		}
	}
	add(b.Dead > 0, finding{
		name: deadLetters, summary: fmt.Sprintf("Deliveries to %s that have used up their retries, or are damaged: %d.", b.Route, b.Dead),
		nextStep: fmt.Sprintf("See why with: postern events list %[1]s --state dead, and postern events show ID. Once the app can take them: postern events redeliver %[1]s --state dead. Give one up with: postern events discard ID", flags),
	})
	if b.Pending == 0 {
		return all
	}
	orphaned := condition == "" && !b.HasNode
	add(orphaned, finding{
		name: deliveriesOrphaned, summary: fmt.Sprintf("No node has the destination %s. Deliveries that wait for it: %d.", b.Route, b.Pending),
		nextStep: fmt.Sprintf("Configure it again, under its name or with renamed_from, and they resume. Or drop them with: postern destinations remove --source %s %s --force", b.Source, b.Destination),
	})
	// A success between failures is no sign that it is mended.
	failing := streak.Failures >= int64(limits.DeliveryFailures)
	add(!orphaned && (failing || s.recent.Counts[model.Counter{Subject: b.String(), Series: seriesFailed}] > 0), finding{
		name: destinationFailing, unsure: !failing, summary: fmt.Sprintf("The last %d attempts at %s have failed. Deliveries that wait: %d.", streak.Failures, b.Route, b.Pending),
		nextStep: fmt.Sprintf("See its answers with: postern events list %s --state pending, and postern events show ID. Nothing is lost while retries remain.", flags),
	})
	backlog := finding{
		// A redelivery or a recovery queues old events, which a working app soon takes.
		name: backlogGrowing, patience: min(limits.BacklogAge, time.Minute),
		summary:  fmt.Sprintf("Deliveries that wait for %s: %d, the oldest since %s.", b.Route, b.Pending, utc(b.Oldest)),
		nextStep: fmt.Sprintf("See what holds them with: postern events list %s --state pending. If the app is only slow, raise concurrency or rate_limit.", flags),
	}
	if i := slices.IndexFunc(s.holds, func(h model.Hold) bool { return h.Covers(b.Route) }); i >= 0 || condition == "paused" {
		backlog.nextStep = "Delivery is paused, disabled or in quarantine. See which with: postern sources list, and postern destinations list"
	}
	add(!orphaned && time.Since(b.Oldest) > limits.BacklogAge, backlog)
	return all
}

// checkDisabled reports the destinations that have answered 410 Gone.
func checkDisabled(_ context.Context, s *situation) (all []finding, _ error) {
	for _, h := range s.holds {
		if h.Kind != model.Disabled {
			continue
		}
		route := model.Route{Source: h.Source, Destination: h.Destination}
		all = append(all, finding{
			name: destinationDisabled, subject: "destination " + route.String(), source: h.Source,
			summary: fmt.Sprintf("%s answered 410 Gone at %s, so nothing more is sent to it. Its events are stored, and wait.", route, utc(h.Since)),
			nextStep: fmt.Sprintf("Correct the app or the url, then run: postern sources resume --source %s --destination %s. "+
				"If the app answers 410 to one event only, first give that one up with: postern events discard ID", h.Source, h.Destination),
		})
	}
	return all, nil
}
