package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/safetext"
)

func (a *app) paymentsCommand() *cobra.Command {
	list := a.paymentsListCommand()
	show := newCommand("show ID", "Show one payment's amounts and timeline", "")
	settle := newCommand("settle ID --status STATUS", "Set the final status of a payment whose last callback is lost",
		"Give a payment its final status, or correct that. Destinations with format: payment are told of the change.\n"+
			"No raw event is delivered. A later callback is delivered as usual.")
	settle.Flags().String("status", "", "the payment's true `STATUS`")
	settle.Flags().Bool("force", false, "allow a status that is not final, or that looks misspelt")
	accept := newCommand("accept ID --reason TEXT", "End a payment's review, so that it counts as paid", "",
		`payments accept 5077125051 --source shop --reason "the customer paid the rest in cash"`)
	accept.Flags().String("reason", "", reasonHelp)
	for _, command := range []*cobra.Command{settle, accept} {
		command.Flags().String("if-match", "", "change nothing unless the payment still has this `DIGEST` from show --json")
		command.Flags().Bool("announce", false, "also tell destinations that were added after the payment was paid")
	}
	ask := a.paymentsAskCommand()
	for _, command := range []*cobra.Command{list, show, settle, accept, ask} {
		a.sourceFlag(command, new(string), "only payments of this source")
		command.Flags().String("kind", "", "only payments or objects of this kind, such as payout")
	}
	return group("payments", "Follow payments across their events", list,
		calling(a, show, http.MethodGet, "payments/{id}", a.printPayment),
		calling(a, accept, http.MethodPost, "payments/{id}/accept", a.printPayment),
		calling(a, settle, http.MethodPost, "payments/{id}/settle", a.printPayment),
		ask, a.paymentsSyncCommand(), a.paymentsReportCommand())
}

func (a *app) paymentsListCommand() *cobra.Command {
	list := listing[api.Payments, api.PaymentSummary]{
		path: "payments", none: "No payments match.", slow: true,
		items: func(p api.Payments) []api.PaymentSummary { return p.Payments },
		header: []string{
			"ID", "SOURCE", "KIND", "STATUS", "STATE", "EVENTS", "FIRST SEEN", "UPDATED", "ORDER", "OUTCOME", "RECEIVED",
		},
		print: func(t table, p api.PaymentSummary) {
			m := cmp.Or(p.Money, new(api.Money))
			events := ""
			if p.Events > 0 { // Only the events with this object_id are counted. A payment may be read from others.
				events = number(p.Events)
			}
			t.row(p.Name, p.Source, cmp.Or(p.Kind, m.Kind), p.Status, string(p.State), events,
				when(p.FirstSeen), when(p.UpdatedAt), m.OrderID, outcomeOf(m), amountOf(m.Received))
		},
		prepare: useLocalZone, csvHeader: paymentColumns(), csvRow: paymentCells,
	}.command(a, "List payments, newest first", "payments list --review", "payments list --flag short",
		"payments list --paid-twice", "payments list --state stuck", "payments list --since 2027-01-01 --csv > payments.csv")
	flags := list.Flags()
	flags.String("object-id", "", "only payments with this id")
	flags.String("status", "", "only payments with this status of the provider's")
	flags.String("state", "", "only payments that are open, stuck or final")
	flags.String("order-id", "", "only the payments of this order")
	flags.String("order-scope", "", "only payments of the sources with this order_scope")
	choiceFlag(list, "outcome", "only payments with this outcome", payment.Outcomes())
	choiceFlag(list, "flag", "only payments with this flag", payment.Flags())
	choiceFlag(list, "review", "only payments in review, for any reason or for one of", payment.Reviews())
	flags.Bool("paid-twice", false, "only the paid payments of orders that have more than one")
	flags.Bool("conflict", false, "only payments with a status that contradicts their outcome")
	periodFlags(list)

	// A flag whose value is optional takes it only after an equals sign. After a space, the value arrives as an argument.
	review := flags.Lookup("review")
	review.NoOptDefVal = api.AnyReview
	list.Args = func(command *cobra.Command, args []string) error {
		if len(args) == 1 && review.Value.String() == api.AnyReview {
			return review.Value.Set(args[0])
		}
		return cobra.NoArgs(command, args)
	}
	return list
}

