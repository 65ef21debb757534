package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
)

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
