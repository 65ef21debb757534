package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/scheme"
)

func (a *app) filterFlags(command *cobra.Command) {
	a.sourceFlag(command, new(string), "only events of this source")
	flags := command.Flags()
	flags.StringP("search", "q", "", "only events whose body has this `TEXT`, or whose id, payment or order is this text")
	flags.String("type", "", "only types that match this `PATTERN`, in which * stands for any text")
	flags.String("object-id", "", "only events about this payment")
	flags.String("event-id", "", "only events that the provider gave this id")
	flags.String("destination", "", "only deliveries to this destination")
	flags.String("state", "", "only deliveries that are pending, delivered, dead, skipped, dropped or filtered")
	timeFlags(command, "events")
	complete(command, "state", func() (states []string) {
		for _, state := range model.DeliveryStates() {
			states = append(states, string(state))
		}
		return states
	})
}

func (a *app) eventsCommand() *cobra.Command {
	list := listing[api.Page, api.EventSummary]{
		path: "events", none: "No events match.", slow: true, print: printEventRow, notes: searchNotes,
		items:  func(p api.Page) []api.EventSummary { return p.Events },
		header: []string{"ID", "RECEIVED", "SOURCE", "TYPE", "OBJECT", "STATUS", "DELIVERY"},
	}.command(a, "List events, newest first", "events list --state dead", "events list --object-id pi_123 --json")
	list.Flags().String("replayed-since", "", "only events that have been replayed since this `TIME`")
	export := a.remote(newCommand("export", "Print events with their payloads and attempts, as JSON Lines", "",
		"events export --source shop --since 2027-01-01 > january.jsonl"), exportEvents)
	for _, command := range []*cobra.Command{list, export} {
		a.filterFlags(command)
		command.Flags().Bool("suspects", false, "only events that have suspect duplicates")
		command.Flags().Bool("messages", false, "also payment messages; --destination, --state and --type include them too")
	}

	return group("events", "List, show, redeliver and export a gateway's events, or replay an export",
		list, a.eventsShowCommand(), a.eventsRedeliverCommand(), export, a.eventsReplayCommand(), a.eventsDiscardCommand(),
		a.eventsEraseCommand())
}

const (
	reasonHelp  = "the reason, for the audit log"
	ifMatchHelp = "change exactly what the dry run that printed this `DIGEST` has counted, or else nothing"
)

// offerDigest goes to standard error, so that a script reads only the count.
func (a *app) offerDigest(counted int, value string) {
	if counted > 0 && value != "" {
		fmt.Fprintf(a.stderr, "To change exactly these, replace --dry-run with --if-match %s\n", value)
	}
}

func printEventRow(t table, e api.EventSummary) {
	delivery := deliveryStates(e)
	if e.Suspects > 0 {
		delivery = strings.TrimPrefix(delivery+", "+count(e.Suspects, "suspect duplicate"), ", ")
	}
	if e.Matched == model.MatchText {
		delivery += " (text match)"
	}
	t.row(e.ID, when(e.ReceivedAt), e.Source, e.Type, e.Object, e.Status, delivery)
}

func (a *app) eventsShowCommand() *cobra.Command {
	const short = "Show one event, its payload and every attempt"
	command := newCommand("show ID", short,
		short+". ID is the webhook-id that your app sees, or the provider's event id.")
	bodyOnly := command.Flags().Bool("body", false, "print only the payload; the exact bytes, except on a terminal")
	calling(a, command, http.MethodGet, "events/{id}", func(e api.Event) error {
		switch {
		case !*bodyOnly:
			return a.printEvent(e)
		case e.Withheld:
			return errors.New("the role support cannot read a payload; leave out --body to see the event's deliveries")
		case !e.ErasedAt.IsZero():
			return errors.New("its payload has been erased")
		case e.Damage != "":
			return fmt.Errorf("it is damaged in the store: %s; leave out --body to see what is left", e.Damage)
		case isTerminal(a.stdout):
			return a.say("%s", safetext.Block(string(e.Body)))
		}
		_, err := a.stdout.Write(e.Body)
		return err
	})
	command.MarkFlagsMutuallyExclusive("json", "body")
	return command
}

