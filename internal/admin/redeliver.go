package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
)

func (s *Server) redeliverSet(ctx context.Context, q query) (api.Redelivery, error) {
	filter := q.eventFilter()
	switch {
	case filter == model.EventFilter{} && !q.flag("all"):
		return api.Redelivery{}, badRequest("name an event or a filter; to redeliver every event, ask for all")
	case filter.Suspect:
		return s.promoteSuspects(ctx, q, filter)
	}
	return s.redeliver(ctx, q, filter)
}

func (s *Server) redeliverOne(ctx context.Context, q query) (api.Redelivery, error) {
	if q.Has("variant") && len(q.Values) > 1 {
		return api.Redelivery{}, badRequest("variant cannot be combined with other options")
	}
	event, err := s.findEvent(ctx, q.path("id"))
	filter := q.eventFilter()
	filter.ID = event.ID
	switch {
	case err != nil:
		return api.Redelivery{}, err
	case q.Has("variant"):
		return s.promote(ctx, event.ID, int(q.number("variant")))
	case filter.Suspect && event.Suspects == 0:
		return api.Redelivery{}, model.Refusal("it has no suspect duplicate")
	case filter.Suspect:
		return s.promoteSuspects(ctx, q, filter)
	case !event.ErasedAt.IsZero():
		return api.Redelivery{}, model.Refusal("its payload has been erased")
	}
	result, err := s.redeliver(ctx, q, filter)
	switch {
	case err != nil || result.Deliveries > 0:
		return result, err
	case result.Handled > 0:
		return result, model.Refusal("a transactional handler has committed it, and would repeat its effect, " +
			"such as a credit; force the redelivery if that is what you want")
	}
	return result, model.Refusal("no destination of its source takes this event, or none matches the options")
}

func (s *Server) redeliver(ctx context.Context, q query, f model.EventFilter) (api.Redelivery, error) {
	subject := strings.TrimSpace(f.ID + " " + q.Encode())
	how := model.RedeliverOptions{DryRun: q.flag("dry_run"), Force: q.flag("force"), Subject: subject}
	n, err := s.store.Redelivery.Redeliver(ctx, f, how)
	if !how.DryRun {
		s.parts.Log.Info("redelivery requested",
			"id", f.ID, "filter", q.Encode(), "events", n.Events, "deliveries", n.Deliveries)
	}
	if err != nil {
		err = fmt.Errorf("stopped after %d events: %w", n.Events, err)
	}
	return api.Redelivery{
		ID: f.ID, Events: n.Events, Deliveries: n.Deliveries, Handled: n.Handled, DryRun: how.DryRun,
	}, err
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
	return api.Redelivery{ID: promoted.ID, Events: 1, Deliveries: len(event.Deliveries)}, err
}

func (s *Server) reread(source string, body []byte) model.Reading {
	if configured := s.parts.Sources()[source]; configured != nil {
		return ingress.Reread(configured, body)
	}
	return model.Reading{}
}

// promoteSuspects promotes each suspect duplicate of the events that match.
func (s *Server) promoteSuspects(ctx context.Context, q query, f model.EventFilter) (api.Redelivery, error) {
	result := api.Redelivery{DryRun: q.flag("dry_run"), Suspects: true}
	if f.Destination != "" {
		return result, badRequest("a suspect duplicate goes to all its source's destinations; leave out destination")
	}
	err := s.eachEvent(ctx, f, func(e model.EventSummary) error {
		if result.DryRun {
			result.Events += e.Suspects
			return nil
		}
		numbers, err := s.store.Query.SuspectNumbers(ctx, e)
		if err != nil {
			return err
		}
		for _, number := range numbers {
			one, err := s.promote(ctx, e.ID, int(number))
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

func (s *Server) discardSuspects(ctx context.Context, q query) (api.Dismissal, error) {
	result := api.Dismissal{DryRun: q.flag("dry_run")}
	if !q.flag("suspects") {
		return result, badRequest("name an event; only suspect duplicates can be discarded by a filter")
	}
	err := s.eachEvent(ctx, q.eventFilter(), func(e model.EventSummary) error {
		if !result.DryRun {
			if err := s.store.Events.Dismiss(ctx, e, 0, q.Get("reason")); err != nil {
				return fmt.Errorf("stopped at %s, after %d suspect duplicates: %w", e.ID, result.Suspects, err)
			}
		}
		result.Suspects += e.Suspects
		return nil
	})
	return result, err
}
