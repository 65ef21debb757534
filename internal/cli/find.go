package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

func (a *app) findCommand() *cobra.Command {
	command := newCommand("find TEXT", "Find an order, a payment or an event by any of its ids",
		"Find what has exactly this order id, payment id, event id or transaction hash.\n"+
			"To search for text in payloads, use \"events list --search\".", "find 1042")
	command.Args = nonEmpty(cobra.ExactArgs(1))
	return a.remote(command, func(r remote) error {
		r.query.Set("q", cmp.Or(strings.TrimSpace(r.arg), r.arg))
		return call(r, http.MethodGet, "search", a.printMatches)
	})
}

func (a *app) printMatches(found api.Matches) error {
	if found.Incomplete {
		defer fmt.Fprintln(a.stderr, `There may be more. The filters of "payments list" and "events list" find them all.`)
	}
	if len(found.Orders)+len(found.Payments)+len(found.Events) == 0 {
		fmt.Fprintln(a.stderr, `Nothing has that id. "events list --search" looks for text in payloads.`)
		return nil
	}
	t := newTable(a.stdout)
	t.row("FOUND", "ID", "MATCHED", "SOURCE", "DETAILS")
	for _, o := range found.Orders {
		notes := []string{orderOutcome(o), count(int64(len(o.Payments))+o.MorePayments, "payment"), labelled("scope", o.Scope)}
		t.row("order", o.ID, string(model.MatchOrderID), "", joinNotes(notes))
	}
	for _, p := range found.Payments {
		if m := p.Money; m != nil {
			notes := []string{outcomeOf(m), labelled("received", amountOf(m.Received)), labelled("order", m.OrderID)}
			t.row(m.Kind, m.PaymentID, string(p.Matched), p.Source, joinNotes(notes))
		} else {
			t.row("object", p.Name, string(p.Matched), p.Source, joinNotes([]string{p.Kind, p.Status}))
		}
	}
	for _, e := range found.Events {
		what := "event"
		if e.IsMessage {
			what = "message"
		}
		t.row(what, e.ID, string(e.Matched), e.Source, joinNotes([]string{e.Type, when(e.ReceivedAt), deliveryStates(e)}))
	}
	return t.Flush()
}

// deliveryStates returns an event's state, and that of each delivery if they differ.
func deliveryStates(e api.EventSummary) string {
	if reasons := e.FilterReasons(); e.State == model.Filtered && reasons != nil {
		return fmt.Sprintf("%s (%s)", e.State, strings.Join(reasons, "; "))
	}
	if !e.StatesDiffer() {
		return string(e.State)
	}
	var states []string
	for _, d := range e.Deliveries {
		states = append(states, d.Destination+": "+string(d.State))
	}
	return fmt.Sprintf("%s (%s)", e.State, strings.Join(states, ", "))
}

const untakenNote = "This chooses the events that no destination took. For all that one destination left out, add --destination."

func asksForUntaken(r remote) bool {
	return r.query.Get("state") == string(model.Filtered) && !r.query.Has("destination")
}

// searchNotes says what a search for a text has left out.
func searchNotes(r remote, last api.Page, found int) []string {
	notes := last.NotSearched.Sentences()
	if found == 0 && !r.json && asksForUntaken(r) {
		notes = append(notes, untakenNote)
	}
	if found > 0 || !r.query.Has("q") || r.json {
		return notes
	}
	var filters []string
	for filter := range strings.FieldsSeq("source type state destination object_id event_id since until suspects") {
		if r.query.Has(filter) {
			filters = append(filters, "--"+strings.ReplaceAll(filter, "_", "-"))
		}
	}
	if filters != nil {
		notes = append(notes, "The search was limited by "+strings.Join(filters, ", ")+". Leave that out to search all events.")
	}
	return append(notes, `Rejected requests were not searched. "rejections list --search" looks among those.`)
}
