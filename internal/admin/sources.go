package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/traffic"
)

// A Source is one that this node has, as all nodes have seen it.
type Source struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	// State is "quarantined", else "paused", else "active".
	State string       `json:"state"`
	Holds []model.Hold `json:"holds"`
	// Recent counts the requests of the last WindowSeconds.
	Recent        traffic.Traffic `json:"recent"`
	WindowSeconds int             `json:"window_seconds"`
	// QuietSince is the time of its last genuine request, or when it was first configured.
	QuietSince time.Time `json:"quiet_since,omitzero"`
	// Where these are very large, they may be up to a minute old.
	Destinations []Destination `json:"destinations"`
	Pending      int64         `json:"pending"`
	Dead         int64         `json:"dead"`
}

// Sources is the list of them.
type Sources struct {
	Sources []Source `json:"sources"`
}

func (a *API) listSources(ctx context.Context, _ query) (Sources, error) {
	list, err := a.sources(ctx)
	return Sources{list}, err
}

func (a *API) sources(ctx context.Context) ([]Source, error) {
	recent, window, err := a.parts.Meter.Recent(ctx)
	if err != nil {
		return nil, err
	}
	holds, err := a.parts.Store.Holds.Holds(ctx)
	if err != nil {
		return nil, err
	}
	backlogs, err := a.parts.Store.Query.RecentBacklogs(ctx)
	list, configured := []Source{}, a.parts.Sources()
	for _, name := range slices.Sorted(maps.Keys(configured)) {
		source := Source{
			Name: name, Provider: configured[name].Provider(), State: heldState(holds, model.Route{Source: name}, "active"),
			Holds:  append([]model.Hold{}, slices.DeleteFunc(slices.Clone(holds), func(h model.Hold) bool { return h.Source != name })...),
			Recent: traffic.Of(recent, name), WindowSeconds: int(window.Seconds()), QuietSince: recent.Streaks[name].WorkedAt,
			Destinations: []Destination{},
		}
		for _, b := range backlogs {
			if b.Source == name {
				source.Pending, source.Dead = source.Pending+b.Pending, source.Dead+b.Dead
				source.Destinations = append(source.Destinations, a.destination(b, holds))
			}
		}
		list = append(list, source)
	}
	return list, err
}

// heldState returns the weightiest hold that covers a route, or else state.
func heldState(holds []model.Hold, route model.Route, state string) string {
	for _, h := range holds {
		if h.Covers(route) && state != string(model.Quarantined) {
			state = string(h.Kind)
		}
	}
	return state
}

func (a *API) checkSource(name string) error {
	if configured := a.parts.Sources(); configured[name] == nil {
		return fmt.Errorf("source %q %w; the sources here are: %s", name, model.ErrNotFound, strings.Join(slices.Sorted(maps.Keys(configured)), ", "))
	}
	return nil
}

// A Holding is a source after a hold was begun or lifted.
type Holding struct {
	Source
	// Changed is unset if there was nothing to lift.
	Changed bool `json:"changed"`
}

// hold returns the operation that begins a hold.
func (a *API) hold(kind model.HoldKind) func(context.Context, query) (Holding, error) {
	return a.holding(func(ctx context.Context, q query, route model.Route) (bool, error) {
		return true, a.parts.Store.Holds.Hold(ctx, route, kind, q.duration("for"), q.Get("reason"))
	})
}

// lift returns the operation that ends one.
func (a *API) lift(kind model.HoldKind) func(context.Context, query) (Holding, error) {
	return a.holding(func(ctx context.Context, _ query, route model.Route) (bool, error) {
		return a.parts.Store.Holds.Lift(ctx, route, kind)
	})
}

func (a *API) holding(change func(context.Context, query, model.Route) (bool, error)) func(context.Context, query) (Holding, error) {
	return func(ctx context.Context, q query) (result Holding, err error) {
		route := model.Route{Source: q.path("source"), Destination: q.Get("destination")}
		// The store decides, so that a hold can be lifted from a source that has left the file.
		if result.Changed, err = change(ctx, q, route); errors.Is(err, model.ErrNotFound) {
			err = cmp.Or(a.checkSource(route.Source), err)
		}
		result.Source = Source{Name: route.Source, State: "unconfigured", Holds: []model.Hold{}, Destinations: []Destination{}}
		if err != nil {
			return result, err
		}
		list, err := a.sources(ctx)
		if i := slices.IndexFunc(list, func(s Source) bool { return s.Name == route.Source }); i >= 0 {
			result.Source = list[i]
		}
		return result, err
	}
}
