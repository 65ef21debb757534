package watch

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// This file reports acknowledged events that may have been merged, damaged or lost.

func (w *Watch) checkSuspects(ctx context.Context, _ *situation) (all []finding, err error) {
	sources, err := w.store.OpenSuspects(ctx)
	for _, s := range sources {
		summary := fmt.Sprintf("Duplicates at %s that may really be other events, and have not been delivered: %d.", s.Source, s.Count)
		first := ""
		if len(s.Differs) > 0 {
			first = ", add those fields to varies, and run"
			summary += fmt.Sprintf(" They differ from the first event in: %s.", strings.Join(s.Differs, ", "))
		}
		all = append(all, finding{
			name: suspectDuplicates, subject: "source " + s.Source, source: s.Source, summary: summary,
			nextStep: fmt.Sprintf("Compare them with: postern events list %[1]s, and postern events show %[2]s. "+
				"If they are other events: postern events redeliver %[1]s. "+
				"If they are retries%[3]s: postern events discard %[1]s",
				"--source "+s.Source+" --suspects", s.Example, first),
		})
	}
	return all, err
}

func (w *Watch) checkDamage(ctx context.Context, _ *situation) (all []finding, err error) {
	sources, err := w.store.Damages(ctx)
	for _, d := range sources {
		all = append(all, finding{
			name: eventDamaged, subject: "source " + d.Source, source: d.Source,
			summary: fmt.Sprintf("Events of %s that are damaged in the store, and are not being delivered: %d.", d.Source, d.Events),
			nextStep: fmt.Sprintf("See one with: postern events show %s. It says how to repair it, mostly by the provider's resend. "+
				"Then check the store's disk.", d.Example),
		})
	}
	return all, err
}

// Nothing shows when a loss has been made good, so its alert ends with time.
const (
	lossCriticalFor = time.Hour
	lossReportedFor = 24 * time.Hour
)

func (w *Watch) checkLosses(ctx context.Context, _ *situation) ([]finding, error) {
	now, err := w.store.Now(ctx)
	if err != nil {
		return nil, err
	}
	loss, found, err := w.store.LastLoss(ctx, now.Add(-lossReportedFor))
	if !found {
		return nil, err
	}
	f := finding{
		name: storeLostCommits, subject: "store",
		summary: fmt.Sprintf("At %s the store was found to lack commits, so acknowledged events may be missing. %s",
			utc(loss.NoticedAt), loss.Cause),
		nextStep: "Ask each provider to send again the events from before that time. " +
			"Those that are still stored are recognised. This alert ends after a day.",
	}
	if now.Sub(loss.NoticedAt) > lossCriticalFor {
		f.severity = warning
	}
	return []finding{f}, nil
}
