package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/sqlstore"
)

// withClient is run for a command that goes through the admin API.
func (a *app) withClient(command func(context.Context, admin.Client, []string) error) func(*cobra.Command, []string) error {
	return run(func(ctx context.Context, args []string) error {
		settings, err := a.loader().LoadAdmin()
		if err != nil {
			return usage(err)
		}
		token, err := settings.Token()
		if err != nil {
			return err
		}
		return command(ctx, admin.Client{Address: config.Reachable(settings.Listen), Token: token}, args)
	})
}

// params passes the given flags on to the API, which has the same names and
// judges their values.
func params(command *cobra.Command) url.Values {
	values := url.Values{}
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "config" && flag.Name != "json" {
			values.Set(strings.ReplaceAll(flag.Name, "-", "_"), flag.Value.String())
		}
	})
	return values
}

func (a *app) filterFlags(command *cobra.Command) {
	a.sourceFlag(command, new(string), "only events of this source")
	flags := command.Flags()
	flags.String("type", "", "only types that match this `PATTERN`, in which * stands for any text")
	flags.String("object-id", "", "only events about this payment")
	flags.String("event-id", "", "only events that the provider gave this id")
	flags.String("destination", "", "only deliveries to this destination")
	flags.String("state", "", "only deliveries that are pending, delivered, dead, skipped or dropped")
	flags.String("since", "", "only events received from this `TIME`: RFC 3339, a date, Unix seconds, or an age such as 2h")
	flags.String("until", "", "only events received before this `TIME`")
	complete(command, "state", func() (states []string) {
		for _, state := range sqlstore.States() {
			states = append(states, string(state))
		}
		return states
	})
}

func (a *app) eventsCommand() *cobra.Command {
	command := &cobra.Command{Use: "events", Short: "List, show and redeliver the events of a running gateway"}
	command.AddCommand(a.eventsListCommand(), a.eventsShowCommand(), a.eventsRedeliverCommand())
	return command
}

func (a *app) eventsListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List events, newest first",
		Example: "  postern events list --state dead\n  postern events list --object-id pi_123 --json",
		Args:    cobra.NoArgs,
	}
	limit := command.Flags().Uint("limit", 0, "list at most `N` events (default: 50 in a table, all as JSON)")
	command.RunE = a.withClient(func(ctx context.Context, client admin.Client, _ []string) error {
		if !a.json && !command.Flags().Changed("limit") {
			*limit = 50
		}
		return a.listEvents(ctx, client, params(command), int(*limit))
	})
	a.filterFlags(command)
	a.jsonFlag(command)
	return command
}

// listEvents lists all if limit is 0.
func (a *app) listEvents(ctx context.Context, client admin.Client, query url.Values, limit int) error {
	t := newTable(a.stdout)
	for listed := 0; ; {
		size := admin.MaxPage
		if limit > 0 {
			size = min(size, limit-listed)
		}
		query.Set("limit", strconv.Itoa(size))
		page, err := client.Events(ctx, query)
		if err != nil {
			return err
		}
		if a.json {
			err = printJSON(a.stdout, page.Events...)
		} else {
			err = printEvents(t, page.Events, listed == 0)
		}
		listed += len(page.Events)
		switch {
		case err != nil:
			return err
		case page.NextCursor == "" && listed == 0 && !a.json:
			fmt.Fprintln(a.stderr, "No events match.")
			return nil
		case page.NextCursor == "":
			return nil
		case listed == limit:
			fmt.Fprintln(a.stderr, "There are more; raise --limit, or set it to 0 for all.")
			return nil
		}
		query.Set("cursor", page.NextCursor)
	}
}

func printEvents(t table, events []sqlstore.Summary, heading bool) error {
	if heading && len(events) > 0 {
		t.row("ID", "RECEIVED", "SOURCE", "TYPE", "OBJECT", "STATUS", "DELIVERY")
	}
	for _, e := range events {
		t.row(e.ID, when(e.ReceivedAt), e.Source, e.Type, e.Object, e.Status, string(e.State))
	}
	return t.Flush()
}

func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func (a *app) eventsShowCommand() *cobra.Command {
	var bodyOnly bool
	command := &cobra.Command{
		Use:   "show ID",
		Short: "Show one event, its payload and every attempt",
		Long:  "Show one event, its payload and every attempt. ID is the webhook-id that your app sees, or the provider's event id.",
		Args:  cobra.MatchAll(cobra.ExactArgs(1), noEmptyArgs),
		RunE: a.withClient(func(ctx context.Context, client admin.Client, args []string) error {
			event, err := client.Event(ctx, args[0])
			switch {
			case err != nil:
			case bodyOnly:
				err = a.printBody(event.Body)
			case a.json:
				err = printJSON(a.stdout, event)
			default:
				err = a.printEvent(event.Detail)
			}
			return err
		}),
	}
	a.jsonFlag(command)
	command.Flags().BoolVar(&bodyOnly, "body", false, "print the payload alone; byte for byte, unless to a terminal")
	command.MarkFlagsMutuallyExclusive("json", "body")
	return command
}

