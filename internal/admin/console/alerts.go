package console

import (
	"net/url"
	"slices"

	"github.com/postern/postern/internal/admin/api"
)

type alertsPage struct {
	Firing, Resolved []api.Alert
	Channels         []api.Channel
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
	return alertsPage{firing.Alerts, resolved, firing.Channels, all.More}, err
}

func bySeverity(a, b api.Alert) int {
	order := []string{"critical", "warning"}
	return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
}
