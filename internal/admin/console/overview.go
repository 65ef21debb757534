package console

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/postern/postern/internal/admin/api"
)

type overviewPage struct {
	api.Status
	totals
	Range         string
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
	Traffic                      chart
	Accepted, Repeated, Rejected int64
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
	for _, source := range p.Sources {
		s := seriesOf(h, source.Name, "")
		p.Pending += source.Pending
		p.Dead += source.Dead
		p.Health = append(p.Health, health{source, totalsOf(h, s), healthOf(source, p.Alerts, s)})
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

type alertsPage struct {
	Firing, Resolved []api.Alert
	api.More
}

func listAlerts(req *request) (alertsPage, error) {
	firing, err := get[api.Alerts](req, "alerts", url.Values{"limit": {"200"}})
	if err != nil {
		return alertsPage{}, err
	}
	params := req.params("cursor")
	params.Set("all", "true")
	all, err := get[api.Alerts](req, "alerts", params)
	slices.SortStableFunc(firing.Alerts, bySeverity)
	resolved := slices.DeleteFunc(all.Alerts, func(a api.Alert) bool { return a.ResolvedAt.IsZero() })
	return alertsPage{firing.Alerts, resolved, all.More}, err
}

func bySeverity(a, b api.Alert) int {
	order := []string{"critical", "warning"}
	return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
}

// alertLink returns the page on which to deal with an alert.
func alertLink(a api.Alert) string {
	from := func(path string, pairs ...string) string {
		return withParams(path, new(url.URL), append(pairs, "source", a.Source)...)
	}
	switch a.Name {
	case "signature_failures", "expired_key_in_use", "unexpected_values":
		return from("/rejections")
	case "old_key_in_use", "key_expiring", "key_unusable":
		return "/keys"
	case "dead_letters", "event_damaged":
		return from("/events", "state", "dead")
	case "suspect_duplicates":
		return from("/events", "suspects", "true")
	case "store_lost_commits":
		return "/events"
	case "destination_failing", "backlog_growing", "deliveries_orphaned":
		return from("/events", "state", "pending")
	case "payment_stuck":
		return from("/payments", "state", "stuck")
	case "payment_review", "payment_conflict", "lookups_failing", "lookups_behind":
		return from("/review")
	case "clock_skew", "slow_acknowledgements":
		return "/#nodes"
	}
	return "/sources"
}

func holdSource(req *request) (string, error) {
	done, known := map[string]string{
		"pause": "Delivery is paused. Receiving goes on.", "resume": "The pause has ended.",
		"quarantine": "The source is in quarantine. Receiving goes on.", "release": "The source is released.",
	}[req.r.PathValue("verb")]
	if !known {
		return "", &api.Problem{Status: http.StatusNotFound, Detail: "there is no such action"}
	}
	path := "sources/" + req.segment("source") + "/" + req.segment("verb")
	_, err := post[api.Holding](req, path, req.params("destination", "for", "reason"))
	return done, err
}
