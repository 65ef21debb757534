package admin

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
)

// promote delivers one variant as an event of its own.
func (a *API) promote(ctx context.Context, id string, variant int) (Redelivery, error) {
	promoted, err := a.parts.Store.Events.Promote(ctx, id, variant, a.reread)
	if err != nil {
		return Redelivery{}, err
	}
	if !promoted.New {
		return Redelivery{ID: promoted.ID, Known: 1}, nil
	}
	a.parts.Log.Info("variant made an event of its own", "from", id, "variant", variant, "id", promoted.ID)
	event, err := a.parts.Store.Query.Event(ctx, promoted.ID)
	return Redelivery{ID: promoted.ID, RedeliverCount: model.RedeliverCount{Events: 1, Deliveries: len(event.Deliveries)}}, err
}

func (a *API) reread(source string, body []byte) model.Reading {
	if configured := a.parts.Sources()[source]; configured != nil {
		return ingress.Reread(configured, body)
	}
	return model.Reading{}
}

// promoteSuspects promotes each suspect duplicate of the events that match.
func (a *API) promoteSuspects(ctx context.Context, q query, f model.EventFilter) (Redelivery, error) {
	result := Redelivery{DryRun: q.flag("dry_run"), Suspects: true}
	if f.Destination != "" {
		return result, badRequest("a suspect duplicate goes to all of its source's destinations, so leave out destination")
	}
	err := a.eachSuspected(ctx, f, func(e model.EventSummary) error {
		if result.DryRun {
			result.Events += e.Suspects
			return nil
		}
		numbers, err := a.parts.Store.Query.SuspectNumbers(ctx, e)
		if err != nil {
			return err
		}
		for _, number := range numbers {
			one, err := a.promote(ctx, e.ID, int(number))
			if err != nil {
				return fmt.Errorf("stopped at %s, after %d suspect duplicates: %w", e.ID, result.Events, err)
			}
			result.Events += one.Events
			result.Known += one.Known
			result.Deliveries += one.Deliveries
		}
		return nil
	})
	return result, err
}

// A Dismissal is the result of giving up suspect duplicates.
type Dismissal struct {
	Suspects int  `json:"suspects"`
	DryRun   bool `json:"dry_run,omitempty"`
}

func (a *API) discardSuspects(ctx context.Context, q query) (Dismissal, error) {
	result := Dismissal{DryRun: q.flag("dry_run")}
	if !q.flag("suspects") {
		return result, badRequest("name an event; only suspect duplicates can be given up by a filter")
	}
	err := a.eachSuspected(ctx, q.filter(), func(e model.EventSummary) error {
		if !result.DryRun {
			if err := a.parts.Store.Events.Dismiss(ctx, e, 0, q.Get("reason")); err != nil {
				return fmt.Errorf("stopped at %s, after %d suspect duplicates: %w", e.ID, result.Suspects, err)
			}
		}
		result.Suspects += e.Suspects
		return nil
	})
	return result, err
}

// eachSuspected visits the events that match and have suspect duplicates, newest first.
func (a *API) eachSuspected(ctx context.Context, f model.EventFilter, visit func(model.EventSummary) error) error {
	if err := a.parts.Store.Query.CheckFilter(ctx, f); err != nil {
		return err
	}
	for cursor := int64(0); ; {
		events, err := a.parts.Store.Query.Events(ctx, f, cursor, MaxPage)
		if err != nil || len(events) == 0 {
			return err
		}
		for _, e := range events {
			cursor = e.Cursor
			if err := visit(e); err != nil {
				return err
			}
		}
	}
}
