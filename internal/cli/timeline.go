package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

func isOwnEvent(step api.TimelineEntry) bool { return step.Kind == model.EntryEvent }

func printTimeline(t table, timeline []api.TimelineEntry) {
	for _, step := range timeline {
		t.row(append([]string{when(step.At), step.Status}, describeStep(step)...)...)
	}
}

// describeStep returns the cells that follow a step's time and status.
func describeStep(step api.TimelineEntry) []string {
	switch e, m := step.Event, step.Message; {
	case isOwnEvent(step):
		return []string{"event " + number(e.Sequence), e.ID, e.Type, eventNotes(step)}
	case e != nil:
		return []string{strings.TrimSuffix("event of "+e.Object, " of "), e.ID, e.Type, eventNotes(step)}
	case step.Kind == model.EntryReport:
		report := cmp.Or(step.Report, new(inbox.PaymentData))
		return []string{"pruned event", report.Event, "", joinNotes(append(amountsIn(report), step.Error))}
	case m != nil:
		notes := deliveryNotes(m.Deliveries)
		if len(notes) == 0 && len(m.Destinations) > 0 {
			notes = []string{"for " + strings.Join(m.Destinations, " and ")}
		}
		notes = append(notes, labelled("review", m.Review), labelled("credit", amountOf(m.Credit)), step.Error)
		return []string{"message " + number(m.Version), m.ID, m.Type, joinNotes(notes)}
	case step.Kind == model.EntryAccepted:
		return []string{"accepted by " + step.Actor, step.Reason}
	case step.Kind == model.EntryOperator:
		return []string{"settled by " + step.Actor}
	}
	return []string{"reconciliation", cmp.Or(step.Error, "your service answered")}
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
