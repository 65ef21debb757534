package alerting

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/internal/traffic"
)

// checkDeliveries reports deliveries that are not making progress, also for destinations that this node does not have.
func (r *round) checkDeliveries(ctx context.Context) error {
	backlogs, err := r.Query.Backlogs(ctx)
	if err != nil {
		return err
	}
	for _, b := range backlogs {
		r.checkBacklog(b)
	}
	var kept []telemetry.Sample
	for _, source := range r.gateway.Sources {
		bytes, err := r.RejectionBytes(ctx, source.Name)
		if err != nil {
			return err
		}
		kept = append(kept, telemetry.Sample{Value: float64(bytes), Labels: []string{source.Name}})
	}
	r.Telemetry.Gauges.RejectionBytes.Replace(kept)
	return nil
}

// routeFinding returns a finding about a destination. In nextStep, ROUTE stands for the flags that name it.
func routeFinding(route model.Route, alert, summary, nextStep string) finding {
	nextStep = strings.ReplaceAll(nextStep, "ROUTE", "--source "+route.Source+" --destination "+route.Destination)
	subject := "destination " + route.String()
	return finding{name: alert, subject: subject, source: route.Source, summary: summary, nextStep: nextStep}
}

func (r *round) checkBacklog(b model.Backlog) {
	if b.Dead > 0 {
		r.report(routeFinding(b.Route, spec.DeadLetters,
			fmt.Sprintf("Deliveries to %s that have used up their retries, or are damaged: %d.", b.Route, b.Dead),
			"See why with: postern events list ROUTE --state dead, and postern events show ID. Once the app can take "+
				"them: postern events redeliver ROUTE --state dead. Discard one with: postern events discard ID"))
	}
	if b.Pending == 0 {
		return
	}
	destination := r.gateway.Destination(b.Route)
	if destination == nil && !b.HasNode {
		r.report(finding{
			name: spec.DeliveriesOrphaned, subject: "destination " + b.String(), source: b.Source,
			summary: fmt.Sprintf("No node has the destination %s. Deliveries that wait for it: %d.",
				b.Route, b.Pending),
			nextStep: "Configure it again, under its name or with renamed_from, and they resume. Or drop them with: " +
				"postern destinations remove --source " + b.Source + " " + b.Destination + " --force",
		})
		return
	}
	limits, failures := r.gateway.Alerts, r.recent.Streaks[b.String()].Failures
	failing := failures >= int64(limits.DeliveryFailures)
	if failing || traffic.FailedAttempts(r.recent, b.Route) > 0 {
		f := routeFinding(b.Route, spec.DestinationFailing,
			fmt.Sprintf("The last %d attempts at %s have failed. Deliveries that wait: %d.",
				failures, b.Route, b.Pending),
			"See its answers with: postern events list ROUTE --state pending, and postern events show ID. "+
				"Nothing is lost while retries remain.")
		// One success between failures does not show that the destination works again.
		f.unsure = !failing
		r.report(f)
	}
	if time.Since(b.Oldest) > limits.BacklogAge {
		f := routeFinding(b.Route, spec.BacklogGrowing,
			fmt.Sprintf("Deliveries that wait for %s: %d, the oldest since %s.", b.Route, b.Pending, utc(b.Oldest)),
			"See why they wait with: postern events list ROUTE --state pending. "+
				"If the app is only slow, raise concurrency or rate_limit.")
		held := slices.ContainsFunc(r.holds, func(h model.Hold) bool { return h.Covers(b.Route) })
		if held || destination != nil && destination.Paused {
			f.nextStep = "Delivery is paused, disabled or in quarantine. " +
				"See which with: postern sources list, and postern destinations list"
		}
		// A redelivery or a recovery queues old events, and a working app soon takes those.
		f.delay = min(limits.BacklogAge, time.Minute)
		r.report(f)
	}
}

// checkHolds reports the sources in quarantine, and the destinations that have answered 410 Gone.
func (r *round) checkHolds(context.Context) error {
	for _, h := range r.holds {
		switch h.Kind {
		case model.Quarantined:
			until := "it is released"
			if !h.Until.IsZero() {
				until = utc(h.Until)
			}
			summary := fmt.Sprintf("%s is in quarantine until %s. "+
				"Its events are stored and acknowledged, and not delivered.",
				h.Source, until)
			if h.Reason != "" {
				summary += " Why: " + h.Reason
			}
			r.reportSource(h.Source, spec.SourceQuarantined, summary,
				"See who is sending with the log's remote_addr, and what is held with: "+
					"postern events list SOURCE --state pending. Then: postern sources release SOURCE")
		case model.Disabled:
			route := model.Route{Source: h.Source, Destination: h.Destination}
			r.report(routeFinding(route, spec.DestinationDisabled,
				fmt.Sprintf("%s answered 410 Gone at %s, so nothing more is sent to it. "+
					"Its events are stored, and wait.",
					route, utc(h.Since)),
				"Correct the app or the url, then run: postern sources resume ROUTE. "+
					"If the app answers 410 to one event only, "+
					"first discard that event with: postern events discard ID"))
		case model.Paused:
		}
	}
	return nil
}
