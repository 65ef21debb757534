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

// conditions holds what keeps deliveries from being made.
type conditions struct {
	holds []model.Hold
	nodes []model.Node
}

func (s *Server) readConditions(ctx context.Context) (c conditions, err error) {
	c.holds, err = s.store.Holds.Holds(ctx)
	if err == nil {
		c.nodes, err = s.parts.Nodes.All(ctx)
	}
	return c, err
}

func (s *Server) listSources(ctx context.Context, _ query) (api.Sources, error) {
	recent, window, err := s.parts.Meter.Recent(ctx)
	if err != nil {
		return api.Sources{}, err
	}
	c, err := s.readConditions(ctx)
	if err != nil {
		return api.Sources{}, err
	}
	backlogs, err := s.store.Query.RecentBacklogs(ctx)
	configured := s.parts.Sources()
	names := slices.Sorted(maps.Keys(configured))
	for _, name := range needAttention(backlogs, c.holds) {
		if configured[name] == nil {
			names = append(names, name)
		}
	}
	list := listOf(names, func(name string) api.Source {
		source := s.sourceOf(name, backlogs, c)
		if configured[name] != nil {
			source.Provider, source.State = configured[name].Provider(), stateOf(source, c.holds)
		}
		source.Recent = trafficOf(traffic.Of(recent, name))
		source.WindowSeconds = int(window.Seconds())
		source.QuietSince = recent.Streaks[name].WorkedAt
		return source
	})
	return api.Sources{Sources: list}, err
}

// needAttention returns the sorted names of the sources that have pending deliveries, dead letters or holds.
func needAttention(backlogs []model.Backlog, holds []model.Hold) []string {
	names := each(holds, func(h model.Hold) string { return h.Source })
	for _, b := range backlogs {
		if b.Pending+b.Dead > 0 {
			names = append(names, b.Source)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// sourceOf returns a source's holds and queues. Its state is that of a source which this node lacks.
func (s *Server) sourceOf(name string, backlogs []model.Backlog, c conditions) api.Source {
	source := newSource(name, "unconfigured")
	for _, h := range c.holds {
		if h.Source == name {
			source.Holds = append(source.Holds, holdOf(h))
		}
	}
	for _, b := range backlogs {
		if b.Source != name {
			continue
		}
		source.Pending += b.Pending
		source.Dead += b.Dead
		source.Destinations = append(source.Destinations, s.destinationOf(b, c))
		if b.HasNode {
			source.State = "elsewhere"
		}
	}
	return source
}

// stateOf returns the state of a source that this node has.
func stateOf(source api.Source, holds []model.Hold) string {
	state := "active"
	if slices.ContainsFunc(source.Destinations, func(d api.Destination) bool { return len(d.BreakerOpenOn) > 0 }) {
		state = "failing"
	}
	return heldState(holds, model.Route{Source: source.Name}, state)
}

func holdOf(h model.Hold) api.Hold {
	return api.Hold{
		Source: h.Source, Destination: h.Destination, Kind: h.Kind, Since: h.Since, Until: h.Until, Reason: h.Reason,
		Actor: h.Actor, Digest: h.Digest(),
	}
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
		var change model.HoldChange
		if held {
			change, err = s.store.Holds.Hold(ctx, route, kind, q.duration("for"), q.Get("reason"))
		} else {
			change.Changed, err = s.store.Holds.Lift(ctx, route, kind, q.Get("if_match"))
		}
		result.Changed = change.Changed
		if change.Earlier != nil {
			result.Earlier = new(holdOf(*change.Earlier))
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
	c, err := s.readConditions(ctx)
	if err != nil {
		return api.Destinations{}, err
	}
	backlogs, err := s.store.Query.Backlogs(ctx)
	list := listOf(backlogs, func(b model.Backlog) api.Destination { return s.destinationOf(b, c) })
	return api.Destinations{Destinations: list}, err
}

func (s *Server) destinationOf(b model.Backlog, c conditions) api.Destination {
	d := api.Destination{
		Source: b.Source, Destination: b.Destination, Pending: b.Pending, Dead: b.Dead, Oldest: b.Oldest,
	}
	for _, n := range c.nodes {
		if slices.Contains(n.OpenBreakers, b.String()) {
			d.BreakerOpenOn = append(d.BreakerOpenOn, n.Name)
		}
	}
	switch configured := s.parts.Spec().Destination(b.Route); {
	case configured != nil && configured.Paused:
		d.Condition = heldState(c.holds, b.Route, "paused")
	case len(d.BreakerOpenOn) > 0:
		d.Condition = heldState(c.holds, b.Route, "failing")
	case configured != nil:
		d.Condition = heldState(c.holds, b.Route, "active")
	case b.HasNode:
		d.Condition = heldState(c.holds, b.Route, "elsewhere")
	default:
		d.Condition = "unconfigured"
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
