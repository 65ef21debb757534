package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/yamlread"
)

func (a *app) sourcesCommand() *cobra.Command {
	list := &cobra.Command{
		Use: "list", Short: "Show each source's state and recent traffic", Args: cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, gateway client.Client, _ []string) error {
			list, err := client.Call[api.Sources](ctx, gateway, http.MethodGet, "sources", nil, nil)
			if err == nil && a.json {
				return printJSON(a.stdout, list.Sources...)
			}
			return printResult(a, list.Sources, err, a.printSources)
		}),
	}
	a.jsonFlag(list)
	pause := a.holdCommand("pause", "Hold a source's deliveries on every node; receiving goes on")
	resume := a.holdCommand("resume", "End a pause, or the hold after a 410")
	quarantine, release := a.holdCommand("quarantine", "Hold a source's deliveries, and alert until it is released"), a.holdCommand("release", "End a quarantine")
	for _, command := range []*cobra.Command{pause, resume} {
		command.Flags().String("destination", "", "only this destination")
	}
	for _, command := range []*cobra.Command{pause, quarantine} {
		command.Flags().String("for", "", "end it after this `DURATION` (default: never)")
		command.Flags().String("reason", "", "say why, for the audit log")
	}
	return group("sources", "Show sources, and hold or release their deliveries", list, pause, resume, quarantine, release)
}

func (a *app) holdCommand(verb, short string) *cobra.Command {
	var source string
	command := &cobra.Command{Use: verb + " --source SOURCE", Short: short, Args: cobra.MatchAll(cobra.MaximumNArgs(1), noEmptyArgs)}
	command.RunE = a.withClient(func(ctx context.Context, gateway client.Client, args []string) error {
		if (source == "") == (len(args) == 0) {
			return usagef("name one source, with --source")
		}
		path := "sources/" + url.PathEscape(source+strings.Join(args, "")) + "/" + verb
		result, err := client.Call[api.Holding](ctx, gateway, http.MethodPost, path, params(command, "source"), nil)
		return printResult(a, result, err, func(h api.Holding) error {
			if !h.Changed {
				fmt.Fprintf(a.stdout, "There was nothing to %s.\n", verb)
			}
			if len(h.Holds) == 0 {
				fmt.Fprintf(a.stdout, "%s is %s. Deliveries that wait: %d.\n", h.Name, h.State, h.Pending)
			}
			a.printHolds(h.Source)
			return nil
		})
	})
	a.sourceFlag(command, &source, "the source")
	a.jsonFlag(command)
	return command
}

func (a *app) printHolds(s api.Source) {
	for _, h := range s.Holds {
		line := fmt.Sprintf("%s is %s since %s, until %s", strings.TrimSuffix(s.Name+"/"+h.Destination, "/"), h.Kind, when(h.Since), cmp.Or(when(h.Until), "an operator ends it"))
		fmt.Fprintln(a.stdout, safetext.Line(strings.TrimSuffix(line+": "+h.Reason, ": ")+"."))
	}
}

func (a *app) printSources(sources []api.Source) error {
	if len(sources) == 0 {
		_, err := fmt.Fprintln(a.stderr, "There are no sources.")
		return err
	}
	t := newTable(a.stdout)
	t.row("SOURCE", "PROVIDER", "STATE", "NEW IN "+yamlread.FormatDuration(time.Duration(sources[0].WindowSeconds)*time.Second), "REPEATED", "REFUSED", "QUIET SINCE", "PENDING", "DEAD")
	for _, s := range sources {
		t.row(s.Name, s.Provider, s.State, number(s.Recent.New), number(s.Recent.Duplicates+s.Recent.Replays), number(s.Recent.Invalid+s.Recent.Untimely),
			when(s.QuietSince), number(s.Pending), number(s.Dead))
	}
	err := t.Flush()
	for _, s := range sources {
		a.printHolds(s)
	}
	return err
}

func (a *app) destinationsCommand() *cobra.Command {
	return group("destinations", "Show each destination's queue, or end one that is no longer configured", a.destinationsListCommand(), a.destinationsRemoveCommand())
}

func (a *app) destinationsListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "Show each destination's backlog and dead letters",
		Args:  cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, gateway client.Client, _ []string) error {
			list, err := client.Call[api.Destinations](ctx, gateway, http.MethodGet, "destinations", nil, nil)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(a.stdout, list.Destinations...)
			}
			t := newTable(a.stdout)
			t.row("SOURCE", "DESTINATION", "CONDITION", "PENDING", "OLDEST", "DEAD")
			for _, d := range list.Destinations {
				t.row(d.Source, d.Destination, d.Condition, number(d.Pending), when(d.Oldest), number(d.Dead))
			}
			return t.Flush()
		}),
	}
	a.jsonFlag(command)
	return command
}

func (a *app) destinationsRemoveCommand() *cobra.Command {
	var source string
	command := &cobra.Command{
		Use:   "remove --source SOURCE NAME",
		Short: "Stop queueing for a destination that is no longer configured",
		Long: "A destination that leaves the configuration is still queued for, so that a rollback or a slip loses nothing.\n" +
			"This ends its queue for good.",
		Args: cobra.MatchAll(cobra.ExactArgs(1), noEmptyArgs),
	}
	command.RunE = a.withClient(func(ctx context.Context, gateway client.Client, args []string) error {
		if source == "" {
			return usagef("--source is needed")
		}
		removal, err := client.Call[api.Removal](ctx, gateway, http.MethodDelete, "destinations/"+url.PathEscape(source)+"/"+url.PathEscape(args[0]), params(command, "source"), nil)
		return printResult(a, removal, err, func(r api.Removal) error {
			_, err := fmt.Fprintf(a.stdout, "Removed %s from %s, and dropped %s.\n", r.Destination, r.Source, count(int(r.Dropped), "delivery", "deliveries"))
			return err
		})
	})
	a.sourceFlag(command, &source, "the destination's source")
	a.jsonFlag(command)
	command.Flags().Bool("force", false, "drop its pending deliveries and dead letters")
	return command
}
