package admin

import (
	"cmp"
	"context"
	_ "embed" // For the OpenAPI document.
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/traffic"
)

func (s *Server) showStatus(ctx context.Context, q query) (api.Status, error) {
	// The alerts are read first, so that the figures beside them are not older than they are.
	alerts, err := s.store.Alerts.Alerts(ctx, false, 0, api.MaxPage)
	if err != nil {
		return api.Status{}, err
	}
	nodes, err := s.parts.Nodes.All(ctx)
	if err != nil {
		return api.Status{}, err
	}
	status := api.Status{Node: nodes[0].Name, Store: "sqlite", Nodes: nodes, Alerts: listOf(alerts, api.AlertOf)}
	if s.store.Shared {
		status.Store = "postgres"
	}
	if slices.ContainsFunc(nodes, func(n model.Node) bool { return !n.WritesPlainText() }) {
		conversion, err := s.store.Conversion(ctx)
		if err != nil {
			return status, err
		}
		conversion.Done = conversion.Done && !slices.ContainsFunc(nodes, model.Node.WritesPlainText)
		status.Encryption = &conversion
	}
	slices.SortFunc(status.Nodes, func(a, b model.Node) int { return cmp.Compare(a.Name, b.Name) })
	list, err := s.listSources(ctx, q)
	if err != nil {
		return status, err
	}
	status.Sources = list.Sources
	status.Channels, err = s.channelsOf(ctx, nodes)
	return status, err
}

func (s *Server) showTraffic(ctx context.Context, q query) (api.History, error) {
	h, err := s.parts.Meter.History(ctx, q.Get("range"))
	return api.History{
		Range: h.Range, Start: h.Start, Since: h.Since, StepSeconds: h.StepSeconds,
		Total: seriesOf(h.Total), Series: each(h.Series, seriesOf),
	}, err
}

func seriesOf(s traffic.Series) api.Series {
	return api.Series{
		Source: s.Source, API: s.API, Accepted: s.Accepted, Repeated: s.Repeated, Rejected: s.Rejected,
		Recovered: s.Recovered, AckMedianMS: s.AckMedianMS, AckSlowMS: s.AckSlowMS, Keys: s.Keys,
	}
}

func (s *Server) backUp(ctx context.Context, _ query, w http.ResponseWriter) error {
	file, err := s.store.Backup(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	info, err := file.Stat()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Disposition", `attachment; filename="postern.db"`)
	w.Header().Set("Content-Length", strconv.FormatInt(info.Size(), 10))
	_, _ = io.Copy(deadlineWriter{w}, file) // The length tells the client if the copy is incomplete.
	return nil
}

//go:embed openapi.json
var openAPI []byte

func serveOpenAPI(_ context.Context, _ query, w http.ResponseWriter) error {
	_, _ = w.Write(openAPI) // It fails only if the client is gone.
	return nil
}
