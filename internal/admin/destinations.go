package admin

import (
	"context"

	"github.com/postern/postern/internal/model"
)

// A Destination is one queue, with whether anything is serving it.
type Destination struct {
	model.Backlog
	// Condition is "active", "paused", "quarantined", "disabled" after a 410,
	// "elsewhere" if only other nodes have it, or "unconfigured".
	Condition string `json:"condition"`
}

// Destinations is the list of all queues.
type Destinations struct {
	Destinations []Destination `json:"destinations"`
}

func (a *API) listDestinations(ctx context.Context, _ query) (Destinations, error) {
	list := Destinations{Destinations: []Destination{}}
	holds, err := a.parts.Store.Holds.Holds(ctx)
	if err != nil {
		return list, err
	}
	backlogs, err := a.parts.Store.Query.Backlogs(ctx)
	for _, b := range backlogs {
		list.Destinations = append(list.Destinations, a.destination(b, holds))
	}
	return list, err
}

func (a *API) destination(b model.Backlog, holds []model.Hold) Destination {
	state := "elsewhere"
	switch configured := a.parts.Spec().Destination(b.Route); {
	case configured == nil && !b.HasNode:
		return Destination{b, "unconfigured"}
	case configured == nil:
	case configured.Paused:
		state = "paused"
	default:
		state = "active"
	}
	return Destination{b, heldState(holds, b.Route, state)}
}

// A Removal is the result of removing a destination.
type Removal struct {
	model.Route
	Dropped int64 `json:"dropped"`
}

func (a *API) removeDestination(ctx context.Context, q query) (removal Removal, err error) {
	removal.Route = model.Route{Source: q.path("source"), Destination: q.path("name")}
	if a.parts.Spec().Destination(removal.Route) != nil {
		return removal, model.Refusal("it is still in the configuration; take it out there first")
	}
	if removal.Dropped, err = a.parts.Store.Redelivery.RemoveDestination(ctx, removal.Route, q.flag("force")); err == nil || removal.Dropped > 0 {
		a.parts.Log.Info("destination removed", "source", removal.Source, "destination", removal.Destination, "dropped", removal.Dropped, "finished", err == nil)
	}
	return removal, err
}
