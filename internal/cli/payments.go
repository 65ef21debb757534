package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
)

func (a *app) paymentsCommand() *cobra.Command {
	list := listing[api.Payments, api.PaymentSummary]{
		path: "payments", none: "No payments match. A source has them if its events have an object_id.", slow: true,
		items:  func(p api.Payments) []api.PaymentSummary { return p.Payments },
		header: []string{"ID", "SOURCE", "KIND", "STATUS", "STATE", "EVENTS", "FIRST SEEN", "UPDATED"},
		print: func(t table, p api.PaymentSummary) {
			state := string(p.State)
			t.row(p.Name, p.Source, p.Kind, p.Status, state, number(p.Events), when(p.FirstSeen), when(p.UpdatedAt))
		},
	}.command(a, "List payments, newest first", "payments list --state stuck")
	list.Flags().String("object-id", "", "only payments with this id")
	list.Flags().String("status", "", "only payments with this status")
	list.Flags().String("state", "", "only payments that are open, stuck or final")
	show := newCommand("show ID", "Show one payment's timeline", "")
	settle := newCommand("settle ID --status STATUS", "Set the final status of a payment whose last callback is lost",
		"Give an open payment a final status. Nothing is delivered. A later callback is delivered as usual.")
	settle.Flags().String("status", "", "the payment's true `STATUS`")
	for _, command := range []*cobra.Command{list, show, settle} {
		a.sourceFlag(command, new(string), "only payments of this source")
		command.Flags().String("kind", "", "only objects of this kind, such as payout")
	}
	return group("payments", "Follow payments across their events", list,
		calling(a, show, http.MethodGet, "payments/{id}", a.printPayment),
		calling(a, settle, http.MethodPost, "payments/{id}/settle", a.printPayment))
}

func (a *app) printPayment(p api.Payment) error {
	t := newTable(a.stdout)
	t.fact("id", p.Name)
	t.fact("source", p.Source)
	t.fact("kind", p.Kind)
	t.fact("status", p.Status)
	t.fact("state", string(p.State))
	t.fact("first seen", when(p.FirstSeen))
	fmt.Fprintln(t)
	pruned := p.Events
	for _, step := range p.Timeline {
		switch e := step.Event; {
		case e != nil:
			var notes []string
			for _, d := range e.Deliveries {
				notes = append(notes, d.Destination+" "+string(d.State))
			}
			pruned--
			if step.Stale {
				notes = append(notes, "stale")
			}
			deliveries := cmp.Or(strings.Join(notes, ", "), "stored")
			t.row(when(step.At), step.Status, "event "+number(e.Sequence), e.ID, e.Type, deliveries)
		case step.Actor != "":
			t.row(when(step.At), step.Status, "settled by "+step.Actor)
		default:
			t.row(when(step.At), step.Status, "reconciliation", cmp.Or(step.Error, "your service answered"))
		}
	}
	if pruned > 0 {
		fmt.Fprintf(t, "Not shown: %s, pruned or beyond the latest 200.\n", count(pruned, "event"))
	}
	return t.Flush()
}
