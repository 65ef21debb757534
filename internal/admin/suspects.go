package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
)

const errNoSuspect = model.Refusal("nothing was changed, because it has no suspect duplicate; " +
	"any that it had have been delivered or discarded")

// suspects are the suspect duplicates that matched a filter when they were counted.
type suspects struct {
	events []suspectsOfEvent
	count  int
	digest string
}

type suspectsOfEvent struct {
	// id and cursor are those of the event.
	id      string
	cursor  int64
	numbers []int64
}

// findSuspects fails if the request confirms a count, and other suspects match now.
func (s *Server) findSuspects(ctx context.Context, q query, f model.EventFilter) (found suspects, err error) {
	err = s.eachEvent(ctx, f, func(e model.EventSummary) error {
		numbers, err := s.store.Query.SuspectNumbers(ctx, e)
		if len(numbers) > 0 {
			found.events = append(found.events, suspectsOfEvent{e.ID, e.Cursor, numbers})
			found.count += len(numbers)
		}
		return err
	})
	found.digest = model.Digest(fmt.Append(nil, found.events))
	if err == nil && !q.flag("dry_run") && q.Has("if_match") && q.Get("if_match") != found.digest {
		return found, model.CountChanged
	}
	return found, err
}

// promoteSuspects promotes each suspect duplicate of the events that match.
func (s *Server) promoteSuspects(ctx context.Context, q query, f model.EventFilter) (api.Redelivery, error) {
	result := api.Redelivery{DryRun: q.flag("dry_run"), Suspects: true}
	if q.Has("destination") {
		return result, badRequest("a suspect duplicate goes to all its source's destinations; leave out destination")
	}
	found, err := s.findSuspects(ctx, q, f)
	if err != nil || result.DryRun {
		result.Events, result.Digest = found.count, found.digest
		return result, err
	}
	for _, e := range found.events {
		for _, number := range e.numbers {
			one, err := s.promote(ctx, e.id, int(number))
			if err != nil {
				return result, fmt.Errorf("stopped at %s, after %d suspect duplicates: %w", e.id, result.Events, err)
			}
			result.Events += one.Events
			result.Known += one.Known
			result.Deliveries += one.Deliveries
			result.Filtered += one.Filtered
		}
	}
	return result, nil
}

// promoteOne delivers the variant that a request names.
func (s *Server) promoteOne(ctx context.Context, e model.EventSummary, variant int64) (api.Redelivery, error) {
	suspects, err := s.store.Query.SuspectNumbers(ctx, e)
	if err != nil {
		return api.Redelivery{}, err
	}
	result, err := s.promote(ctx, e.ID, int(variant))
	// If the provider has sent it again as an event, nothing is queued, but it stops being a suspect.
	result.Unchanged = result.Known > 0 && !slices.Contains(suspects, variant)
	return result, err
}

// promote delivers one variant as a separate event.
func (s *Server) promote(ctx context.Context, id string, variant int) (api.Redelivery, error) {
	promoted, err := s.store.Events.Promote(ctx, id, variant, s.reread)
	if err != nil {
		return api.Redelivery{}, err
	}
	if !promoted.New {
		return api.Redelivery{ID: promoted.ID, Known: 1}, nil
	}
	s.parts.Log.Info("variant made an event of its own", "from", id, "variant", variant, "id", promoted.ID)
	event, err := s.store.Query.Event(ctx, promoted.ID)
	result := api.Redelivery{ID: promoted.ID, Events: 1}
	for _, d := range event.Deliveries {
		if d.State == model.Filtered {
			result.Filtered++
		} else {
			result.Deliveries++
		}
	}
	return result, err
}

func (s *Server) reread(source string, body []byte) model.Reading {
	if configured := s.parts.Sources()[source]; configured != nil {
		return ingress.Reread(configured, body)
	}
	return model.Reading{}
}

func (s *Server) discardSuspects(ctx context.Context, q query) (api.Dismissal, error) {
	if !q.flag("suspects") {
		return api.Dismissal{}, badRequest("name an event; only suspect duplicates can be discarded by a filter")
	}
	return s.dismissSuspects(ctx, q, q.eventFilter())
}

func (s *Server) dismissSuspects(ctx context.Context, q query, f model.EventFilter) (result api.Dismissal, err error) {
	found, err := s.findSuspects(ctx, q, f)
	if err != nil || q.flag("dry_run") {
		return api.Dismissal{Suspects: found.count, DryRun: true, Digest: found.digest}, err
	}
	for _, e := range found.events {
		dismissed, err := s.store.Events.Dismiss(ctx, model.EventSummary{ID: e.id, Cursor: e.cursor}, e.numbers, q.Get("reason"))
		if err != nil {
			return result, fmt.Errorf("stopped at %s, after %d suspect duplicates: %w", e.id, result.Suspects, err)
		}
		result.Suspects += dismissed
	}
	return result, nil
}
