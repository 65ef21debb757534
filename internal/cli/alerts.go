package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/safetext"
)

func (a *app) alertsCommand() *cobra.Command {
	list := listCommand(a, &cobra.Command{Use: "list", Short: "List the alerts that are firing, and what to do next"}, listing[api.Alerts, api.Alert]{
		path: "alerts", none: "No alerts.", items: func(p api.Alerts) []api.Alert { return p.Alerts },
		print: func(t table, alert api.Alert, first bool) { printAlert(t, alert, first) },
	})
	list.Flags().Bool("all", false, "also those resolved in the last 30 days")
	return group("alerts", "Show what the gateway has noticed", list)
}

func printAlert(w io.Writer, alert api.Alert, first bool) {
	if !first {
		fmt.Fprintln(w)
	}
	lines := []string{fmt.Sprintf("%s %s: %s, since %s", alert.Severity, alert.Name, alert.Subject, when(alert.FiredAt)), "  " + alert.Summary, "  Next: " + alert.NextStep}
	if !alert.ResolvedAt.IsZero() {
		lines = []string{fmt.Sprintf("resolved %s: %s, from %s to %s", alert.Name, alert.Subject, when(alert.FiredAt), when(alert.ResolvedAt)), lines[1]}
	}
	for _, line := range lines {
		fmt.Fprintln(w, safetext.Line(line))
	}
}
