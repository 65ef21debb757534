package watch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/telemetry"
)

// namedPayments of a source have an alert each, and the rest share one.
const namedPayments = 10

func (w *Watch) checkPayments(ctx context.Context, s *situation) ([]finding, error) {
	var all []finding
	var counts []telemetry.Sample
	for _, source := range s.Sources {
		if source.Reconcile.After == 0 {
			continue
		}
		count, oldest, err := w.store.StuckPayments(ctx, source.Name, namedPayments)
		if err != nil {
			return nil, err
		}
		counts = append(counts, telemetry.Sample{Value: float64(count), Labels: []string{source.Name}})
		for _, p := range oldest {
			all = append(all, finding{
				name: paymentStuck, subject: fmt.Sprintf("%s %q of source %s", kindOf(p), p.Name, source.Name), source: source.Name,
				summary: fmt.Sprintf("The %s %q of %s was first seen at %s, and is still %q.", kindOf(p), p.Name, source.Name, utc(p.FirstSeen), p.Status),
				nextStep: fmt.Sprintf("Look it up at the provider, and have its callback sent again. Or see postern payments show ID, and record the end with: "+
					"postern payments settle --source %s ID --status STATUS", source.Name),
			})
		}
		if count > len(oldest) {
			all = append(all, finding{
				name: paymentStuck, subject: "source " + source.Name, source: source.Name,
				summary: fmt.Sprintf("%d payments of %s have had no final status for over %s.", count, source.Name, span(source.Reconcile.After)),
				nextStep: fmt.Sprintf("List them with: postern payments list --source %s --state stuck. Look for refused callbacks with: postern rejections list. "+
					"If they are only abandoned, set reconcile.url to have your service settle them.", source.Name),
			})
		}
	}
	w.telemetry.Gauges.Stuck.Replace(counts)
	return all, nil
}

func kindOf(p model.Payment) string {
	if p.Kind == "" {
		return "payment"
	}
	return p.Kind
}

const (
	// inquiriesAtOnce is per source and node.
	inquiriesAtOnce = 4
	longestBackoff  = 6 * time.Hour
)

// A reconciler finds stuck payments and asks about them.
type reconciler struct {
	*Watch
	busy
	soughtAt map[string]time.Time
	rules    map[string]model.StuckRule
}

func newReconciler(w *Watch, parts *sync.WaitGroup) *reconciler {
	return &reconciler{w, busy{parts: parts}, map[string]time.Time{}, map[string]model.StuckRule{}}
}

func (r *reconciler) round(ctx context.Context) (err error) {
	for _, source := range r.plan.Load().Sources {
		rule := model.StuckRule{Source: source.Name, After: source.Reconcile.After, Unranked: source.Reconcile.Unranked}
		// Only when the rule is new, or nodes with different ones would undo each other's work.
		if r.rules[source.Name] != rule {
			if err := r.store.ForgetStuck(ctx, rule); err != nil {
				return err
			}
			r.rules[source.Name] = rule
		}
		if rule.After > 0 && time.Since(r.soughtAt[source.Name]) >= min(rule.After/10, time.Minute) {
			r.soughtAt[source.Name] = time.Now()
			err = errors.Join(err, r.store.FindStuck(ctx, rule))
		}
		if source.Reconcile.Ask != nil {
			r.start(source.Name, func() { r.inquire(ctx, source) })
		}
	}
	return err
}

// inquire asks about all that is due, until the service fails or the plan changes.
// The store's failures are reported elsewhere, and a lease that is lost to one ends.
func (r *reconciler) inquire(ctx context.Context, source Source) {
	for plan := r.plan.Load(); plan == r.plan.Load(); {
		due, _ := r.store.LeaseReconciliations(ctx, source.Name, inquiriesAtOnce, source.Reconcile.Timeout+30*time.Second)
		answered := make(chan bool)
		for _, q := range due {
			go func() { answered <- r.ask(ctx, source, q) }()
		}
		more := len(due) > 0
		for range due {
			more = <-answered && more
		}
		if !more {
			return
		}
	}
}

func (r *reconciler) ask(ctx context.Context, source Source, q model.ReconcileLease) (answered bool) {
	rule := source.Reconcile
	bounded, cancel := context.WithTimeout(ctx, rule.Timeout)
	defer cancel()
	said, err := rule.Ask(bounded, inbox.Payment{
		Source: source.Name, Object: q.Name, Kind: q.Kind, Status: q.Status, FirstSeen: q.FirstSeen, UpdatedAt: q.UpdatedAt, Attempt: q.Attempt,
	})
	var f model.ReconcileResult
	switch status := strings.TrimSpace(said.Status); {
	case err != nil:
		f.Error = err.Error()
	case status == "" && said.Final:
		f.Error = "the answer is final and names no status"
	default:
		f.Status = status
		if f.Rank, f.Final = source.Verifier.Scheme().Rank(status); said.Final && !f.Final {
			f.Rank, f.Final = 0, true
		}
	}
	last, cancel := lastWrite(ctx)
	defer cancel()
	err = r.store.EndReconciliation(last, q, f, doubling(min(rule.After, time.Minute), longestBackoff, q.Attempt))
	if err == nil {
		r.telemetry.Inquired(ctx, source.Name, q, f)
	}
	return err == nil && f.Error == ""
}

// Settle gives an open payment a final status on an operator's word.
func (w *Watch) Settle(ctx context.Context, p model.Payment, status string) error {
	for _, source := range w.plan.Load().Sources {
		if rank, final := source.Verifier.Scheme().Rank(status); source.Name == p.Source && final {
			return w.store.Settle(ctx, p, status, rank)
		}
	}
	return w.store.Settle(ctx, p, status, 0)
}