// choiceFlag adds a flag that takes one of some values. The API checks the value.
func choiceFlag[T ~string](command *cobra.Command, name, help string, values []T) {
	var options []string
	for _, value := range values {
		options = append(options, string(value))
	}
	command.Flags().String(name, "", help+": "+strings.Join(options, ", "))
	complete(command, name, func() []string { return options })
}

func amountOf(m *inbox.Money) string {
	if m == nil {
		return ""
	}
	return strings.TrimSpace(m.Amount + " " + m.Currency)
}

// outcomeOf returns a payment's outcome, with what needs attention.
func outcomeOf(m *api.Money) string {
	notes := m.Flags
	if m.Review != "" {
		notes = []string{"in review: " + m.Review}
	}
	if m.Conflict != "" {
		notes = append(notes, "conflict: "+m.Conflict)
	}
	if len(notes) == 0 {
		return m.Outcome
	}
	return fmt.Sprintf("%s (%s)", m.Outcome, strings.Join(notes, ", "))
}

func (a *app) printPayment(p api.Payment) error {
	t := newTable(a.stdout)
	t.fact("id", p.Name)
	t.fact("source", p.Source)
	t.fact("kind", cmp.Or(p.Kind, cmp.Or(p.Money, new(api.Money)).Kind))
	t.fact("status", p.Status)
	t.fact("state", string(p.State))
	t.fact("first seen", when(p.FirstSeen))
	if p.PartOf != nil {
		t.fact("part of", p.PartOf.Name)
	}
	if p.Money != nil {
		t.fact("order", p.OrderID)
		p.Money.Source = p.Source // The two fields share one JSON key, which fills only the outer one.
		a.printMoney(t, p.Money)
	}
	fmt.Fprintln(t)
	printTimeline(t, p.Timeline)
	pruned := p.Events
	for _, step := range p.Timeline {
		if isOwnEvent(step) {
			pruned--
		}
	}
	if pruned > 0 {
		fmt.Fprintf(t, "Not shown: %s, pruned or beyond the latest 200.\n", count(pruned, "event"))
	}
	return t.Flush()
}

func (a *app) printMoney(t table, m *api.Money) {
	t.fact("outcome", m.Outcome)
	t.fact("price", amountOf(m.Price))
	t.fact("due", amountOf(m.Due))
	t.fact("received", amountOf(m.Received))
	t.fact("refunded", amountOf(m.Refunded))
	t.fact("disputed", amountOf(m.Disputed))
	t.fact("credit", amountOf(m.Credit))
	t.fact("flags", strings.Join(m.Flags, ", "))
	t.fact("network", m.Network)
	for _, hash := range m.Transactions {
		t.fact("transaction", hash)
	}
	which := safetext.ShellWord(m.PaymentID) + " --source " + m.Source
	if m.Review != "" {
		t.fact("review", m.Review+". "+m.ReviewText)
		if m.Review == string(payment.ReviewNotConfirmed) {
			t.fact("to ask again", a.command("payments ask "+which))
		}
		t.fact("to accept it", a.command("payments accept "+which+" --reason TEXT"))
	}
	if m.Conflict != "" {
		what := "The status " + m.Conflict + " contradicts the outcome."
		switch m.Conflict {
		case model.ConflictDamaged:
			what = "The payment is damaged in the store."
		case model.ConflictUnconfirmed:
			what = "The provider's API does not bear out what the callbacks say."
		}
		t.fact("conflict", what+" Look it up at the provider.")
		t.fact("to decide", a.command("payments settle "+which+" --status STATUS"))
	}
}
