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
	list := listCommand(a, &cobra.Command{Use: "list", Short: "List payments, newest first", Example: "  postern payments list --state stuck"},
		listing[api.Payments, api.PaymentSummary]{
			path: "payments", none: "No payments match. A source has them if its events have an object_id.",
			slow: true, items: func(p api.Payments) []api.PaymentSummary { return p.Payments },
			print: func(t table, p api.PaymentSummary, first bool) {
				if first {
					t.row("ID", "SOURCE", "KIND", "STATUS", "STATE", "EVENTS", "FIRST SEEN", "UPDATED")
				}
				t.row(p.Name, p.Source, p.Kind, p.Status, string(p.State), number(p.Events), when(p.FirstSeen), when(p.UpdatedAt))
			},
		})
	list.Flags().String("object-id", "", "only payments with this id")
	list.Flags().String("status", "", "only payments with this status")
	list.Flags().String("state", "", "only payments that are open, stuck or final")
	show := calling(a, &cobra.Command{Use: "show ID", Short: "Show one payment's timeline"}, http.MethodGet, "payments/{id}", a.printPayment)
	settle := calling(a, &cobra.Command{
		Use: "settle ID --status STATUS", Short: "Record the end of a payment whose last callback will not come",
		Long: "Give an open payment a final status. Nothing is delivered, and a callback that comes later still is.",
	}, http.MethodPost, "payments/{id}/settle", a.printPayment)
	settle.Flags().String("status", "", "its true `STATUS`")
	for _, command := range []*cobra.Command{list, show, settle} {
		a.sourceFlag(command, new(string), "only payments of this source")
		command.Flags().String("kind", "", "only objects of this kind, such as payout")
	}
	return group("payments", "Follow payments across their events", list, show, settle)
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
			if pruned--; step.Stale {
				notes = append(notes, "stale")
			}
			t.row(when(step.At), step.Status, "event "+number(e.Sequence), e.ID, e.Type, cmp.Or(strings.Join(notes, ", "), "stored"))
		case step.Actor != "":
			t.row(when(step.At), step.Status, "settled by "+step.Actor)
		default:
			t.row(when(step.At), step.Status, "reconciliation", cmp.Or(step.Error, "your service answered"))
		}
	}
	if pruned > 0 {
		fmt.Fprintf(t, "Not shown: %s, pruned or beyond the latest 200.\n", count(int(pruned), "event", "events"))
	}
	return t.Flush()
}
