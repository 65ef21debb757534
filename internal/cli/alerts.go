package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/safetext"
)

func (a *app) alertsCommand() *cobra.Command {
	var channels []api.Channel
	list := listing[api.Alerts, api.Alert]{
		path: "alerts", none: "No alerts.", print: printAlert,
		items: func(p api.Alerts) []api.Alert {
			channels = p.Channels
			return p.Alerts
		},
	}.command(a, "List the alerts that are firing, and what to do next")
	list.Flags().Bool("all", false, "also list the alerts that were resolved in the last 30 days")
	// The channels go to standard error, because a script may take any output to mean that an alert is firing.
	list.PostRun = func(*cobra.Command, []string) {
		if !a.json {
			fmt.Fprintln(a.stderr)
			printChannels(a.stderr, channels)
		}
	}
	return group("alerts", "Show the gateway's alerts", list)
}

func printAlert(t table, a api.Alert) {
	line := func(format string, args ...any) { fmt.Fprintln(t, safetext.Line(fmt.Sprintf(format, args...))) }
	if !a.ResolvedAt.IsZero() {
		line("resolved %s: %s, from %s to %s", a.Name, a.Subject, when(a.FiredAt), when(a.ResolvedAt))
		line("  %s", a.Summary)
		return
	}
	line("%s %s: %s, since %s", a.Severity, a.Name, a.Subject, when(a.FiredAt))
	line("  %s", a.Summary)
	line("  Next: %s", a.NextStep)
	if a.Clears != "" {
		line("  %s", a.Clears)
	}
}

func printChannels(w io.Writer, channels []api.Channel) {
	if len(channels) == 0 {
		fmt.Fprintln(w, "No alert channel is configured, so alerts go only to the log and the metrics.")
	}
	for _, c := range channels {
		text := "has had nothing to send yet."
		switch c.State() {
		case "failing":
			text = fmt.Sprintf("is FAILING since %s. Notifications that wait: %d. Given up: %d. The last error: %s",
				when(c.FailingSince), c.Waiting, c.GivenUp, c.Error)
		case "working":
			text = "took its last notification at " + when(c.LastSentAt) + "."
			if c.GivenUp > 0 {
				text += fmt.Sprintf(" Notifications that were given up when it last failed: %d.", c.GivenUp)
			}
		}
		fmt.Fprintln(w, safetext.Line("The alert channel "+c.Name+" "+text))
	}
}
