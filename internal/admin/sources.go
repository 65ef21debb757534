package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/traffic"
)

func (s *Server) listSources(ctx context.Context, _ query) (api.Sources, error) {
	recent, window, err := s.parts.Meter.Recent(ctx)
	if err != nil {
		return api.Sources{}, err
	}
	holds, err := s.store.Holds.Holds(ctx)
	if err != nil {
		return api.Sources{}, err
	}
	backlogs, err := s.store.Query.RecentBacklogs(ctx)
	configured := s.parts.Sources()
	list := listOf(slices.Sorted(maps.Keys(configured)), func(name string) api.Source {
		source := newSource(name, heldState(holds, model.Route{Source: name}, "active"))
		source.Provider = configured[name].Provider()
		source.Recent = trafficOf(traffic.Of(recent, name))
		source.WindowSeconds = int(window.Seconds())
		source.QuietSince = recent.Streaks[name].WorkedAt
		for _, h := range holds {
			if h.Source == name {
				source.Holds = append(source.Holds, api.Hold(h))
			}
		}
		for _, b := range backlogs {
			if b.Source == name {
				source.Pending += b.Pending
				source.Dead += b.Dead
				source.Destinations = append(source.Destinations, s.destinationOf(b, holds))
			}
		}
		return source
	})
	return api.Sources{Sources: list}, err
}

func newSource(name, state string) api.Source {
	return api.Source{Name: name, State: state, Holds: []api.Hold{}, Destinations: []api.Destination{}}
}

func trafficOf(t traffic.Traffic) api.Traffic {
	return api.Traffic{
		New: t.New, Duplicates: t.Duplicates, Replays: t.Replays, Invalid: t.Invalid, Untimely: t.Untimely,
	}
}

// heldState returns the kind of a hold that covers the route, or else state. A quarantine outranks other holds.
func heldState(holds []model.Hold, route model.Route, state string) string {
	for _, h := range holds {
		if h.Covers(route) && state != string(model.Quarantined) {
			state = string(h.Kind)
		}
	}
	return state
}

func (s *Server) checkSource(name string) error {
	if configured := s.parts.Sources(); configured[name] == nil {
		names := strings.Join(slices.Sorted(maps.Keys(configured)), ", ")
		return fmt.Errorf("source %q %w; the sources here are: %s", name, model.ErrNotFound, names)
	}
	return nil
}

// setHold makes the handler that sets a hold, or lifts it if held is false.
func (s *Server) setHold(kind model.HoldKind, held bool) handler {
	return returns(func(ctx context.Context, q query) (result api.Holding, err error) {
		// The store decides whether the source exists, so a hold can be lifted from one that is no longer configured.
		route := model.Route{Source: q.path("source"), Destination: q.Get("destination")}
		if held {
			result.Changed, err = true, s.store.Holds.Hold(ctx, route, kind, q.duration("for"), q.Get("reason"))
		} else {
			result.Changed, err = s.store.Holds.Lift(ctx, route, kind)
		}
		if errors.Is(err, model.ErrNotFound) {
			err = cmp.Or(s.checkSource(route.Source), err)
		}
		if err != nil {
			return result, err
		}
		list, err := s.listSources(ctx, q)
		result.Source = newSource(route.Source, "unconfigured")
		if i := slices.IndexFunc(list.Sources, func(s api.Source) bool { return s.Name == route.Source }); i >= 0 {
			result.Source = list.Sources[i]
		}
		return result, err
	})
}

func (s *Server) listDestinations(ctx context.Context, _ query) (api.Destinations, error) {
	holds, err := s.store.Holds.Holds(ctx)
	if err != nil {
		return api.Destinations{}, err
	}
	backlogs, err := s.store.Query.Backlogs(ctx)
	list := listOf(backlogs, func(b model.Backlog) api.Destination { return s.destinationOf(b, holds) })
	return api.Destinations{Destinations: list}, err
}

func (s *Server) destinationOf(b model.Backlog, holds []model.Hold) api.Destination {
	d := api.Destination{
		Source: b.Source, Destination: b.Destination, Pending: b.Pending, Dead: b.Dead, Oldest: b.Oldest,
	}
	switch configured := s.parts.Spec().Destination(b.Route); {
	case configured == nil && !b.HasNode:
		d.Condition = "unconfigured"
	case configured == nil:
		d.Condition = heldState(holds, b.Route, "elsewhere")
	case configured.Paused:
		d.Condition = heldState(holds, b.Route, "paused")
	default:
		d.Condition = heldState(holds, b.Route, "active")
	}
	return d
}

func (s *Server) removeDestination(ctx context.Context, q query) (api.Removal, error) {
	route := model.Route{Source: q.path("source"), Destination: q.path("name")}
	if s.parts.Spec().Destination(route) != nil {
		return api.Removal{}, model.Refusal("it is still in the configuration; remove it there first")
	}
	dropped, err := s.store.Redelivery.RemoveDestination(ctx, route, q.flag("force"))
	if err == nil || dropped > 0 {
		s.parts.Log.Info("destination removed",
			"source", route.Source, "destination", route.Destination, "dropped", dropped, "finished", err == nil)
	}
	return api.Removal{Source: route.Source, Destination: route.Destination, Dropped: dropped}, err
}
