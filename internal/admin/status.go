package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/traffic"
)

// A Status is the whole gateway at a glance.
type Status struct {
	// Node is the name of the one that answered, and Store "sqlite" or "postgres".
	Node    string        `json:"node"`
	Store   string        `json:"store"`
	Nodes   []model.Node  `json:"nodes"`
	Sources []Source      `json:"sources"`
	Alerts  []model.Alert `json:"alerts"`
}

func (a *API) showStatus(ctx context.Context, _ query) (status Status, err error) {
	if status.Nodes, err = a.parts.Nodes.All(ctx); err != nil {
		return status, err
	}
	if status.Node, status.Store = status.Nodes[0].Name, "sqlite"; a.parts.Store.Shared {
		status.Store = "postgres"
	}
	slices.SortFunc(status.Nodes, func(a, b model.Node) int { return cmp.Compare(a.Name, b.Name) })
	if status.Sources, err = a.sources(ctx); err != nil {
		return status, err
	}
	alerts, err := a.parts.Store.Alerts(ctx, false, 0, MaxPage)
	status.Alerts = append([]model.Alert{}, alerts...)
	return status, err
}

func (a *API) showTraffic(ctx context.Context, q query) (traffic.History, error) {
	return a.parts.Meter.History(ctx, q.Get("range"))
}
