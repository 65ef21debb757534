package cli

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/safetext"
)

func (a *app) statusCommand() *cobra.Command {
	return calling(a, &cobra.Command{Use: "status", Short: "Show nodes and their clocks, sources, and the alerts that are firing"}, http.MethodGet, "status", a.printStatus)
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
		fmt.Fprintln(a.stdout, "\nNo alerts are firing.")
	}
	for _, alert := range s.Alerts {
		printAlert(a.stdout, alert, false)
	}
	return err
}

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

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Show who changed what", listCommand(a, &cobra.Command{Use: "list", Short: "List operators' changes, newest first"}, listing[api.Audit, api.Record]{
		path: "audit", none: "Nothing has been changed.", items: func(p api.Audit) []api.Record { return p.Records },
		print: func(t table, r api.Record, first bool) {
			if first {
				t.row("TIME", "ACTOR", "FROM", "ACTION", "SUBJECT", "DETAIL")
			}
			t.row(when(r.At), r.Actor, r.Address, r.Action, r.Subject, r.Detail)
		},
	}))
}
