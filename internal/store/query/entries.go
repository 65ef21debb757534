package query

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/ledger"
)

// This file adds the ledger's entries to the timeline of a payment's object.

// maxEntries bounds the entries that are read of one payment. The latest are kept.
const maxEntries = 2 * maxTimelineEvents

type entry struct {
	at                       time.Time
	kind, event, actor, data string
	number, checksum         int64
}

// readEntries returns a payment's entries, oldest first.
func readEntries(q *db.Conn, payment int64) []entry {
	var n entry
	entries := db.All(q.Query(`SELECT number, at, kind, event, actor, data, checksum FROM {entries}
		WHERE payment = $1 ORDER BY number DESC LIMIT $2`, payment, maxEntries),
		&n, &n.number, db.Time(&n.at), &n.kind, &n.event, &n.actor, &n.data, &n.checksum)
	for i, n := range entries {
		if n.kind == ledger.EntryLookup {
			entries[i].data = q.DecodeText(codec.LookupNote.At(payment, n.number), n.data)
		}
	}
	slices.Reverse(entries)
	return entries
}

// eventsOfEntries returns the events and messages that some entries name, as far as they are retained.
func eventsOfEntries(q *db.Conn, index dedupe.Index, entries []entry) []model.EventSummary {
	named := map[string]bool{}
	var rows []int64
	for _, n := range entries {
		if n.event != "" && !named[n.event] {
			named[n.event] = true
			rows = append(rows, eventsWithID(q, index, n.event)...)
		}
	}
	return slices.DeleteFunc(readEvents(q, rows), func(e model.EventSummary) bool { return !named[e.ID] })
}

// withEntries merges entries into a timeline. A report that the timeline already shows is added to its step.
func withEntries(timeline []model.TimelineEntry, m *model.Money, entries []entry, events []model.EventSummary) []model.TimelineEntry {
	var added []model.TimelineEntry
	for _, n := range entries {
		switch n.kind {
		case ledger.EntryAccepted:
			added = append(added, model.TimelineEntry{At: n.at, Kind: model.EntryAccepted, Actor: n.actor, Reason: n.data})
		case ledger.EntryMessage:
			added = append(added, n.messageStep(events))
		case ledger.EntryLookup:
			added = append(added, n.lookupStep())
		case ledger.EntryReport:
			step := n.reportStep(m, events)
			if asked := lookupThatBrought(added, step); asked != nil {
				asked.Report, asked.Answer = step.Report, step.Answer
			} else if shown := sameStep(timeline, step); shown != nil {
				shown.Report = step.Report
			} else {
				added = append(added, step)
			}
		}
	}
	slices.SortStableFunc(added, func(a, b model.TimelineEntry) int { return a.At.Compare(b.At) })
	merged := make([]model.TimelineEntry, 0, len(timeline)+len(added))
	for _, step := range timeline {
		for len(added) > 0 && added[0].At.Before(step.At) {
			merged, added = append(merged, added[0]), added[1:]
		}
		merged = append(merged, step)
	}
	return append(merged, added...)
}

const damagedEntry = "the stored entry is damaged"

func (n entry) reportStep(m *model.Money, events []model.EventSummary) model.TimelineEntry {
	step := model.TimelineEntry{At: n.at, Kind: model.EntryReport, Actor: n.actor}
	if i := slices.IndexFunc(events, func(e model.EventSummary) bool { return e.ID == n.event }); i >= 0 {
		step.Event = &events[i]
	}
	report, whole := ledger.DecodeReport(n.data, n.checksum)
	if !whole {
		step.Error = damagedEntry
		return step
	}
	report.Kind, report.ID = m.Key().Kind, m.Key().ID
	data := report.Data(m.Data.Source, m.Data.Provider)
	data.Via, data.Event = string(cmp.Or(report.Via, payment.ViaCallback)), n.event
	step.Status, step.Report = report.Status, &data
	switch {
	case report.Via == payment.ViaOperator:
		step.Kind = model.EntryOperator
	case report.Via != payment.ViaLookup || n.event != "":
		// Where callbacks are only hints, an answer is an event.
	case report.Answer != nil:
		step.Kind, step.Answer = model.EntryAnswer, report.Answer
		if report.Answer.Missing || report.Answer.NoPayment {
			step.Report = nil
		}
	case report.OrderID != "" || cmp.Or(data.Price, data.Due, data.Received, data.Refunded, data.Disputed) != nil:
		// The API has described a part of the payment, as a list may. The user's service gives only a status.
		step.Kind = model.EntryAnswer
	default:
		step.Kind = model.EntryReconciliation
	}
	return step
}

func (n entry) lookupStep() model.TimelineEntry {
	note, whole := ledger.DecodeLookup(n.data, n.checksum)
	if !whole {
		return model.TimelineEntry{At: n.at, Kind: model.EntryLookup, Error: damagedEntry}
	}
	return model.TimelineEntry{At: n.at, Kind: model.EntryLookup, Status: note.Status, Error: note.Error, Lookup: &note}
}

// lookupThatBrought returns the last of some steps, if it is the lookup in whose commit a report was stored. An answer
// about a part of a payment is stored like that of the user's service. If it has only a status, only this tells them apart.
func lookupThatBrought(steps []model.TimelineEntry, report model.TimelineEntry) *model.TimelineEntry {
	if len(steps) == 0 || report.Kind != model.EntryAnswer && report.Kind != model.EntryReconciliation {
		return nil
	}
	last := &steps[len(steps)-1]
	if last.Lookup == nil || last.Error != "" || last.Report != nil {
		return nil
	}
	if !last.At.Equal(report.At) && !last.Lookup.LastAt.Equal(report.At) {
		return nil
	}
	return last
}

// sameStep returns the event or the finding from which a report was made, or nil if the timeline does not have it.
func sameStep(timeline []model.TimelineEntry, report model.TimelineEntry) (same *model.TimelineEntry) {
	for i, step := range timeline {
		switch {
		case step.Report != nil || report.Report == nil:
		case step.Event != nil && step.Event.ID == report.Report.Event:
			return &timeline[i]
		case step.Kind != report.Kind || step.Status != report.Status || step.Actor != report.Actor:
		case same == nil || step.At.Sub(report.At).Abs() < same.At.Sub(report.At).Abs():
			same = &timeline[i]
		}
	}
	return same
}

func (n entry) messageStep(events []model.EventSummary) model.TimelineEntry {
	step := model.TimelineEntry{At: n.at, Kind: model.EntryMessage}
	var sent ledger.SentMessage
	if json.Unmarshal([]byte(n.data), &sent) != nil {
		step.Error = damagedEntry
	}
	step.Message = &model.SentMessage{
		ID: n.event, Type: sent.Type, Version: sent.Version, Review: sent.Review, Credit: sent.Credit,
		Destinations: sent.Destinations,
	}
	// One id may have several rows. The names of the destinations tell them apart, unless those have changed.
	rows := slices.DeleteFunc(slices.Clone(events), func(e model.EventSummary) bool { return e.ID != n.event })
	named := func(d model.DeliveryStatus) bool {
		return slices.Contains(sent.Destinations, d.Destination) || slices.Contains(sent.Filtered, d.Destination)
	}
	for _, row := range rows {
		if slices.ContainsFunc(row.Deliveries, named) || len(rows) == 1 && row.Sequence == sent.Version {
			step.Message.Deliveries = append(step.Message.Deliveries, row.Deliveries...)
		}
	}
	return step
}
