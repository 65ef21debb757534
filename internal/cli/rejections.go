package cli

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/scheme"
)

func (a *app) rejectionsCommand() *cobra.Command {
	list := listCommand(a, a.rejectionFlags(&cobra.Command{Use: "list", Short: "List the requests that got 401, newest first"}),
		listing[api.Rejections, api.RejectionSummary]{
			path: "rejections", none: "No rejections match.", items: func(p api.Rejections) []api.RejectionSummary { return p.Rejections },
			print: func(t table, r api.RejectionSummary, first bool) {
				if first {
					t.row("ID", "RECEIVED", "SOURCE", "FROM", "REASON", "BYTES")
				}
				t.row(number(r.ID), when(r.ReceivedAt), r.Source, r.Sender, r.Reason, strconv.Itoa(r.BodyBytes))
			},
		})
	show := calling(a, &cobra.Command{Use: "show ID", Short: "Explain one rejection, and say whether it can be recovered"},
		http.MethodGet, "rejections/{id}", a.printRejection)
	recovery := calling(a, a.rejectionFlags(&cobra.Command{
		Use: "recover --source SOURCE", Short: "Admit the rejected requests that today's keys verify",
		Long: "Verify a source's rejected requests with today's active keys, judging the time window as of their arrival.\n" +
			"The genuine ones pass the normal duplicate check, and are delivered. It is safe to run again.",
		Example: "  postern rejections recover --source shop --dry-run\n  postern rejections recover --source shop --since 6h --clock-error 20m",
	}), http.MethodPost, "rejections/recover", a.printRecovery)
	recovery.Flags().String("id", "", "only the rejection with this `ID`")
	recovery.Flags().Bool("dry-run", false, "only count")
	recovery.Flags().String("clock-error", "", "our clock may have been off by this `DURATION`, either way")
	return group("rejections", "Explain and recover refused callbacks", list, show, recovery)
}

func (a *app) rejectionFlags(command *cobra.Command) *cobra.Command {
	a.sourceFlag(command, new(string), "only requests to this source")
	command.Flags().String("reason", "", "only those refused for this reason, such as bad_signature")
	command.Flags().String("remote-addr", "", "only those from this `ADDRESS`")
	command.Flags().StringP("search", "q", "", "only those whose body has this `TEXT`")
	timeFlags(command, "those")
	return command
}

func (a *app) printRejection(r api.Rejection) error {
	t := newTable(a.stdout)
	t.fact("id", number(r.ID))
	t.fact("source", r.Source)
	t.fact("received", when(r.ReceivedAt)+" from "+r.Sender)
	t.fact("refused", r.Reason+": "+r.Detail)
	t.fact("now", r.Hint)
	if r.Recoverable {
		t.fact("next", a.command("rejections recover --source "+r.Source))
	}
	t.fact("trace", r.TraceID)
	if err := t.Flush(); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, "\nPOST", safetext.Line(r.URL))
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		for _, value := range r.Header[name] {
			fmt.Fprintln(a.stdout, safetext.Line(name+": "+value))
		}
	}
	_, err := fmt.Fprintf(a.stdout, "\n%s\n", safetext.Block(string(r.Body)))
	return err
}

func (a *app) printRecovery(o api.Outcome) error {
	verb := "Recovered"
	if o.DryRun {
		verb = "Would recover"
	}
	_, err := fmt.Fprintf(a.stdout, "%s %s from %s. Already known: %d.\n", verb, count(o.Recovered, "event", "events"), count(o.Examined, "rejection", "rejections"), o.Duplicates)
	if o.Refused > 0 {
		var reasons []string
		for _, reason := range slices.Sorted(maps.Keys(o.Reasons)) {
			reasons = append(reasons, fmt.Sprintf("%d %s", o.Reasons[reason], reason))
		}
		fmt.Fprintf(a.stdout, "Still refused: %s.\n", safetext.Line(strings.Join(reasons, ", ")))
	}
	if o.Reasons[scheme.StaleTimestamp]+o.Reasons[scheme.FutureTimestamp] > 0 {
		fmt.Fprintln(a.stdout, "Those refused for their time are genuine, or replays. If our clock was wrong, say by how much with --clock-error.")
	}
	return err
}
