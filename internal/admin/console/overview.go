package console

import (
	"slices"

	"github.com/postern/postern/internal/admin/api"
)

type overviewPage struct {
	api.Status
	totals
	Range string
	// Since is where the counts begin, in the form that a list's filter takes.
	Since         string
	Acks          chart
	Pending, Dead int64
	Health        []health
	// Urgent holds the first few alerts, the critical ones first.
	Urgent []api.Alert
}

type health struct {
	api.Source
	totals
	Word string
}

// totals sums up the requests of one series.
type totals struct {
	Traffic                                 chart
	Accepted, Repeated, Rejected, Recovered int64
}

func overview(req *request) (overviewPage, error) {
	status, err := get[api.Status](req, "status", nil)
	if err != nil {
		return overviewPage{}, err
	}
	h, err := get[api.History](req, "traffic", req.params("range"))
	if err != nil {
		return overviewPage{}, err
	}
	p := overviewPage{Status: status, totals: totalsOf(h, h.Total), Range: h.Range, Acks: ackChart(h)}
	p.Since = utc(h.Since) + " UTC"
	for _, source := range p.Sources {
		s := seriesOf(h, source.Name, "")
		p.Pending += source.Pending
		p.Dead += source.Dead
		p.Health = append(p.Health, health{source, totalsOf(h, s), healthOf(source, p.Alerts, s)})
	}
	// The rows must add up to the tiles, even if a source has left this node's configuration.
	for _, s := range h.Series {
		isListed := slices.ContainsFunc(p.Sources, func(source api.Source) bool { return source.Name == s.Source })
		if s.Source != "" && !isListed {
			p.Health = append(p.Health, health{api.Source{Name: s.Source}, totalsOf(h, s), "not on this node"})
		}
	}
	p.Urgent = slices.SortedStableFunc(slices.Values(p.Alerts), bySeverity)[:min(len(p.Alerts), 3)]
	return p, nil
}

func healthOf(source api.Source, alerts []api.Alert, s api.Series) string {
	firing := map[string]bool{}
	for _, a := range alerts {
		if a.Source == source.Name {
			firing[a.Severity] = true
		}
	}
	switch {
	case source.State != "active":
		return source.State
	case firing["critical"]:
		return "failing"
	case firing["warning"]:
		return "attention"
	case sum(s.Accepted)+sum(s.Repeated) == 0:
		return "quiet"
	}
	return "healthy"
}
