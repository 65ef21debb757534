package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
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

func (a *app) eventsRedeliverCommand() *cobra.Command {
	command := newCommand("redeliver [ID]", "Deliver one event again, or all that match a filter",
		"Queue events again. Each keeps its webhook-id, and its retries start from the beginning.\n"+
			"What a destination's where leaves out today is not queued, unless you name both the event and the destination.",
		"events redeliver msg_0123", "events redeliver --state dead --source shop --dry-run",
		"events redeliver --state filtered --source shop --destination app")
	command.Args = nonEmpty(cobra.MaximumNArgs(1))
	a.filterFlags(command)
	command.Flags().Bool("all", false, "redeliver every stored event")
	command.Flags().Bool("dry-run", false, "only count, and change nothing")
	command.Flags().String("if-match", "", ifMatchHelp)
	command.Flags().Lookup("destination").Usage += "; with an event's id, several with commas"
	command.Flags().Bool("force", false, "also repeat what a transactional handler has committed")
	command.Flags().Int("variant", 0, "deliver the event's variant `N` as a separate event, under a new id")
	command.Flags().Bool("suspects", false, "deliver each suspect duplicate of the chosen events as a separate event")
	return a.remote(command, func(r remote) error {
		switch {
		case r.query.Has("variant") && (r.arg == "" || len(r.query) > 1):
			return usagef("--variant needs an event's id, and takes no filter, --dry-run or --force")
		case r.arg == "":
			if asksForUntaken(r) {
				fmt.Fprintln(a.stderr, untakenNote)
			}
			return call(r, http.MethodPost, "events/redeliver", a.printRedelivery)
		}
		return call(r, http.MethodPost, "events/{id}/redeliver", a.printRedelivery)
	})
}

func (a *app) printRedelivery(r api.Redelivery) error {
	verb := "Queued"
	if r.DryRun {
		verb = "Would queue"
	}
	text := fmt.Sprintf("%s %s of %s.", verb, count(r.Deliveries, "delivery"), cmp.Or(r.ID, count(r.Events, "event")))
	switch {
	case r.Suspects:
		text = fmt.Sprintf("%s %s, each under a new id.", verb, count(r.Events, "suspect duplicate"))
		if r.Known > 0 {
			text += "\nLeft out " + count(r.Known, "event") + " that Postern already has."
		}
	case r.Unchanged:
		text = "Nothing was changed. That variant is already the event " + r.ID + "."
	case r.Known > 0:
		text = "Queued nothing. That variant is already the event " + r.ID + "."
	case r.Handled > 0:
		text += "\nLeft alone " + count(r.Handled, "delivery") +
			" that a transactional handler has committed; --force would repeat the effect."
	}
	if r.Filtered > 0 {
		text += "\nLeft out " + count(r.Filtered, "delivery") + " that a destination's types or where does not take. " +
			"To deliver one anyway, give its id and --destination."
	}
	if r.Unfiltered > 0 {
		text += "\nThe destination's filter leaves this event out, and was passed over because you named both."
	}
	// One filtered message takes the later ones of its payment with it.
	if r.Messages > 1 || r.Messages > 0 && r.ID == "" {
		text += "\nThis includes " + count(r.Messages, "payment message") + "."
	}
	defer a.offerDigest(r.Events, r.Digest)
	return a.say("%s", text)
}

func (a *app) eventsDiscardCommand() *cobra.Command {
	command := newCommand("discard [ID]", "Discard an event's dead letters, or suspect duplicates",
		"Discard one event's dead letters. With --pending, also give up its pending deliveries.\n"+
			"With --suspects or --variant, discard suspect duplicates instead.",
		"events discard msg_0123", "events discard --suspects --source shop --dry-run")
	command.Args = nonEmpty(cobra.MaximumNArgs(1))
	a.filterFlags(command)
	command.Flags().Bool("suspects", false, "discard the suspect duplicates of the event, or of all matching events")
	command.Flags().Int("variant", 0, "discard the event's suspect duplicate `N`")
	command.Flags().Bool("pending", false, "also discard the event's pending deliveries")
	command.Flags().Bool("dry-run", false, "only count; cannot be used with an event's id")
	command.Flags().String("if-match", "", ifMatchHelp)
	command.Flags().String("reason", "", reasonHelp)
	return a.remote(command, func(r remote) error {
		if r.arg != "" {
			return discardOne(r)
		}
		if !r.query.Has("suspects") {
			return usagef("name one event, or use --suspects")
		}
		for _, name := range []string{"variant", "pending"} {
			if r.query.Has(name) {
				return usagef("--%s needs an event's id", name)
			}
		}
		return call(r, http.MethodPost, "events/discard", func(d api.Dismissal) error {
			if d.DryRun {
				defer a.offerDigest(d.Suspects, d.Digest)
				return a.say("Would discard %s.", count(d.Suspects, "suspect duplicate"))
			}
			if d.Suspects == 0 {
				return a.say("Nothing was changed, because no event that matches has a suspect duplicate.")
			}
			return a.say("Discarded %s.", count(d.Suspects, "suspect duplicate"))
		})
	})
}

func discardOne(r remote) error {
	for _, name := range slices.Sorted(maps.Keys(r.query)) {
		if !slices.Contains([]string{"reason", "suspects", "variant", "destination", "pending", "if_match"}, name) {
			return usagef("--%s does not go with an event's id", strings.ReplaceAll(name, "_", "-"))
		}
	}
	return call(r, http.MethodPost, "events/{id}/discard", func(e api.Event) error {
		if r.query.Has("variant") || r.query.Get("suspects") == "true" {
			return r.say("Done. Suspect duplicates that %s still has: %d.", e.ID, e.Suspects)
		}
		lines := []string{"Discarded " + e.ID + ". It can be redelivered until it is pruned."}
		for _, d := range e.Deliveries {
			if d.State == model.Pending || d.State == model.Dead {
				lines = append(lines, fmt.Sprintf("Its delivery to %s is still %s.", d.Destination, d.State))
			}
		}
		return r.say("%s", strings.Join(lines, "\n"))
	})
}
