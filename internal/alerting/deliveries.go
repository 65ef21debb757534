package alerting

import (
	"context"
	"errors"
	"fmt"
	"net/http"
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
		if err := errors.Join(r.checkDeadLetters(ctx, b), r.checkBacklog(ctx, b)); err != nil {
			return err
		}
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
	return finding{
		name: alert, subject: "destination " + route.String(), source: route.Source, summary: summary,
		nextStep: strings.ReplaceAll(nextStep, " ROUTE ", " --source "+route.Source+" --destination "+route.Destination+" "),
		about:    model.AlertTarget{Destination: route.Destination},
	}
}

// lastFailure leaves out the text of a nack, which may quote the payload, because an alert goes to the log and to
// channels. A destination that this node does not have may be one that is pulled.
func (r *round) lastFailure(ctx context.Context, route model.Route, state model.DeliveryState) (model.FailedDelivery, error) {
	failure, err := r.Query.LastFailure(ctx, route, state)
	d := r.gateway.Destination(route)
	if (d == nil || d.Pull != nil) && !failure.Damaged && failure.Error != model.LeaseRanOut {
		failure.Error = ""
	}
	return failure, err
}

// showFailure adds a failed delivery to a finding, as its evidence. It does nothing if there is none.
func (f *finding) showFailure(failure model.FailedDelivery) {
	if failure.Event == "" {
		return
	}
	f.about.Event = failure.Event
	if failure.Error != "" {
		f.summary += " The last error: " + failure.Error
	}
	f.nextStep = "See one of them with: postern events show " + failure.Event + ". " + f.nextStep
}

func discardCommand(failure model.FailedDelivery, route model.Route) string {
	return "postern events discard " + failure.Event + " --destination " + route.Destination
}

func (r *round) isOrphan(b model.Backlog) bool {
	return r.gateway.Destination(b.Route) == nil && !b.HasNode
}

func orphanAdvice(route model.Route) string {
	return "Configure the destination again, under its name or with renamed_from. Or drop its deliveries with: " +
		"postern destinations remove --source " + route.Source + " " + route.Destination + " --force"
}

func (r *round) checkDeadLetters(ctx context.Context, b model.Backlog) error {
	if b.Dead == 0 {
		return nil
	}
	failure, err := r.lastFailure(ctx, b.Route, model.Dead)
	f := routeFinding(b.Route, spec.DeadLetters,
		fmt.Sprintf("Deliveries to %s that have used up their retries, or are damaged: %d.", b.Route, b.Dead),
		"List them with: postern events list ROUTE --state dead. "+
			"Once the app can take them: postern events redeliver ROUTE --state dead")
	switch {
	case r.isOrphan(b):
		f.nextStep = "No node has this destination, so they cannot be redelivered yet. " + orphanAdvice(b.Route)
	case failure.Damaged:
		f.nextStep = "They are damaged in the store, so they must be repaired first. That command says how."
	case failure.Event != "":
		f.nextStep += ". To give that one up: " + discardCommand(failure, b.Route)
	}
	f.showFailure(failure)
	r.report(f)
	return err
}

