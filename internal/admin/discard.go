package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

func (s *Server) discardEvent(ctx context.Context, q query) (api.Event, error) {
	ofSuspects := q.Has("variant") || q.flag("suspects")
	switch {
	case q.Has("variant") && q.flag("suspects"):
		return api.Event{}, badRequest("variant and suspects cannot be combined")
	case ofSuspects && (q.Has("destination") || q.flag("pending")):
		return api.Event{}, badRequest("a suspect duplicate has no deliveries; leave out destination and pending")
	case q.Has("if_match") && !q.flag("suspects"):
		return api.Event{}, badRequest("if_match goes only with suspects; to choose among deliveries, use destination")
	}
	event, err := s.findEvent(ctx, q.path("id"))
	switch {
	case err != nil:
	case ofSuspects:
		err = s.discardVariants(ctx, q, event.EventSummary)
	default:
		err = s.discardDeliveries(ctx, q, event.EventSummary)
	}
	return s.eventAfter(ctx, event.ID, err)
}

func (s *Server) discardVariants(ctx context.Context, q query, e model.EventSummary) error {
	if q.Has("variant") {
		number := q.number("variant")
		dismissed, err := s.store.Events.Dismiss(ctx, e, []int64{number}, q.Get("reason"))
		if err == nil && dismissed == 0 {
			return model.Refusal(fmt.Sprintf("nothing was changed, because it has no suspect variant with the number %d; "+
				"that one may already have been delivered or discarded", number))
		}
		return err
	}
	if e.Suspects == 0 {
		return errNoSuspect
	}
	_, err := s.dismissSuspects(ctx, q, model.EventFilter{ID: e.ID, Suspect: true})
	return err
}

// discardDeliveries refuses a payment message only if none of its rows has anything to discard.
func (s *Server) discardDeliveries(ctx context.Context, q query, e model.EventSummary) error {
	options := model.DiscardOptions{Destinations: q.destinations(), Pending: q.flag("pending"), Reason: q.Get("reason")}
	for _, name := range options.Destinations {
		if !slices.ContainsFunc(e.Deliveries, func(d model.DeliveryStatus) bool { return d.Destination == name }) {
			return badParam("destination", fmt.Sprintf("nothing was changed, because it has no delivery to %q", name))
		}
	}
	rows, result := s.rowsOf(ctx, e)
	for i, row := range rows {
		err := s.store.Redelivery.Discard(ctx, row, options)
		if err != nil && !errors.As(err, new(model.Refusal)) {
			return err
		}
		if err == nil || i == 0 {
			result = err
		}
	}
	return result
}

// isBlank reports whether a text has nothing that can be seen.
func isBlank(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return unicode.IsGraphic(r) && !unicode.IsSpace(r) })
}

// rowsOf returns an event's one row, or the rows of a payment message. Those that are not completed come first, because
// they are the ones that would refuse an erasure.
func (s *Server) rowsOf(ctx context.Context, e model.EventSummary) ([]model.EventSummary, error) {
	if !e.IsMessage {
		return []model.EventSummary{e}, nil
	}
	rows, err := s.store.Query.Events(ctx, model.EventFilter{ID: e.ID}, 0, api.MaxPage)
	urgency := func(row model.EventSummary) int {
		return slices.Index([]model.DeliveryState{model.Dead, model.Pending}, row.State)
	}
	slices.SortStableFunc(rows, func(a, b model.EventSummary) int { return urgency(b) - urgency(a) })
	return rows, err
}

// eventAfter returns an event as it is after a change, unless that change has failed.
func (s *Server) eventAfter(ctx context.Context, id string, failure error) (api.Event, error) {
	if failure != nil {
		return api.Event{}, failure
	}
	event, err := s.store.Query.Event(ctx, id)
	return eventOf(event), err
}
