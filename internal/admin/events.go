package admin

import (
	"context"
	"errors"
	"net/http"
	"unicode/utf8"

	"github.com/postern/postern/internal/model"
)

// A Page is a part of a list of events, newest first.
type Page struct {
	Events []model.EventSummary `json:"events"`
	More
}

func (q query) filter() model.EventFilter {
	return model.EventFilter{
		Text: q.Get("q"), Source: q.Get("source"), Type: q.Get("type"), Object: q.Get("object_id"), EventID: q.Get("event_id"),
		Destination: q.Get("destination"), State: model.DeliveryState(q.Get("state")), Since: q.time("since"), Until: q.time("until"),
		Suspect: q.flag("suspects"),
	}
}

func (a *API) listEvents(ctx context.Context, q query) (page Page, err error) {
	page.Events, page.More, err = searched(ctx, q, func(e model.EventSummary) int64 { return e.Cursor },
		func(ctx context.Context, reach model.SearchLimits) (model.SearchResult[model.EventSummary], error) {
			return a.parts.Store.Query.SearchEvents(ctx, q.filter(), reach)
		})
	return page, err
}

// An Event is an event with its payload and every attempt.
type Event struct {
	model.EventDetail
	// Text is the body, if that is valid UTF-8. body_b64 always has it.
	Text *string `json:"body,omitempty"`
}

func asText(body []byte) *string {
	if utf8.Valid(body) {
		return new(string(body))
	}
	return nil
}

func (a *API) showEvent(ctx context.Context, q query) (Event, error) {
	detail, err := a.find(ctx, q.path("id"))
	return Event{detail, asText(detail.Body)}, err
}

// find takes our id, or the provider's, which is what an operator often has.
func (a *API) find(ctx context.Context, id string) (model.EventDetail, error) {
	detail, notFound := a.parts.Store.Query.Event(ctx, id)
	if !errors.Is(notFound, model.ErrNotFound) {
		return detail, notFound
	}
	switch events, err := bounded(ctx, func(ctx context.Context) ([]model.EventSummary, error) {
		return a.parts.Store.Query.Events(ctx, model.EventFilter{EventID: id}, 0, 2)
	}); {
	case err != nil:
		return detail, err
	case len(events) == 0:
		return detail, notFound
	case len(events) > 1:
		return detail, model.Refusal("several events have that provider's id; list them by event_id and use the id that starts with msg_")
	default:
		return a.parts.Store.Query.Detail(ctx, events[0])
	}
}

func (a *API) eraseEvent(ctx context.Context, q query) (Event, error) {
	return a.changeEvent(ctx, q, a.parts.Store.Erase)
}

func (a *API) discardEvent(ctx context.Context, q query) (Event, error) {
	switch {
	case q.Has("variant") && q.flag("suspects"):
		return Event{}, badRequest("variant and suspects cannot be combined")
	case q.Has("variant") || q.flag("suspects"):
		return a.changeEvent(ctx, q, func(ctx context.Context, e model.EventSummary, reason string) error {
			return a.parts.Store.Events.Dismiss(ctx, e, q.number("variant"), reason)
		})
	}
	return a.changeEvent(ctx, q, a.parts.Store.Redelivery.Discard)
}

func (a *API) changeEvent(ctx context.Context, q query, change func(context.Context, model.EventSummary, string) error) (Event, error) {
	event, err := a.find(ctx, q.path("id"))
	if err == nil {
		err = change(ctx, event.EventSummary, q.Get("reason"))
	}
	if err == nil {
		event, err = a.parts.Store.Query.Event(ctx, event.ID)
	}
	return Event{event, asText(event.Body)}, err
}

// exportPart events are listed at a time.
const exportPart = 200

func (a *API) exportEvents(ctx context.Context, q query, w http.ResponseWriter) error {
	w.Header().Set("Content-Disposition", `attachment; filename="events.jsonl"`)
	filter, begun := q.filter(), false
	if err := a.parts.Store.Query.CheckFilter(ctx, filter); err != nil {
		return err
	}
	for cursor := int64(0); ; {
		events, err := a.parts.Store.Query.Events(ctx, filter, cursor, exportPart)
		for _, e := range events {
			var detail model.EventDetail
			if detail, err = a.parts.Store.Query.Detail(ctx, e); err == nil {
				begun, err = true, writeLine(w, Event{detail, asText(detail.Body)})
			}
			// One that has just been pruned is left out.
			if cursor = e.Cursor; errors.Is(err, model.ErrNotFound) {
				err = nil
			} else if err != nil {
				break
			}
		}
		if err != nil && begun {
			// A clean end would pass a part off as the whole.
			panic(http.ErrAbortHandler)
		}
		if err != nil || len(events) < exportPart {
			return err
		}
	}
}
