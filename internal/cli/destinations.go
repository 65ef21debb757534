package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin"
)

func (a *app) destinationsCommand() *cobra.Command {
	command := &cobra.Command{Use: "destinations", Short: "Show each destination's queue, or end one that is no longer configured"}
	command.AddCommand(a.destinationsListCommand(), a.destinationsRemoveCommand())
	return command
}

func (a *app) destinationsListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "Show each destination's backlog and dead letters",
		Args:  cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, client admin.Client, _ []string) error {
			list, err := client.Destinations(ctx)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(a.stdout, list.Destinations...)
			}
			t := newTable(a.stdout)
			t.row("SOURCE", "DESTINATION", "CONDITION", "PENDING", "OLDEST", "DEAD")
			for _, d := range list.Destinations {
				t.row(d.Source, d.Destination, d.Condition, strconv.FormatInt(d.Pending, 10), when(d.Oldest), strconv.FormatInt(d.Dead, 10))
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
	command.RunE = a.withClient(func(ctx context.Context, client admin.Client, args []string) error {
		if source == "" {
			return usagef("--source is needed")
		}
		options := params(command)
		options.Del("source")
		removal, err := client.RemoveDestination(ctx, source, args[0], options)
		if err != nil {
			return err
		}
		if a.json {
			return printJSON(a.stdout, removal)
		}
		_, err = fmt.Fprintf(a.stdout, "Removed %s from %s, and dropped %s.\n", removal.Destination, removal.Source, count(int(removal.Dropped), "delivery", "deliveries"))
		return err
	})
	a.sourceFlag(command, &source, "the destination's source")
	a.jsonFlag(command)
	command.Flags().Bool("force", false, "drop its pending deliveries and dead letters")
	return command
}
