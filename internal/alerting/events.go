package alerting

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

func (r *round) checkSuspects(ctx context.Context) error {
	sources, err := r.Query.OpenSuspects(ctx)
	for _, s := range sources {
		summary := fmt.Sprintf("Duplicates at %s that may really be other events, and have not been delivered: %d.",
			s.Source, s.Count)
		ifRetries := "If they are retries"
		if len(s.Differs) > 0 {
			summary += fmt.Sprintf(" They differ from the first event in: %s.", strings.Join(s.Differs, ", "))
			ifRetries += ", add those fields to varies, and run"
		}
		f := sourceFinding(s.Source, spec.SuspectDuplicates, summary,
			"Compare them with: postern events list SOURCE --suspects, and postern events show "+s.Example+". "+
				"If they are other events: postern events redeliver SOURCE --suspects. "+
				ifRetries+": postern events discard SOURCE --suspects")
		f.about.Event = s.Example
		r.report(f)
	}
	return err
}

// filteredInARow events that no destination takes suggest a mistake in a where. They are acknowledged, and later pruned, so
// nothing else would tell the operator.
const filteredInARow = 10

func (r *round) checkFilters(ctx context.Context) error {
	for _, s := range r.gateway.Sources {
		if !slices.ContainsFunc(s.Destinations, func(d spec.Destination) bool { return d.Where != nil }) {
			continue
		}
		run, err := r.Query.FilteredRun(ctx, s.Name)
		if err != nil {
			return err
		}
		if run.Events < filteredInARow {
			continue
		}
		f := sourceFinding(s.Name, spec.EventsFiltered,
			fmt.Sprintf("No destination of %s has taken any of its last %d events, because of where.", s.Name, run.Events),
			"See the reason with: postern events show "+run.Latest+". If where is wrong, correct it, and run: "+
				"postern events redeliver SOURCE --state filtered. Filtered events are pruned after "+span(r.gateway.Retention)+".")
		f.about.Event = run.Latest
		r.report(f)
	}
	return nil
}

func (r *round) checkDamage(ctx context.Context) error {
	sources, err := r.Query.Damages(ctx)
	for _, d := range sources {
		f := sourceFinding(d.Source, spec.EventDamaged,
			fmt.Sprintf("Events of %s that are damaged in the store, and are not being delivered: %d.",
				d.Source, d.Events),
			"See one with: postern events show "+d.Example+". "+
				"It says how to repair it, mostly by the provider's resend. Then check the store's disk.")
		f.about.Event = d.Example
		r.report(f)
	}
	return err
}

// Postern cannot tell when lost events have been sent again, so the alert is lowered and resolved after fixed times.
const lossCriticalFor, lossReportedFor = time.Hour, 24 * time.Hour

func (r *round) checkLosses(ctx context.Context) error {
	now, err := r.Now(ctx)
	if err != nil {
		return err
	}
	loss, found, err := r.LastLoss(ctx, now.Add(-lossReportedFor))
	if !found {
		return err
	}
	f := finding{
		name: spec.StoreLostCommits, subject: "store",
		summary: fmt.Sprintf("At %s the store was found to lack commits, so acknowledged events may be missing. %s",
			utc(loss.NoticedAt), loss.Cause),
		nextStep: "Ask each provider to send again the events from before that time. " +
			"Those that are still stored are recognised. For a source with a lookup, run postern payments sync with --restate.",
		clearsAt: loss.NoticedAt.Add(lossReportedFor),
	}
	if now.Sub(loss.NoticedAt) > lossCriticalFor {
		f.severity = warning
	}
	r.report(f)
	return nil
}

// The oldest namedPayments stuck payments of a source have an alert each. The rest share one alert.
const namedPayments = 10

func (r *round) checkPayments(ctx context.Context) error {
	var counts []telemetry.Sample
	for _, s := range r.gateway.Sources {
		if s.Reconcile.After == 0 {
			continue
		}
		count, oldest, err := r.StuckPayments(ctx, s.Name, namedPayments)
		if err != nil {
			return err
		}
		counts = append(counts, telemetry.Sample{Value: float64(count), Labels: []string{s.Name}})
		for _, p := range oldest {
			payment := fmt.Sprintf("%s %q", cmp.Or(p.Kind, "payment"), p.Name)
			f := sourceFinding(s.Name, spec.PaymentStuck,
				fmt.Sprintf("The %s of %s was first seen at %s, and is still %q.",
					payment, s.Name, utc(p.FirstSeen), p.Status), "")
			f.subject, f.about.Payment = payment+" of source "+s.Name, p.Cursor
			f.nextStep = stuckAdvice(p)
			r.report(f)
		}
		if count > len(oldest) {
			r.reportSource(s.Name, spec.PaymentStuck,
				fmt.Sprintf("%d payments of %s have had no final status for over %s.",
					count, s.Name, span(s.Reconcile.After)),
				"List them with: postern payments list SOURCE --state stuck. "+
					"Look for refused callbacks with: postern rejections list SOURCE. "+
					"If they are only abandoned, set reconcile.url to have your service settle them.")
		}
	}
	r.Telemetry.Gauges.Stuck.Replace(counts)
	return nil
}

func stuckAdvice(p model.Payment) string {
	command := paymentCommand(p.Source, p.Kind, p.Name)
	return "See it with: " + command("show", "") + ". Look it up at the provider, and have its callback sent again. " +
		"Or record its final status with: " + command("settle", " --status STATUS")
}
