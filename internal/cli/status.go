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
	if s.Encryption != nil {
		fmt.Fprintln(t, "\n"+safetext.Line(encryptionOf(s)))
	}
	if len(s.Alerts) == 0 {
		fmt.Fprintln(t, "\nNo alerts are firing.")
	}
	for _, alert := range s.Alerts {
		fmt.Fprintln(t)
		printAlert(t, alert)
	}
	fmt.Fprintln(t)
	printChannels(t, s.Channels)
	return cmp.Or(err, t.Flush())
}

func encryptionOf(s api.Status) string {
	var plain []string
	for _, n := range s.Nodes {
		if n.WritesPlainText() {
			plain = append(plain, n.Name)
		}
	}
	switch {
	case plain != nil:
		return "Not all payloads are encrypted. Set encrypt_payloads on these nodes too: " + strings.Join(plain, ", ")
	case s.Encryption.Done:
		return "All payloads are encrypted."
	}
	return fmt.Sprintf("New payloads are encrypted. The older ones are being converted: %d%% done.", s.Encryption.Percent)
}
