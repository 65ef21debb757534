package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
)

// This file has the commands that deliver events again, or give them up.

func (a *app) eventsRedeliverCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "redeliver [ID]",
		Short:   "Deliver one event again, or all that match a filter",
		Long:    "Queue events again under their old webhook-id, with their retries renewed.",
		Example: "  postern events redeliver msg_0123\n  postern events redeliver --state dead --source shop --dry-run",
		Args:    cobra.MatchAll(cobra.MaximumNArgs(1), noEmptyArgs),
	}
	command.RunE = a.withClient(func(ctx context.Context, gateway client.Client, args []string) error {
		path, query := "events/redeliver", params(command)
		if query.Has("variant") && (len(args) == 0 || len(query) > 1) {
			return usagef("--variant needs an event's id, and takes no filter, --dry-run or --force")
		}
		if len(args) == 1 {
			path = "events/" + url.PathEscape(args[0]) + "/redeliver"
		}
		result, err := client.Call[api.Redelivery](ctx, gateway, http.MethodPost, path, query, nil)
		return printResult(a, result, err, a.printRedelivery)
	})
	a.filterFlags(command)
	a.jsonFlag(command)
	command.Flags().Bool("all", false, "redeliver every stored event")
	command.Flags().Bool("dry-run", false, "only count")
	command.Flags().Bool("force", false, "also repeat what a transactional handler has committed")
	command.Flags().Int("variant", 0, "deliver the event's variant `N` as an event of its own, under a new id")
	command.Flags().Bool("suspects", false, "do that with each suspect duplicate of the event, or of all that match")
	return command
}

func (a *app) printRedelivery(result api.Redelivery) error {
	verb, subject := "Queued", cmp.Or(result.ID, count(result.Events, "event", "events"))
	if result.DryRun {
		verb = "Would queue"
	}
	if result.Suspects {
		_, err := fmt.Fprintf(a.stdout, "%s %s, each under a new id.\n", verb, count(result.Events, "suspect duplicate", "suspect duplicates"))
		if result.Known > 0 {
			fmt.Fprintf(a.stdout, "Left out %s that Postern already has.\n", count(result.Known, "event", "events"))
		}
		return err
	}
	if result.Known > 0 {
		_, err := fmt.Fprintf(a.stdout, "Queued nothing. That variant is already the event %s.\n", result.ID)
		return err
	}
	_, err := fmt.Fprintf(a.stdout, "%s %s of %s.\n", verb, count(result.Deliveries, "delivery", "deliveries"), subject)
	if result.Handled > 0 {
		fmt.Fprintf(a.stdout, "Left alone %s that a transactional handler has committed; --force would repeat the effect.\n", count(result.Handled, "delivery", "deliveries"))
	}
	return err
}

func (a *app) eventsDiscardCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "discard [ID]",
		Short:   "Give up an event's dead letters, or suspect duplicates",
		Long:    "Give up one event's dead letters. With --suspects or --variant, take suspect duplicates for true ones instead.",
		Example: "  postern events discard msg_0123\n  postern events discard --suspects --source shop --dry-run",
		Args:    cobra.MatchAll(cobra.MaximumNArgs(1), noEmptyArgs),
	}
	command.RunE = a.withClient(func(ctx context.Context, gateway client.Client, args []string) error {
		query := params(command)
		if len(args) == 0 && !query.Has("suspects") {
			return usagef("name one event, or use --suspects")
		}
		if err := checkDiscard(command, len(args) == 1); err != nil {
			return err
		}
		if len(args) == 0 {
			result, err := client.Call[api.Dismissal](ctx, gateway, http.MethodPost, "events/discard", query, nil)
			return printResult(a, result, err, a.printDismissal)
		}
		event, err := client.Call[api.Event](ctx, gateway, http.MethodPost, "events/"+url.PathEscape(args[0])+"/discard", query, nil)
		return printResult(a, event, err, func(e api.Event) error {
			text := fmt.Sprintf("Gave up %s. It can be redelivered until it is pruned.", e.ID)
			if query.Has("variant") || query.Get("suspects") == "true" {
				text = fmt.Sprintf("Done. Suspect duplicates that %s still has: %d.", e.ID, e.Suspects)
			}
			_, err := fmt.Fprintln(a.stdout, text)
			return err
		})
	})
	a.filterFlags(command)
	a.jsonFlag(command)
	command.Flags().Bool("suspects", false, "give up the suspect duplicates of the event, or of all that match")
	command.Flags().Int("variant", 0, "give up the event's suspect duplicate `N`")
	command.Flags().Bool("dry-run", false, "only count, where no event is named")
	command.Flags().String("reason", "", "say why, for the audit log")
	return command
}

// checkDiscard refuses the flags that do not go with an event's id, or that need one.
func checkDiscard(command *cobra.Command, named bool) error {
	for _, name := range slices.Sorted(maps.Keys(params(command))) {
		switch {
		case name == "reason" || name == "suspects":
		case named && name != "variant":
			return usagef("--%s does not go with an event's id", strings.ReplaceAll(name, "_", "-"))
		case !named && name == "variant":
			return usagef("--variant needs an event's id")
		}
	}
	return nil
}

func (a *app) printDismissal(result api.Dismissal) error {
	verb := "Gave up"
	if result.DryRun {
		verb = "Would give up"
	}
	_, err := fmt.Fprintf(a.stdout, "%s %s.\n", verb, count(result.Suspects, "suspect duplicate", "suspect duplicates"))
	return err
}