func (a *app) printEvent(e api.Event) error {
	t := newTable(a.stdout)
	t.fact("id", e.ID)
	t.fact("source", e.Source)
	step := "event"
	switch {
	case e.IsMessage:
		step = "version"
		t.fact("created", when(e.ReceivedAt)+", as a payment message")
	case e.Withheld:
		t.fact("received", when(e.ReceivedAt))
	default:
		t.fact("received", when(e.ReceivedAt)+", signed with key "+e.KeyID)
	}
	t.fact("event id", e.EventID)
	t.fact("type", e.Type)
	if e.Object != "" {
		t.fact("object", fmt.Sprintf("%s, %s %d", e.Object, step, e.Sequence))
	}
	t.fact("status", e.Status)
	if target := e.Header.Get(scheme.TargetHeader); target != "" {
		t.fact("target", target+" (not signed)")
	}
	t.fact("trace", e.TraceID)
	t.fact("duplicates", strconv.Itoa(e.Duplicates))
	t.fact("replays", strconv.Itoa(e.Replays))
	t.fact("erased", when(e.ErasedAt))
	if e.Damage != "" {
		t.fact("DAMAGED", e.Damage+". Do not trust what is shown. "+e.Remedy())
	}
	for _, d := range e.Deliveries {
		fmt.Fprintf(t, "\nto %s: %s", d.Destination, d.State)
		if d.Reason != "" {
			fmt.Fprintf(t, ", because %s", safetext.Line(d.Reason))
		}
		if !d.NextAttemptAt.IsZero() {
			fmt.Fprintf(t, ", due %s", when(d.NextAttemptAt))
		}
		if !d.LeasedUntil.IsZero() {
			fmt.Fprintf(t, ", leased by a consumer until %s", when(d.LeasedUntil))
		}
		fmt.Fprintln(t)
		for _, try := range d.History {
			success := "accepted"
			if try.HTTPStatus != 0 {
				success = "answered " + strconv.Itoa(try.HTTPStatus)
			}
			t.row("  #"+strconv.Itoa(try.Number), when(try.StartedAt), fmt.Sprintf("%d ms", try.DurationMS),
				strings.TrimSpace(cmp.Or(try.Error, success)+"  "+try.Response))
		}
	}
	if err := t.Flush(); err != nil {
		return err
	}
	if e.Withheld {
		return a.say("\nThe role support does not see the payload, its headers or your app's answers.")
	}
	if e.State == model.Filtered && e.ErasedAt.IsZero() {
		anyway := fmt.Sprintf("events redeliver %s --destination %s", e.ID, e.Deliveries[0].Destination)
		fmt.Fprintf(a.stdout, "\nTo deliver it anyway:\n  %s\n", a.command(anyway))
	}
	contentType := safetext.Line(cmp.Or(e.ContentType, "no content type"))
	fmt.Fprintf(a.stdout, "\nbody: %d bytes, %s\n%s\n", e.BodyBytes, contentType, safetext.Block(string(e.Body)))
	for _, v := range e.Variants {
		a.printVariant(e.ID, v)
	}
	if e.MoreVariants > 0 {
		return a.say("\nNot shown: %s. Suspect ones are shown first.", count(e.MoreVariants, "more variant"))
	}
	return nil
}

func (a *app) printVariant(id string, v api.Variant) {
	what := map[model.VariantState]string{
		"":                     "a duplicate with another body",
		model.VariantSuspect:   "a suspect duplicate",
		model.VariantPromoted:  "delivered as a separate event",
		model.VariantDismissed: "discarded as a true duplicate",
	}[v.State]
	fmt.Fprintf(a.stdout, "\nvariant %d: %s, received %s.\n", v.Number, what, when(v.ReceivedAt))
	if len(v.Differs) > 0 {
		fmt.Fprintf(a.stdout, "It differs in: %s\n", safetext.Line(strings.Join(v.Differs, ", ")))
	}
	which := fmt.Sprintf("%s --variant %d", id, v.Number)
	if v.State != model.VariantPromoted {
		fmt.Fprintf(a.stdout, "If it is really another event:\n  %s\n", a.command("events redeliver "+which))
	}
	if v.State == model.VariantSuspect {
		fmt.Fprintf(a.stdout, "If it is only a retry:\n  %s\n", a.command("events discard "+which))
	}
	fmt.Fprintln(a.stdout, safetext.Block(string(v.Body)))
}

func exportEvents(r remote) error {
	response, err := r.client.Open(r.ctx, http.MethodGet, "events/export", r.query, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	out := r.stdout
	if !isTerminal(out) {
		out = &metered{Writer: out, meter: r.meter}
	}
	if _, err := io.Copy(out, response.Body); err != nil {
		return fmt.Errorf("the export is incomplete: %w", err)
	}
	return nil
}
