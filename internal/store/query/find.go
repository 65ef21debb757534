package query

import (
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
)

// scanTime bounds each scan that Find must make while many events are not yet indexed.
const scanTime = 5 * time.Second

// Find returns the orders, payments, objects and events that have a text as one of their ids.
func (s *Store) Find(ctx context.Context, text string) (model.Matches, error) {
	objectsIndexed := false
	found, err := db.Read(ctx, s.db, func(q *db.Conn) (found model.Matches) {
		objects, complete := indexedObjects(q, text)
		objectsIndexed = complete && !hasFormerObject(q, text, objects)
		found = findPayments(q, text)
		addObjects(&found, readObjects(q, objects[:min(len(objects), maxMatches)]), text)
		return found
	})
	limits := model.SearchLimits{Limit: maxMatches, Timeout: scanTime}
	if err == nil && !objectsIndexed {
		var objects model.SearchResult[model.Payment]
		objects, err = s.Payments(ctx, model.PaymentFilter{Name: text}, limits)
		addObjects(&found, objects.Items, text)
		found.Incomplete = found.Incomplete || objects.Next != 0
	}
	if err != nil {
		return found, db.Wrap("search", err)
	}

	filter, match := model.EventFilter{EventID: text}, model.MatchEventID
	if _, ours := dedupe.ParseID(text); ours {
		filter, match = model.EventFilter{ID: text}, model.MatchID
	}
	events, err := s.SearchEvents(ctx, filter, limits)
	for _, e := range events.Items {
		e.Matched = match
		found.Events = append(found.Events, e)
	}
	found.Incomplete = found.Incomplete || events.Next != 0 || len(events.Items) == maxMatches
	return found, err
}

// findPayments returns what the ledger has under an id.
func findPayments(q *db.Conn, text string) (found model.Matches) {
	for _, scope := range readScopes(q, text) {
		found.Orders = append(found.Orders, readOrder(q, model.OrderKey{Scope: scope, ID: text}))
	}
	matches, complete := paymentsWithID(q, text)
	rows, why := []int64{}, map[int64]model.Match{}
	for _, m := range matches {
		rows, why[m.listed] = append(rows, m.listed), m.Match
	}
	found.Payments, found.Incomplete = readObjects(q, rows), !complete
	for i, p := range found.Payments {
		found.Payments[i].Matched = why[p.Cursor]
	}
	return found
}

// addObjects adds the objects that have a name and are no payments.
func addObjects(found *model.Matches, objects []model.Payment, name string) {
	for _, o := range objects {
		listed := slices.ContainsFunc(found.Payments, func(p model.Payment) bool { return p.Cursor == o.Cursor })
		if o.Money == nil && o.Name == db.Label(name) && !listed {
			o.Matched = model.MatchObjectID
			found.Payments = append(found.Payments, o)
		}
	}
}
