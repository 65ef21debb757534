package events

import (
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/filters"
	"github.com/postern/postern/internal/store/queue"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

// This file chooses the destinations of a new event. The store's types and where decide, and not this node's
// configuration. Reading a body takes time, so it is done before the transaction, by the where that was last seen.

// verdicts holds what each where says about one body. A nil verdict means that the body passes.
type verdicts map[string]*model.Filtering

// wheresOf lists the where of each destination for raw events.
func wheresOf(source *routes.SourceRow) (wheres []string) {
	for _, d := range source.Destinations {
		if d.Where != "" && d.MessagesSince == 0 {
			wheres = append(wheres, d.Where)
		}
	}
	return wheres
}

// checkAhead returns nil for a source that is not known to have a where.
func (s *Store) checkAhead(a *model.Arrival) (v verdicts) {
	known, _ := s.wheres.Load(a.Source)
	wheres, _ := known.([]string)
	for _, where := range wheres {
		// An error comes again in the transaction, which reports it.
		if left, err := s.parts.Filters.Check(where, a.Body, false); err == nil {
			if v == nil {
				v = verdicts{}
			}
			v[where] = left
		}
	}
	return v
}

// rememberWheres lets later arrivals of a source be checked ahead.
func (s *Store) rememberWheres(name string, source *routes.SourceRow) {
	known, _ := s.wheres.Load(name)
	before, _ := known.([]string)
	if now := wheresOf(source); !slices.Equal(before, now) {
		s.wheres.Store(name, now)
	}
}

// isChecked reports whether an arrival has a verdict for each where that its source has now.
func (a *arrival) isChecked() bool {
	return !slices.ContainsFunc(a.source.Destinations, func(d routes.DestinationRow) bool {
		if d.Where == "" || d.MessagesSince != 0 {
			return false
		}
		_, checked := a.verdicts[d.Where]
		return !checked
	})
}

// addDeliveries queues an event for the destinations that take it, and returns why the others do not.
func (t *tx) addDeliveries(a *arrival, at record.Position) (left []model.Filtering) {
	queued := len(t.deliveries)
	for _, d := range a.source.Destinations {
		if d.MessagesSince != 0 {
			continue
		}
		if !d.Types.Match(a.Type) {
			left = append(left, model.Filtering{Destination: d.Name, Cause: model.ByTypes})
		} else if verdict := t.verdictOf(a, d); verdict != nil {
			left = append(left, *verdict)
			left[len(left)-1].Destination = d.Name
		} else {
			row := model.QueueRow{Destination: d.ID, Event: at.Seq, Object: at.Object}
			t.deliveries = append(t.deliveries, queue.Addition{QueueRow: row, FirstOfPayment: at.Sequence == 1})
		}
	}
	isTaken := len(t.deliveries) > queued
	for i, f := range left {
		// Where types share the events out, a row for each other destination would slow down every acknowledgement.
		if f.Cause == model.ByTypes && isTaken {
			continue
		}
		named := func(d routes.DestinationRow) bool { return d.Name == f.Destination }
		d := a.source.Destinations[slices.IndexFunc(a.source.Destinations, named)]
		if f.Cause == model.ByTypes {
			left[i].Reason = filters.TypesReason(d.Types, a.Type)
		}
		filters.Record(t.Tx, model.QueueRow{Destination: d.ID, Event: at.Seq}, left[i].Reason)
	}
	return left
}

func (t *tx) verdictOf(a *arrival, d routes.DestinationRow) *model.Filtering {
	if verdict, checked := a.verdicts[d.Where]; checked {
		return verdict
	}
	verdict, err := t.owner.parts.Filters.Check(d.Where, a.Body, false)
	t.Fail(err)
	return verdict
}
