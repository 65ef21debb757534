package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

// This file has the commands that change deliveries: events redeliver and events discard.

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
