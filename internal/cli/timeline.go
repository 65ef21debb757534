package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
)

func isOwnEvent(step api.TimelineEntry) bool { return step.Kind == model.EntryEvent }

func printTimeline(t table, timeline []api.TimelineEntry) {
	for _, step := range timeline {
		t.row(append([]string{when(step.At), step.Status}, describeStep(step)...)...)
	}
}

// describeStep returns the four cells that follow a step's time and status. A shorter row would break the alignment.
func describeStep(step api.TimelineEntry) []string {
	switch e, m := step.Event, step.Message; {
	case isOwnEvent(step):
		return []string{"event " + number(e.Sequence), e.ID, e.Type, eventNotes(step)}
	case e != nil:
		return []string{strings.TrimSuffix("event of "+e.Object, " of "), e.ID, e.Type, eventNotes(step)}
	case step.Kind == model.EntryReport:
		report := cmp.Or(step.Report, new(inbox.PaymentData))
		return []string{"pruned event", report.Event, "", joinNotes(append(amountsIn(report), step.Error))}
	case step.Kind == model.EntryLookup || step.Kind == model.EntryAnswer:
		l := cmp.Or(step.Lookup, &api.Lookup{Text: step.Error})
		return []string{step.Kind, l.Request, l.Result, lookupNotes(l, step.Report)}
	case m != nil:
		notes := deliveryNotes(m.Deliveries)
		if len(notes) == 0 && len(m.Destinations) > 0 {
			notes = []string{"for " + strings.Join(m.Destinations, " and ")}
		}
		notes = append(notes, labelled("review", m.Review), labelled("credit", amountOf(m.Credit)), step.Error)
		return []string{"message " + number(m.Version), m.ID, m.Type, joinNotes(notes)}
	case step.Kind == model.EntryAccepted:
		return []string{"accepted by " + step.Actor, "", "", step.Reason}
	case step.Kind == model.EntryOperator:
		return []string{"settled by " + step.Actor, "", "", ""}
	}
	return []string{"reconciliation", "", "", cmp.Or(step.Error, "your service answered")}
}

// lookupNotes leaves out what the step's other cells say. Report may be nil.
func lookupNotes(l *api.Lookup, report *inbox.PaymentData) string {
	notes := []string{labelled("means", l.Outcome)}
	if l.Result != api.LookupFound {
		notes = []string{cmp.Or(l.Error, strings.TrimSuffix(l.Text, "."))}
	}
	if report != nil {
		notes = append(append(notes, labelled("price", amountOf(report.Price))), amountsIn(report)...)
	}
	if l.Repeats > 0 {
		notes = append(notes, "asked "+count(l.Repeats+1, "time")+" until "+when(l.LastAt))
	}
	return joinNotes(notes)
}

func eventNotes(step api.TimelineEntry) string {
	notes := deliveryNotes(step.Event.Deliveries)
	if step.Stale {
		notes = append(notes, "stale")
	}
	if len(notes) == 0 {
		notes = []string{"stored"}
	}
	if step.Report != nil {
		if step.Report.Via == string(payment.ViaLookup) {
			notes = append(notes, "the API's answer")
		}
		notes = append(notes, amountsIn(step.Report)...)
	}
	return joinNotes(append(notes, step.Error))
}

func deliveryNotes(deliveries []api.Delivery) (notes []string) {
	for _, d := range deliveries {
		notes = append(notes, d.Destination+" "+string(d.State))
	}
	return notes
}

func amountsIn(report *inbox.PaymentData) []string {
	return []string{
		labelled("received", amountOf(report.Received)), labelled("refunded", amountOf(report.Refunded)),
		labelled("disputed", amountOf(report.Disputed)),
	}
}

// labelled returns nothing for an empty value.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

func joinNotes(notes []string) string {
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), ", ")
}
