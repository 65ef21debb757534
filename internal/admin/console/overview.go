package console

import (
	"slices"

	"github.com/postern/postern/internal/admin/api"
)

type overviewPage struct {
	api.Status
	Range                                       string
	Traffic, Acks                               chart
	Accepted, Repeated, Rejected, Pending, Dead int64
	Health                                      []health
	// Urgent is the first few alerts, the critical ones first.
	Urgent []api.Alert
}

type health struct {
	api.Source
	Word                         string
	Traffic                      chart
	Accepted, Repeated, Rejected int64
}

func overview(v *visit) (p overviewPage, err error) {
	if p.Status, err = get[api.Status](v, "status", nil); err != nil {
		return p, err
	}
	h, err := get[api.History](v, "traffic", v.params("range"))
	if err != nil {
		return p, err
	}
	p.Range, p.Traffic, p.Acks = h.Range, trafficChart(h, h.Total), ackChart(h)
	p.Accepted, p.Repeated, p.Rejected = sum(h.Total.Accepted), sum(h.Total.Repeated), sum(h.Total.Rejected)
	for _, source := range p.Sources {
		s := seriesOf(h, source.Name, "")
		p.Pending, p.Dead = p.Pending+source.Pending, p.Dead+source.Dead
		p.Health = append(p.Health, health{source, healthOf(source, p.Alerts, s), trafficChart(h, s), sum(s.Accepted), sum(s.Repeated), sum(s.Rejected)})
	}
	p.Urgent = slices.SortedStableFunc(slices.Values(p.Alerts), bySeverity)
	p.Urgent = p.Urgent[:min(len(p.Urgent), 3)]
	return p, nil
}

func healthOf(source api.Source, alerts []api.Alert, s api.Series) string {
	has := func(severity string) bool {
		return slices.ContainsFunc(alerts, func(a api.Alert) bool { return a.Source == source.Name && a.Severity == severity })
	}
	switch {
	case source.State != "active":
		return source.State
	case has("critical"):
		return "failing"
	case has("warning"):
		return "attention"
	case sum(s.Accepted)+sum(s.Repeated) == 0:
		return "quiet"
	}
	return "healthy"
}