func (r *round) checkBacklog(ctx context.Context, b model.Backlog) error {
	if b.Pending == 0 {
		return nil
	}
	if r.isOrphan(b) {
		r.report(routeFinding(b.Route, spec.DeliveriesOrphaned,
			fmt.Sprintf("No node has the destination %s. Deliveries that wait for it: %d.", b.Route, b.Pending),
			orphanAdvice(b.Route)))
		return nil
	}
	limits, failures := r.gateway.Alerts, r.recent.Streaks[b.String()].Failures
	if time.Since(b.Oldest) > limits.BacklogAge {
		advice := "If the app is only slow, raise concurrency or rate_limit."
		if d := r.gateway.Destination(b.Route); d != nil && d.Pull != nil {
			advice = "Consumers pull this destination, so check that one is running. If it is only slow, raise its max, or run more."
		}
		f := routeFinding(b.Route, spec.BacklogGrowing,
			fmt.Sprintf("Deliveries that wait for %s: %d, the oldest since %s.", b.Route, b.Pending, utc(b.Oldest)),
			"See why they wait with: postern events list ROUTE --state pending. "+advice)
		r.adviseOnHolds(&f, b.Route)
		// A redelivery or a recovery queues old events, and a working app soon takes those.
		f.delay = min(limits.BacklogAge, time.Minute)
		r.report(f)
	}
	failing := failures >= int64(limits.DeliveryFailures)
	if !failing && traffic.FailedAttempts(r.recent, b.Route) == 0 {
		return nil
	}
	f := routeFinding(b.Route, spec.DestinationFailing,
		fmt.Sprintf("The last %d attempts at %s have failed. Deliveries that wait: %d.", failures, b.Route, b.Pending),
		"Fix the app. Nothing is lost while retries remain. List what waits with: postern events list ROUTE --state pending")
	r.adviseOnHolds(&f, b.Route)
	// One success between failures does not show that the destination works again.
	f.unsure = !failing
	failure, err := r.lastFailure(ctx, b.Route, model.Pending)
	f.showFailure(failure)
	r.report(f)
	return err
}

// adviseOnHolds replaces a finding's advice if delivery is held, because nothing else helps until the holds end.
func (r *round) adviseOnHolds(f *finding, route model.Route) {
	var steps []string
	endless := false
	for _, h := range r.holds {
		if h.Covers(route) {
			steps = append(steps, fmt.Sprintf("Delivery is %s. End that with: %s.", h.Kind, liftCommand(h)))
			endless = endless || h.Until.IsZero()
		}
	}
	if d := r.gateway.Destination(route); d != nil && d.Paused {
		steps = append(steps, "The configuration pauses this destination, and no command ends that. Remove paused there.")
		endless = true
	}
	if len(steps) > 0 {
		f.nextStep = strings.Join(steps, " ")
	}
	if endless {
		f.clears = notByItself + "delivery is no longer held, and the app has taken what waits."
	}
}

func liftCommand(h model.Hold) string {
	switch {
	case h.Kind == model.Quarantined:
		return "postern sources release --source " + h.Source
	case h.Destination == "":
		return "postern sources resume --source " + h.Source
	}
	return "postern sources resume --source " + h.Source + " --destination " + h.Destination
}

// checkHolds reports the sources in quarantine, and the destinations that have answered 410 Gone.
func (r *round) checkHolds(ctx context.Context) (err error) {
	for _, h := range r.holds {
		switch h.Kind {
		case model.Quarantined:
			r.reportQuarantine(h)
		case model.Disabled:
			err = errors.Join(err, r.reportDisabled(ctx, h))
		case model.Paused:
		}
	}
	return err
}

func (r *round) reportQuarantine(h model.Hold) {
	f := sourceFinding(h.Source, spec.SourceQuarantined, "", "See who is sending with the log's remote_addr, "+
		"and what is held with: postern events list SOURCE --state pending. Then: "+liftCommand(h))
	until := "it is released"
	if !h.Until.IsZero() {
		until = utc(h.Until)
		f.clears, f.clearsAt = byItself+"at "+until+", when the quarantine ends.", h.Until
	}
	f.summary = fmt.Sprintf("%s is in quarantine until %s. Its events are stored and acknowledged, and not delivered.",
		h.Source, until)
	if h.Reason != "" {
		f.summary += " Why: " + h.Reason
	}
	r.report(f)
}

func (r *round) reportDisabled(ctx context.Context, h model.Hold) error {
	route := model.Route{Source: h.Source, Destination: h.Destination}
	f := routeFinding(route, spec.DestinationDisabled,
		fmt.Sprintf("%s answered 410 Gone at %s, so nothing more is sent to it. Its events are stored, and wait.",
			route, utc(h.Since)),
		"Correct the app or the url, then run: "+liftCommand(h))
	failure, err := r.Query.LastFailure(ctx, route, model.Pending)
	if failure.HTTPStatus == http.StatusGone {
		f.about.Event = failure.Event
		f.nextStep += ". If the app answers 410 to one event only, first discard that event with: " +
			discardCommand(failure, route)
	}
	r.report(f)
	return err
}
