package console

import (
	"net/url"
	"slices"

	"github.com/postern/postern/internal/admin/api"
)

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
