package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

// RegisterOrder records what an app expects, and checks the order's payments again. It reports whether the order is
// new. Changing an order that is paid is a [model.Refusal]. A source that is unknown or in another scope is
// [model.Invalid].
func (l *Ledger) RegisterOrder(ctx context.Context, r model.OrderRegistration) (created bool, err error) {
	settings := Settings(l.spec())
	if source := settings[r.Source]; r.Source != "" && (source == nil || source.Scope != r.Scope) {
		// An app's token must not learn the sources of other scopes.
		inScope := slices.DeleteFunc(slices.Sorted(maps.Keys(settings)), func(s string) bool { return settings[s].Scope != r.Scope })
		hint := name.Suggest(r.Source, inScope)
		return false, model.Invalid(fmt.Sprintf("source: no source in this order's scope is named %q%s", r.Source, hint))
	}
	created, changes, err := l.store.RegisterOrder(ctx, settings, r)
	l.telemetry.PaymentsChanged(ctx, changes)
	return created, err
}

// Accept ends a payment's review. It is a [model.Refusal] if there is nothing to accept or to announce.
func (l *Ledger) Accept(ctx context.Context, key model.PaymentKey, decision model.Acceptance) error {
	changes, err := l.store.Accept(ctx, Settings(l.spec()), key, decision)
	l.telemetry.PaymentsChanged(ctx, changes)
	return err
}

// Settle gives a payment or another object the status that an operator names. Without Force, a status that is not final
// or that looks misspelt is [model.Invalid].
func (l *Ledger) Settle(ctx context.Context, p model.Payment, decision model.Settlement) error {
	g := l.spec()
	result := model.ReconcileResult{Status: strings.TrimSpace(decision.Status)}
	if result.Status == "" {
		return model.Invalid("status: it is empty")
	}
	if source := g.Source(p.Source); source != nil {
		result = Interpret(source, p, result.Status)
		if err := checkStatus(source, p, result); err != nil && !decision.Force {
			return err
		}
	}
	if !result.Final {
		result.Rank, result.Final = 0, true
	}
	changes, err := l.settler.Settle(ctx, Settings(g), p, result, decision)
	l.telemetry.PaymentsChanged(ctx, changes)
	return err
}

// Interpret returns the rank of a status that a reconciler or an operator gives to a payment, and whether it is final.
func Interpret(s *spec.Source, p model.Payment, status string) model.ReconcileResult {
	result := model.ReconcileResult{Status: status}
	result.Rank, result.Final = s.Scheme.Rank(status)
	if outcome := meaning(s, p, status); outcome != "" && !s.Scheme.HasOwnObjects() {
		result.Final = !outcome.IsOpen()
		result.Rank = max(result.Rank, outcome.EventRank())
	} else if outcome != "" && !outcome.IsOpen() {
		result.Final = true
	}
	return result
}

func meaning(s *spec.Source, p model.Payment, status string) payment.Outcome {
	if !s.Scheme.HasPayments() {
		return ""
	}
	kind := payment.KindPayment
	if p.Money != nil {
		kind = p.Money.Key().Kind
	}
	return SettingsOf(s).Meaning(kind, status)
}

// checkStatus allows a final status, and a word of the operator's own, such as "abandoned".
func checkStatus(s *spec.Source, p model.Payment, r model.ReconcileResult) error {
	if isMistakenForPaid(s, p, r.Status) {
		return model.Invalid(fmt.Sprintf("status: with this provider, %q would credit nothing; did you mean %q? "+
			"To use it as it is, add --force", r.Status, wordForPaid(s, p)))
	}
	if r.Final {
		return nil
	}
	var known []string
	for _, word := range s.Scheme.StatusWords() {
		known = append(known, strings.ToLower(word))
	}
	if s.Scheme.HasPayments() {
		for _, outcome := range payment.Outcomes() {
			known = append(known, string(outcome))
		}
	}
	if slices.Contains(known, strings.ToLower(r.Status)) || meaning(s, p, r.Status) != "" {
		return model.Invalid(fmt.Sprintf("status: %q is not a final status; to end the payment with it, add --force", r.Status))
	}
	if guess := yamlread.Closest(r.Status, known); guess != "" {
		return model.Invalid(fmt.Sprintf("status: %q is not a known status; did you mean %q? To use it as it is, add --force",
			r.Status, guess))
	}
	return nil
}

// isMistakenForPaid reports whether an operator probably expects a credit from a status that gives none. Providers
// differ: Stripe does not know "finished", and BitPay says "paid" before the money is confirmed.
func isMistakenForPaid(s *spec.Source, p model.Payment, status string) bool {
	getsCredits := func(d spec.Destination) bool { return d.Payments }
	if p.Money == nil || !slices.ContainsFunc(s.Destinations, getsCredits) {
		return false
	}
	outcome := meaning(s, p, status)
	return (outcome == "" || outcome.IsOpen()) && scheme.MeansPaidInAnyPreset(status)
}

// wordForPaid returns a status that settles p as paid.
func wordForPaid(s *spec.Source, p model.Payment) string {
	for _, word := range append([]string{string(payment.Paid)}, s.Scheme.StatusWords()...) {
		if meaning(s, p, word) == payment.Paid {
			return word
		}
	}
	return string(payment.Paid)
}
