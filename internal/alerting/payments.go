package alerting

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

// unreadLimit is how long a new event may wait to be read into its payment.
const unreadLimit = 5 * time.Minute

func (r *round) checkLedger(ctx context.Context) error {
	var inReview, conflicts, unread []telemetry.Sample
	for _, s := range r.gateway.Sources {
		if !s.Scheme.HasPayments() {
			continue
		}
		waiting, err := r.Attention(ctx, s.Name, namedPayments)
		if err != nil {
			return err
		}
		r.reportReviews(&s, waiting)
		r.reportConflicts(s.Name, waiting)
		if waiting.UnreadFor > unreadLimit {
			f := sourceFinding(s.Name, spec.PaymentsBehind,
				fmt.Sprintf("Events of %s have waited for %s to be read into payments, so payment messages are late.",
					s.Name, span(waiting.UnreadFor.Round(time.Minute))),
				"Nothing is lost. After an upgrade or under heavy load, this ends by itself. Otherwise look for errors in the log.")
			f.delay = time.Minute // An event that has just been recovered is old too.
			r.report(f)
		}
		for _, reason := range payment.Reviews() {
			labels := []string{s.Name, string(reason)}
			inReview = append(inReview, telemetry.Sample{Value: float64(waiting.InReview[reason]), Labels: labels})
		}
		conflicts = append(conflicts, telemetry.Sample{Value: float64(waiting.ConflictCount), Labels: []string{s.Name}})
		unread = append(unread, telemetry.Sample{Value: waiting.UnreadFor.Seconds(), Labels: []string{s.Name}})
	}
	r.Telemetry.Gauges.InReview.Replace(inReview)
	r.Telemetry.Gauges.Conflicts.Replace(conflicts)
	r.Telemetry.Gauges.Unread.Replace(unread)
	return nil
}

// paymentCommand returns a function that writes a command about one payment, ready for a shell.
func paymentCommand(source, kind, id string) func(verb, options string) string {
	flags := " --source " + source
	if kind != "" {
		flags += " --kind " + safetext.ShellWord(kind)
	}
	return func(verb, options string) string {
		if strings.HasPrefix(id, "-") { // The provider chose the id, and it must not be read as a flag.
			return "postern payments " + verb + flags + options + " -- " + safetext.ShellWord(id)
		}
		return "postern payments " + verb + " " + safetext.ShellWord(id) + flags + options
	}
}

// reportPayment reports an alert that is about one payment. The summary follows the payment's name.
func (r *round) reportPayment(source, alert string, p model.WaitingPayment, summary, nextStep string) {
	name := fmt.Sprintf("%s %q", p.Kind, p.ID)
	forOrder := ""
	if p.OrderID != "" {
		forOrder = fmt.Sprintf(", for order %q,", p.OrderID)
	}
	r.report(finding{
		name: alert, subject: name + " of source " + source, source: source, about: model.AlertTarget{Payment: p.Ref},
		summary: fmt.Sprintf("The %s of %s%s %s", name, source, forOrder, summary), nextStep: nextStep,
	})
}

func (r *round) reportReviews(s *spec.Source, waiting model.LedgerAttention) {
	source := s.Name
	for _, p := range waiting.Reviews {
		command := paymentCommand(source, p.Kind, p.ID)
		nextStep := "See it with: " + command("show", "") + ". Then refund it at the provider, correct its order, " +
			"or credit it with: " + command("accept", " --reason TEXT")
		if payment.Review(p.Reason) == payment.ReviewNotConfirmed && s.Lookup != nil {
			nextStep = "Ask again with: " + command("ask", "") + ". If the provider has no such money, the signing secret " +
				"may be stolen, so rotate it. Accept the payment only if you see it in the provider's dashboard."
		}
		r.reportPayment(source, spec.PaymentReview, p,
			fmt.Sprintf("is in review as %s, and has no credit. %s", p.Reason, payment.Review(p.Reason).Explain()), nextStep)
	}
	total := 0
	for _, count := range waiting.InReview {
		total += count
	}
	if total > len(waiting.Reviews) {
		r.reportSource(source, spec.PaymentReview, fmt.Sprintf("%d payments of %s are in review, and have no credit.", total, source),
			"List them with: postern payments list SOURCE --review")
	}
}

func (r *round) reportConflicts(source string, waiting model.LedgerAttention) {
	for _, p := range waiting.Conflicts {
		summary := fmt.Sprintf("is %s, but the provider has also sent %q. No signed time says which is later.", p.Outcome, p.Reason)
		switch p.Reason {
		case model.ConflictDamaged:
			summary = "is damaged in the store, so no more messages are sent about it."
		case model.ConflictUnconfirmed:
			summary = "keeps its credit, but the provider's API does not bear out what its callbacks say."
		}
		settle := paymentCommand(source, p.Kind, p.ID)("settle", " --status STATUS")
		r.reportPayment(source, spec.PaymentConflict, p, summary,
			"Look it up at the provider, and record what is true with: "+settle)
	}
	if waiting.ConflictCount > len(waiting.Conflicts) {
		r.reportSource(source, spec.PaymentConflict,
			fmt.Sprintf("%d payments of %s have reports that contradict each other.", waiting.ConflictCount, source),
			"List them with: postern payments list SOURCE --conflict")
	}
}
