package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/model"
)

// A Redelivery is the result of asking for one.
type Redelivery struct {
	// ID is set if one event was named.
	ID string `json:"id,omitempty"`
	model.RedeliverCount
	DryRun bool `json:"dry_run,omitempty"`
	// Suspects is set if the events were made of suspect duplicates. A dry run then counts no deliveries.
	Suspects bool `json:"suspects,omitempty"`
	// Known counts the variants that were events already, and so were not queued again.
	Known int `json:"known,omitempty"`
}

func (a *API) redeliverSet(ctx context.Context, q query) (Redelivery, error) {
	if q.filter() == (model.EventFilter{}) && !q.flag("all") {
		return Redelivery{}, badRequest("name an event or a filter; to redeliver every event, ask for all")
	}
	if q.flag("suspects") {
		return a.promoteSuspects(ctx, q, q.filter())
	}
	return a.redeliver(ctx, q, q.filter())
}

func (a *API) redeliverOne(ctx context.Context, q query) (Redelivery, error) {
	if q.Has("variant") && len(q.Values) > 1 {
		return Redelivery{}, badRequest("variant cannot be combined with other options")
	}
	event, err := a.find(ctx, q.path("id"))
	switch {
	case err != nil:
		return Redelivery{}, err
	case q.Has("variant"):
		return a.promote(ctx, event.ID, int(q.number("variant")))
	case q.flag("suspects") && event.Suspects == 0:
		return Redelivery{}, model.Refusal("it has no suspect duplicate")
	case !q.flag("suspects") && !event.ErasedAt.IsZero():
		return Redelivery{}, model.Refusal("its payload has been erased")
	}
	filter := q.filter()
	filter.ID = event.ID
	if q.flag("suspects") {
		return a.promoteSuspects(ctx, q, filter)
	}
	result, err := a.redeliver(ctx, q, filter)
	switch {
	case err != nil || result.Deliveries > 0:
	case result.Handled > 0:
		err = model.Refusal("a transactional handler has committed it, and would repeat its effect, such as a credit; force the redelivery if that is what you want")
	default:
		err = model.Refusal("no destination of its source takes this event, or none matches the options")
	}
	return result, err
}

func (a *API) redeliver(ctx context.Context, q query, f model.EventFilter) (Redelivery, error) {
	how := model.RedeliverOptions{DryRun: q.flag("dry_run"), Force: q.flag("force"), Subject: strings.TrimSpace(f.ID + " " + q.Encode())}
	count, err := a.parts.Store.Redelivery.Redeliver(ctx, f, how)
	if !how.DryRun {
		a.parts.Log.Info("redelivery requested", "id", f.ID, "filter", q.Encode(), "events", count.Events, "deliveries", count.Deliveries)
	}
	if err != nil {
		err = fmt.Errorf("stopped after %d events: %w", count.Events, err)
	}
	return Redelivery{ID: f.ID, RedeliverCount: count, DryRun: how.DryRun}, err
}
