package admin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

func summaryOf(e model.EventSummary) api.EventSummary {
	return api.EventSummary{
		ID: e.ID, Source: e.Source, EventID: e.EventID, Type: e.Type, Object: e.Object, Status: e.Status,
		Sequence: e.Sequence, ReceivedAt: e.ReceivedAt, KeyID: e.KeyID, TraceID: e.TraceID, BodySHA256: e.BodySHA256,
		BodyBytes: e.BodyBytes, Duplicates: e.Duplicates, Suspects: e.Suspects, Replays: e.Replays,
		ReplayedAt: e.ReplayedAt, ErasedAt: e.ErasedAt, Payment: e.Payment, State: e.State,
		Deliveries: each(e.Deliveries, deliveryOf), IsMessage: e.IsMessage, Matched: e.Matched,
	}
}

func deliveryOf(d model.DeliveryStatus) api.Delivery {
	return api.Delivery{
		Destination: d.Destination, State: d.State, Attempts: d.Attempts, NextAttemptAt: d.NextAttemptAt, Reason: d.Reason.String(),
		History: each(d.History, func(a model.Attempt) api.Attempt { return api.Attempt(a) }), LeasedUntil: d.LeasedUntil,
	}
}

func eventOf(e model.EventDetail) api.Event {
	return api.Event{
		EventSummary: summaryOf(e.EventSummary), ContentType: e.ContentType, Header: e.Header, Body: e.Body,
		Text: asText(e.Body), Damage: e.Damage, MoreVariants: e.MoreVariants,
		Variants: each(e.Variants, func(v model.Variant) api.Variant { return api.Variant(v) }),
		Repeats:  each(e.Repeats, func(r model.DuplicateRecord) api.Repeat { return api.Repeat(r) }),
	}
}

func asText(body []byte) *string {
	if utf8.Valid(body) {
		return new(string(body))
	}
	return nil
}

func (q query) eventFilter() model.EventFilter {
	return model.EventFilter{
		Text: q.Get("q"), Source: q.Get("source"), Type: q.Get("type"), Object: q.Get("object_id"),
		EventID: q.Get("event_id"), Destination: q.Get("destination"), State: model.DeliveryState(q.Get("state")),
		Since: q.time("since"), Until: q.time("until"), Suspect: q.flag("suspects"), Messages: q.flag("messages"),
		ReplayedSince: q.time("replayed_since"),
	}
}

func (s *Server) listEvents(ctx context.Context, q query) (api.Page, error) {
	if (q.Has("q") || q.flag("messages")) && !q.Has("cursor") {
		s.catchUpLedger(ctx)
	}
	cursorOf := func(e model.EventSummary) int64 { return e.Cursor }
	rows, more, err := searchPage(ctx, q, q.eventFilter(), cursorOf, s.store.Query.SearchEvents)
	page := api.Page{Events: listOf(rows, summaryOf), More: more}
	if err == nil && q.Has("q") && more.NextCursor == "" {
		page.NotSearched, err = s.notSearched(ctx, q.eventFilter())
	}
	return page, err
}

func (s *Server) notSearched(ctx context.Context, f model.EventFilter) (api.NotSearched, error) {
	gaps, err := s.store.Query.SearchGaps(ctx, f)
	n := api.NotSearched{Erased: gaps.Erased, PrunedBefore: gaps.PrunedBefore}
	for name, source := range s.parts.Sources() {
		if source.Scheme.HasEnvelope() && cmp.Or(f.Source, name) == name {
			n.Encoded = append(n.Encoded, name)
		}
	}
	slices.Sort(n.Encoded)
	return n, err
}

func (s *Server) showEvent(ctx context.Context, q query) (api.Event, error) {
	event, err := s.findEvent(ctx, q.path("id"))
	return eventOf(event), err
}

// findEvent takes our id, or the provider's id, which is what an operator often has.
func (s *Server) findEvent(ctx context.Context, id string) (model.EventDetail, error) {
	event, notFound := s.store.Query.Event(ctx, id)
	if !errors.Is(notFound, model.ErrNotFound) {
		return event, notFound
	}
	events, err := bounded(ctx, func(ctx context.Context) ([]model.EventSummary, error) {
		return s.store.Query.Events(ctx, model.EventFilter{EventID: id}, 0, 2)
	})
	switch {
	case err != nil || len(events) == 0:
		return event, cmp.Or(err, notFound)
	case len(events) > 1:
		return event, model.Refusal("several events have that provider's id; " +
			"list them by event_id and use the id that starts with msg_")
	}
	return s.store.Query.Detail(ctx, events[0])
}

func (s *Server) exportEvents(ctx context.Context, q query, w http.ResponseWriter) error {
	w.Header().Set("Content-Disposition", `attachment; filename="events.jsonl"`)
	begun := false
	err := s.eachEvent(ctx, q.eventFilter(), func(e model.EventSummary) error {
		detail, err := s.store.Query.Detail(ctx, e)
		if errors.Is(err, model.ErrNotFound) {
			return nil // It has just been pruned.
		} else if err != nil {
			return err
		}
		begun = true
		return writeLine(w, eventOf(detail))
	})
	if err != nil && begun {
		// After a clean end, the client would take a partial export for a complete one.
		panic(http.ErrAbortHandler)
	}
	return err
}

// eachEvent calls do for each event that matches, newest first. It stops at the first error.
func (s *Server) eachEvent(ctx context.Context, f model.EventFilter, do func(model.EventSummary) error) error {
	const batch = 200
	for cursor := int64(0); ; {
		events, err := s.store.Query.Events(ctx, f, cursor, batch)
		if err != nil {
			return err
		}
		for _, e := range events {
			cursor = e.Cursor
			if err := do(e); err != nil {
				return err
			}
		}
		if len(events) < batch {
			return nil
		}
	}
}
