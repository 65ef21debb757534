package cli

import (
	"cmp"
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
	list := listing[api.Rejections, api.RejectionSummary]{
		path: "rejections", none: "No rejections match.",
		items:  func(p api.Rejections) []api.RejectionSummary { return p.Rejections },
		header: []string{"ID", "RECEIVED", "SOURCE", "FROM", "REASON", "BYTES"},
		print: func(t table, r api.RejectionSummary) {
			t.row(number(r.ID), when(r.ReceivedAt), r.Source, r.Sender, r.Reason, strconv.Itoa(r.BodyBytes))
		},
	}.command(a, "List the requests that got 401, newest first")
	show := newCommand("show ID", "Explain one rejection, and say whether it can be recovered", "")
	recovery := newCommand("recover --source SOURCE", "Accept the rejected requests that verify with the current keys",
		"Verify a source's rejected requests with the current keys. The time window applies as of their arrival.\n"+
			"Genuine requests go through the normal duplicate check, and are delivered. It is safe to run this again.",
		"rejections recover --source shop --dry-run", "rejections recover --source shop --since 6h --clock-error 20m")
	recovery.Flags().String("id", "", "only the rejection with this `ID`")
	recovery.Flags().Bool("dry-run", false, "only count, and change nothing")
	recovery.Flags().String("clock-error", "", "Postern's clock may have been ahead or behind by this `DURATION`")
	recovery.Flags().String("if-match", "", "recover exactly what the dry run with this `DIGEST` has counted, or nothing")
	causes := newCommand("causes", "Group the rejections by cause, and say how many could be recovered now", "",
		"rejections causes --source shop --since 6h")
	causes.Flags().String("examine", "", "verify them again for up to this `DURATION` (default: 10s)")
	for _, command := range []*cobra.Command{list, recovery} {
		command.Flags().StringP("search", "q", "", "only requests whose body has this `TEXT`")
	}
	for _, command := range []*cobra.Command{list, recovery, causes} {
		a.sourceFlag(command, new(string), "only requests to this source")
		command.Flags().String("reason", "", "only requests rejected for this reason, such as bad_signature")
		command.Flags().String("remote-addr", "", "only requests from this `ADDRESS`")
		timeFlags(command, "requests")
	}
	return group("rejections", "Explain and recover rejected callbacks", list, a.remote(causes, a.listCauses),
		calling(a, show, http.MethodGet, "rejections/{id}", a.printRejection),
		calling(a, recovery, http.MethodPost, "rejections/recover", a.printRecovery))
}

func (a *app) listCauses(r remote) error {
	r.query.Set("examine", cmp.Or(r.query.Get("examine"), "10s"))
	return call(r, http.MethodGet, "rejections/causes", func(all api.Causes) error {
		if len(all.Causes) == 0 {
			return a.say("No rejections match.")
		}
		var paragraphs []string
		for _, c := range all.Causes {
			paragraphs = append(paragraphs, describeCause(c))
		}
		return a.say("%s", strings.Join(paragraphs, "\n\n"))
	})
}

func describeCause(c api.Cause) string {
	text := fmt.Sprintf("%s, %s: %s, the last at %s", c.Source, c.Reason, count(c.Count, "request"), when(c.Last))
	d := c.Diagnosis
	if d == nil {
		return text + "\n  This node does not have the source, so it cannot verify them again."
	}
	text += fmt.Sprintf("\n  %s would be recovered now. Already known: %d.", count(d.Recoverable, "event"), d.Known)
	for _, f := range d.Findings {
		text += fmt.Sprintf("\n  %s, such as %d: %s", count(f.Count, "request"), f.Latest, safetext.Line(f.Hint))
	}
	if d.Unexplained+d.Unexamined > 0 {
		text += fmt.Sprintf("\n  Still rejected, for a cause that is not shown: %d. Not examined: %d.", d.Unexplained, d.Unexamined)
	}
	return text
}

func (a *app) printRejection(r api.Rejection) error {
	t := newTable(a.stdout)
	t.fact("id", number(r.ID))
	t.fact("source", r.Source)
	t.fact("received", when(r.ReceivedAt)+" from "+r.Sender)
	t.fact("rejected", r.Reason+": "+r.Detail)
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
	return a.say("\n%s", safetext.Block(string(r.Body)))
}

func (a *app) printRecovery(o api.Outcome) error {
	verb := "Recovered"
	if o.DryRun {
		verb = "Would recover"
	}
	err := a.say("%s %s from %s. Already known: %d.",
		verb, count(o.Recovered, "event"), count(o.Examined, "rejection"), o.Duplicates)
	if o.Refused > 0 {
		var reasons []string
		for _, reason := range slices.Sorted(maps.Keys(o.Reasons)) {
			reasons = append(reasons, fmt.Sprintf("%d %s", o.Reasons[reason], reason))
		}
		fmt.Fprintf(a.stdout, "Still rejected: %s.\n", safetext.Line(strings.Join(reasons, ", ")))
	}
	if o.Later > 0 {
		fmt.Fprintf(a.stdout, "Left out, because they came after the dry run: %s.\n", count(o.Later, "rejection"))
	}
	if o.Digest != "" && o.Recovered > 0 {
		fmt.Fprintf(a.stdout, "To recover exactly these, replace --dry-run with --if-match %s\n", o.Digest)
	}
	if o.Reasons[scheme.StaleTimestamp]+o.Reasons[scheme.FutureTimestamp] > 0 {
		fmt.Fprintln(a.stdout, "Requests rejected for their time are genuine, or replays.",
			"If our clock was wrong, say by how much with --clock-error.")
	}
	return err
}
