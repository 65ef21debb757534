package admin

import (
	"context"
	"slices"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

type alerts interface {
	Alerts(ctx context.Context, resolvedToo bool, cursor int64, limit int) ([]model.Alert, error)
	Alert(ctx context.Context, id string) (model.Alert, error)
	Channels(ctx context.Context, names []string) ([]model.ChannelHealth, error)
}

func (s *Server) listAlerts(ctx context.Context, q query) (api.Alerts, error) {
	nodes, err := s.parts.Nodes.All(ctx)
	if err != nil {
		return api.Alerts{}, err
	}
	channels, err := s.channelsOf(ctx, nodes)
	if err != nil {
		return api.Alerts{}, err
	}
	rows, err := s.store.Alerts.Alerts(ctx, q.flag("all"), q.number("cursor"), q.rowsToRead())
	rows, more := cutPage(q, rows, func(a model.Alert) int64 { return a.Cursor })
	return api.Alerts{Alerts: listOf(rows, api.AlertOf), Channels: channels, More: more}, err
}

func (s *Server) showAlert(ctx context.Context, q query) (api.Alert, error) {
	a, err := s.store.Alerts.Alert(ctx, q.path("id"))
	return api.AlertOf(a), err
}

// channelsOf returns the channels that any of the nodes has, because one node is enough to send every alert.
func (s *Server) channelsOf(ctx context.Context, nodes []model.Node) ([]api.Channel, error) {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Channels...)
	}
	slices.Sort(names)
	health, err := s.store.Alerts.Channels(ctx, slices.Compact(names))
	return listOf(health, func(c model.ChannelHealth) api.Channel { return api.Channel(c) }), err
}
