package alerting

import (
	"context"
	"fmt"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

const (
	// An API counts as down after failingCount failures in a row, and failingTime after the first of them.
	failingCount, failingTime = 3, 5 * time.Second
	// lookupLimit is how long a known payment may wait for its lookup.
	lookupLimit = 5 * time.Minute
)

func (r *round) checkLookups(ctx context.Context) error {
	var unconfirmed, hints []telemetry.Sample
	for _, s := range r.gateway.Sources {
		var health model.LookupHealth
		if s.Lookup != nil {
			var err error
			if health, err = r.LookupHealth(ctx, s.Name); err != nil {
				return err
			}
			r.reportFailingLookups(&s, health)
			r.reportLateLookups(s.Name, health)
		}
		unconfirmed = append(unconfirmed, telemetry.Sample{Value: float64(health.Unconfirmed), Labels: []string{s.Name}})
		hints = append(hints, telemetry.Sample{Value: float64(health.Hints), Labels: []string{s.Name}})
	}
	r.Telemetry.Gauges.Unconfirmed.Replace(unconfirmed)
	r.Telemetry.Gauges.Hints.Replace(hints)
	return nil
}

func isFailing(h model.LookupHealth) bool {
	return h.Denied || h.Failures >= failingCount && h.FailingFor >= failingTime
}

func (r *round) reportFailingLookups(s *spec.Source, h model.LookupHealth) {
	if !isFailing(h) {
		return
	}
	cause := fmt.Sprintf("Lookups of %s have failed for %s.", s.Name, span(h.FailingFor.Round(time.Second)))
	step := "Look at the provider's status page, and try its API with: postern check --online."
	if h.Denied {
		cause = fmt.Sprintf("The API key of %s is wrong, or lacks a permission.", s.Name)
		step = "Put the right key into the source's lookup, and try it with: postern check --online."
	}
	meanwhile := paidPaymentsWait(h.Unconfirmed) + " for the API. Raw deliveries still flow."
	if s.Scheme.OnlyHints() {
		meanwhile = fmt.Sprintf("The source has no new events. Its callbacks are kept as hints: %d so far.", h.Hints)
	}
	if h.Unconfirmed > 0 {
		step += " See which payments wait with: postern payments list SOURCE --review not_confirmed"
	}
	f := sourceFinding(s.Name, spec.LookupsFailing,
		fmt.Sprintf("%s %s Everything catches up once the API answers. The last error: %s", cause, meanwhile, h.Error),
		step)
	if h.Denied {
		f.clears = notByItself + "the source has a key that the API accepts."
	}
	r.report(f)
}

func paidPaymentsWait(count int) string {
	if count == 1 {
		return "1 paid payment waits"
	}
	return fmt.Sprintf("%d paid payments wait", count)
}

func (r *round) reportLateLookups(source string, h model.LookupHealth) {
	f := sourceFinding(source, spec.LookupsBehind, "",
		"Raise lookup.rate, if the provider allows more requests. If made-up hints use up the rate, set allow_ips on the source.")
	switch {
	case h.HintsFull:
		f.summary = fmt.Sprintf("The queue of %s is full of hints about unknown payments, so more of those are refused. "+
			"Known payments and registered orders still come first.", source)
		f.nextStep = "Set allow_ips on the source to the provider's addresses. If the hints are genuine, raise lookup.rate."
	case h.UnconfirmedFor >= lookupLimit:
		f.summary = fmt.Sprintf("At %s, %s for the provider's API, for up to %s so far. There is no credit until it answers.",
			source, paidPaymentsWait(h.Unconfirmed), span(h.UnconfirmedFor.Round(time.Minute)))
		f.delay = 15 * time.Second // A payment whose event has just been recovered is old too.
	case h.OverdueFor >= lookupLimit:
		f.summary = fmt.Sprintf("A lookup of a known payment of %s is %s late.", source, span(h.OverdueFor.Round(time.Minute)))
		f.delay = 15 * time.Second // After a restart, what was due in the meantime is late.
	default:
		return
	}
	if isFailing(h) {
		f.nextStep = "The provider's API is failing, so see the alert lookups_failing first. " + f.nextStep
	}
	r.report(f)
}