// noEmptyArgs keeps an unset shell variable from passing for no argument.
func noEmptyArgs(_ *cobra.Command, args []string) error {
	if slices.Contains(args, "") {
		return errors.New("an argument is empty")
	}
	return nil
}

func (a *app) printBody(body []byte) error {
	if file, ok := a.stdout.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		body = []byte(safetext.Block(string(body)) + "\n")
	}
	_, err := a.stdout.Write(body)
	return err
}

func (a *app) printEvent(e sqlstore.Detail) error {
	t := newTable(a.stdout)
	t.fact("id", e.ID)
	t.fact("source", e.Source)
	t.fact("received", when(e.ReceivedAt)+", signed with key "+e.KeyID)
	t.fact("event id", e.EventID)
	t.fact("type", e.Type)
	if e.Object != "" {
		t.fact("object", fmt.Sprintf("%s, event %d", e.Object, e.Sequence))
	}
	t.fact("status", e.Status)
	t.fact("trace", e.TraceID)
	t.fact("duplicates", strconv.Itoa(e.Duplicates))
	for _, d := range e.Deliveries {
		fmt.Fprintf(t, "\nto %s: %s", d.Destination, d.State)
		if !d.NextAttemptAt.IsZero() {
			fmt.Fprintf(t, ", due %s", when(d.NextAttemptAt))
		}
		fmt.Fprintln(t)
		for _, try := range d.History {
			t.row("  #"+strconv.Itoa(try.Number), when(try.StartedAt), fmt.Sprintf("%d ms", try.DurationMS),
				strings.TrimSpace(cmp.Or(try.Error, success(try))+"  "+try.Response))
		}
	}
	if err := t.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "\nbody: %d bytes, %s\n%s\n", e.BodyBytes, safetext.Line(cmp.Or(e.ContentType, "no content type")), safetext.Block(string(e.Body)))
	for _, v := range e.Variants {
		fmt.Fprintf(a.stdout, "\nvariant %d: a duplicate with another body, received %s. If it is really another event:\n  %s\n%s\n",
			v.Number, when(v.ReceivedAt), a.command(fmt.Sprintf("events redeliver %s --variant %d", e.ID, v.Number)), safetext.Block(string(v.Body)))
	}
	return nil
}

// success words an attempt that had no error. Only HTTP has a status.
func success(try sqlstore.Attempt) string {
	if try.HTTPStatus == 0 {
		return "taken"
	}
	return "answered " + strconv.Itoa(try.HTTPStatus)
}

func (a *app) eventsRedeliverCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "redeliver [ID]",
		Short:   "Deliver one event again, or all that match a filter",
		Long:    "Queue events again under their old webhook-id, with their retries renewed.",
		Example: "  postern events redeliver msg_0123\n  postern events redeliver --state dead --source shop --dry-run",
		Args:    cobra.MatchAll(cobra.MaximumNArgs(1), noEmptyArgs),
	}
	command.RunE = a.withClient(func(ctx context.Context, client admin.Client, args []string) error {
		result, err := client.Redeliver(ctx, strings.Join(args, ""), params(command))
		if err != nil {
			return err
		}
		if a.json {
			return printJSON(a.stdout, result)
		}
		verb, subject := "Queued", cmp.Or(result.ID, count(result.Events, "event", "events"))
		if result.DryRun {
			verb = "Would queue"
		}
		_, err = fmt.Fprintf(a.stdout, "%s %s of %s.\n", verb, count(result.Deliveries, "delivery", "deliveries"), subject)
		if result.Handled > 0 {
			fmt.Fprintf(a.stdout, "Left alone %s that a transactional handler has committed; --force would repeat the effect.\n", count(result.Handled, "delivery", "deliveries"))
		}
		return err
	})
	a.filterFlags(command)
	a.jsonFlag(command)
	command.Flags().Bool("all", false, "redeliver every stored event")
	command.Flags().Bool("dry-run", false, "only count")
	command.Flags().Bool("force", false, "also repeat what a transactional handler has committed")
	command.Flags().Int("variant", 0, "deliver the event's variant `N` as an event of its own, under a new id")
	return command
}
