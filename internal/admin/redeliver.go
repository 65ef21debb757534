package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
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
	return s.redeliver(ctx, q, filter, model.RedeliverOptions{DryRun: q.flag("dry_run")})
}

func (s *Server) redeliverOne(ctx context.Context, q query) (api.Redelivery, error) {
	if q.Has("variant") && len(q.Values) > 1 {
		return api.Redelivery{}, badRequest("variant cannot be combined with other options")
	}
	event, err := s.findEvent(ctx, q.path("id"))
	filter := q.eventFilter()
	filter.ID, filter.Source, filter.Destination = event.ID, event.Source, ""
	switch {
	case err != nil:
		return api.Redelivery{}, err
	case q.Has("variant"):
		return s.promoteOne(ctx, event.EventSummary, q.number("variant"))
	case filter.Suspect && event.Suspects == 0:
		return api.Redelivery{}, errNoSuspect
	case filter.Suspect:
		return s.promoteSuspects(ctx, q, filter)
	case !event.ErasedAt.IsZero():
		return api.Redelivery{}, model.Refusal("its payload has been erased")
	}
	return s.redeliverToAll(ctx, q, filter)
}

// redeliverToAll queues one event for all the destinations that are named, or for none of them. Whoever names both the
// event and the destination means it, so the destination's filter does not apply then.
func (s *Server) redeliverToAll(ctx context.Context, q query, f model.EventFilter) (api.Redelivery, error) {
	options := model.RedeliverOptions{DryRun: true, Destinations: q.destinations(), Unfiltered: q.Has("destination")}
	result, err := s.redeliver(ctx, q, f, options)
	missing := slices.DeleteFunc(q.destinations(), func(name string) bool { return slices.Contains(result.Destinations, name) })
	switch {
	case err != nil:
		return result, err
	case result.Deliveries > 0 && len(missing) == 0 && q.flag("dry_run"):
		return result, nil
	case result.Deliveries > 0 && len(missing) == 0:
		options.DryRun = false
		return s.redeliver(ctx, q, f, options)
	case result.Handled > 0:
		return result, model.Refusal("a transactional handler has committed it, and would repeat its effect, " +
			"such as a credit; force the redelivery if that is what you want")
	case result.Filtered > 0:
		return result, model.Refusal("nothing was queued, because the types or where of its destinations leave it out; " +
			"to deliver it anyway, name the destination: postern events redeliver " + f.ID + " --destination NAME")
	case result.Deliveries > 0:
		return result, model.Refusal(fmt.Sprintf("nothing was queued, because no destination %q takes this event", missing[0]))
	}
	return result, model.Refusal("no destination of its source takes this event, or none matches the options")
}

func (q query) destinations() []string {
	if !q.Has("destination") {
		return nil
	}
	return each(strings.Split(q.Get("destination"), ","), strings.TrimSpace)
}

func (s *Server) redeliver(ctx context.Context, q query, f model.EventFilter, how model.RedeliverOptions) (api.Redelivery, error) {
	how.Force, how.IfMatch = q.flag("force"), q.Get("if_match")
	how.Subject = describeRedelivery(f, how)
	n, err := s.store.Redelivery.Redeliver(ctx, f, how)
	if errors.Is(err, model.CountChanged) {
		return api.Redelivery{}, err
	}
	if !how.DryRun {
		s.parts.Log.Info("redelivery requested",
			"id", f.ID, "filter", q.Encode(), "events", n.Events, "deliveries", n.Deliveries)
	}
	if err != nil && n.Events > 0 && !how.DryRun {
		err = fmt.Errorf("stopped after %d events: %w", n.Events, err)
	}
	return api.Redelivery{
		ID: f.ID, Events: n.Events, Deliveries: n.Deliveries, Handled: n.Handled, DryRun: how.DryRun,
		Messages: n.Messages, Digest: n.Digest, Destinations: n.Destinations, Filtered: n.Filtered, Unfiltered: n.Unfiltered,
	}, err
}

// describeRedelivery returns the subject for the audit log, such as "dead events of shop to app".
func describeRedelivery(f model.EventFilter, how model.RedeliverOptions) string {
	subject := cmp.Or(f.ID, cmp.Or(string(f.State), "all")+" events")
	add := func(format, value string) {
		if value != "" {
			subject += fmt.Sprintf(format, value)
		}
	}
	at := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.UTC().Format(time.DateTime) + " UTC"
	}
	add(" of %s", f.Source)
	add(" to %s", cmp.Or(f.Destination, strings.Join(how.Destinations, ", ")))
	if f.ID != "" {
		add(", where it is %s", string(f.State))
	}
	add(", of type %s", f.Type)
	add(", about %s", f.Object)
	add(", with the provider's id %s", f.EventID)
	add(", with the text %q", f.Text)
	add(", received from %s", at(f.Since))
	add(", received before %s", at(f.Until))
	if how.Force {
		subject += ", forced"
	}
	return subject
}
