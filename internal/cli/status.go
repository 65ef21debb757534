package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/safetext"
)

func (a *app) statusCommand() *cobra.Command {
	command := newCommand("status", "Show nodes and their clocks, sources, and the alerts that are firing", "")
	return calling(a, command, http.MethodGet, "status", a.printStatus)
}

func (a *app) printStatus(s api.Status) error {
	offset := func(ms int64) string { return fmt.Sprintf("%+.1fs", float64(ms)/1000) }
	t := newTable(a.stdout)
	t.row("NODE", "STARTED", "CLOCK AGAINST STORE", "AGAINST SIGNED TIMES")
	for _, n := range s.Nodes {
		var offsets []string
		for _, o := range n.Sources {
			if o.Samples > 0 {
				offsets = append(offsets, o.Source+" "+offset(o.OffsetMS))
			}
		}
		against := offset(n.ClockOffsetMS)
		if s.Store == "sqlite" {
			against = "its own"
		}
		t.row(n.Name, when(n.StartedAt), against, strings.Join(offsets, ", "))
	}
	err := t.Flush()
	if err == nil && len(s.Sources) > 0 {
		fmt.Fprintln(a.stdout)
		err = a.printSources(s.Sources)
	}
	if len(s.Alerts) == 0 {
		fmt.Fprintln(t, "\nNo alerts are firing.")
	}
	for _, alert := range s.Alerts {
		fmt.Fprintln(t)
		printAlert(t, alert)
	}
	return cmp.Or(err, t.Flush())
}

func (a *app) alertsCommand() *cobra.Command {
	list := listing[api.Alerts, api.Alert]{
		path: "alerts", none: "No alerts.", items: func(p api.Alerts) []api.Alert { return p.Alerts },
		print: printAlert,
	}.command(a, "List the alerts that are firing, and what to do next")
	list.Flags().Bool("all", false, "also list the alerts that were resolved in the last 30 days")
	return group("alerts", "Show the gateway's alerts", list)
}

func printAlert(t table, a api.Alert) {
	line := func(format string, args ...any) { fmt.Fprintln(t, safetext.Line(fmt.Sprintf(format, args...))) }
	if a.ResolvedAt.IsZero() {
		line("%s %s: %s, since %s", a.Severity, a.Name, a.Subject, when(a.FiredAt))
		line("  %s", a.Summary)
		line("  Next: %s", a.NextStep)
	} else {
		line("resolved %s: %s, from %s to %s", a.Name, a.Subject, when(a.FiredAt), when(a.ResolvedAt))
		line("  %s", a.Summary)
	}
}
