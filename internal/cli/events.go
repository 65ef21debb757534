package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/safetext"
)

func (a *app) filterFlags(command *cobra.Command) {
	a.sourceFlag(command, new(string), "only events of this source")
	flags := command.Flags()
	flags.StringP("search", "q", "", "only events whose body has this `TEXT`, or that have it as an id")
	flags.String("type", "", "only types that match this `PATTERN`, in which * stands for any text")
	flags.String("object-id", "", "only events about this payment")
	flags.String("event-id", "", "only events that the provider gave this id")
	flags.String("destination", "", "only deliveries to this destination")
	flags.String("state", "", "only deliveries that are pending, delivered, dead, skipped or dropped")
	timeFlags(command, "events")
	complete(command, "state", func() (states []string) {
		for _, state := range model.DeliveryStates() {
			states = append(states, string(state))
		}
		return states
	})
}

func (a *app) eventsCommand() *cobra.Command {
	list := listCommand(a, &cobra.Command{
		Use:     "list",
		Short:   "List events, newest first",
		Example: "  postern events list --state dead\n  postern events list --object-id pi_123 --json",
	}, listing[api.Page, api.EventSummary]{
		path: "events", none: "No events match.", slow: true, items: func(p api.Page) []api.EventSummary { return p.Events },
		print: func(t table, e api.EventSummary, first bool) {
			if first {
				t.row("ID", "RECEIVED", "SOURCE", "TYPE", "OBJECT", "STATUS", "DELIVERY")
			}
			delivery := string(e.State)
			if e.Suspects > 0 {
				delivery = strings.TrimPrefix(delivery+", "+count(e.Suspects, "suspect duplicate", "suspect duplicates"), ", ")
			}
			t.row(e.ID, when(e.ReceivedAt), e.Source, e.Type, e.Object, e.Status, delivery)
		},
	})
	a.filterFlags(list)
	list.Flags().Bool("suspects", false, "only events that have suspect duplicates")
	erase := calling(a, &cobra.Command{
		Use: "erase ID", Short: "Erase a settled event's payload, and keep its identity",
		Long: "Erase the payload, its variants and what your app answered. The event stays listed, and a repeat of it is still recognised.",
	}, http.MethodPost, "events/{id}/erase", func(e api.Event) error {
		_, err := fmt.Fprintf(a.stdout, "The payload of %s is erased. Backups and your app still have it.\n", e.ID)
		return err
	})
	erase.Flags().String("reason", "", "say why, for the audit log")
	return group("events", "List, show and redeliver the events of a running gateway",
		list, a.eventsShowCommand(), a.eventsRedeliverCommand(), a.eventsExportCommand(), a.eventsDiscardCommand(), erase)
}

func (a *app) eventsShowCommand() *cobra.Command {
	var bodyOnly bool
	command := &cobra.Command{
		Use:   "show ID",
		Short: "Show one event, its payload and every attempt",
		Long:  "Show one event, its payload and every attempt. ID is the webhook-id that your app sees, or the provider's event id.",
		Args:  cobra.MatchAll(cobra.ExactArgs(1), noEmptyArgs),
		RunE: a.withClient(func(ctx context.Context, gateway client.Client, args []string) error {
			event, err := client.Call[api.Event](ctx, gateway, http.MethodGet, "events/"+url.PathEscape(args[0]), nil, nil)
			switch {
			case err != nil:
			case bodyOnly && !event.ErasedAt.IsZero():
				err = errors.New("its payload has been erased")
			case bodyOnly && event.Damage != "":
				err = fmt.Errorf("it is damaged in the store: %s; leave out --body to see what is left", event.Damage)
			case bodyOnly:
				err = a.printBody(event.Body)
			case a.json:
				err = printJSON(a.stdout, event)
			default:
				err = a.printEvent(event)
			}
			return err
		}),
	}
	a.jsonFlag(command)
	command.Flags().BoolVar(&bodyOnly, "body", false, "print the payload alone; byte for byte, unless to a terminal")
	command.MarkFlagsMutuallyExclusive("json", "body")
	return command
}

func (a *app) printBody(body []byte) error {
	if isTerminal(a.stdout) {
		body = []byte(safetext.Block(string(body)) + "\n")
	}
	_, err := a.stdout.Write(body)
	return err
}

func (a *app) printEvent(e api.Event) error {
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
	t.fact("replays", strconv.Itoa(e.Replays))
	t.fact("erased", when(e.ErasedAt))
	if e.Damage != "" {
		t.fact("DAMAGED", e.Damage+". Do not trust what is shown. "+e.Remedy())
	}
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
		a.printVariant(e.ID, v)
	}
	if e.MoreVariants > 0 {
		fmt.Fprintf(a.stdout, "\nNot shown: %s. Suspect ones are shown first.\n", count(e.MoreVariants, "more variant", "more variants"))
	}
	return nil
}

func (a *app) printVariant(id string, v api.Variant) {
	what := map[model.VariantState]string{
		"":                     "a duplicate with another body",
		model.VariantSuspect:   "a suspect duplicate",
		model.VariantPromoted:  "delivered as an event of its own",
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

// success words an attempt that had no error. Only HTTP has a status.
func success(try api.Attempt) string {
	if try.HTTPStatus == 0 {
		return "taken"
	}
	return "answered " + strconv.Itoa(try.HTTPStatus)
}

func (a *app) eventsExportCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "export", Short: "Print events with their payloads and attempts, as JSON Lines",
		Example: "  postern events export --source shop --since 2027-01-01 > january.jsonl", Args: cobra.NoArgs,
	}
	command.RunE = a.withClient(func(ctx context.Context, gateway client.Client, _ []string) error {
		response, err := gateway.Open(ctx, http.MethodGet, "events/export", params(command), nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		out := a.stdout
		if !isTerminal(out) {
			out = &metered{Writer: out, tell: func(written uint64) { a.meter.show("%s", humanize.IBytes(written)) }}
		}
		if _, err := io.Copy(out, response.Body); err != nil {
			return fmt.Errorf("the export is not whole: %w", err)
		}
		return nil
	})
	a.filterFlags(command)
	command.Flags().Bool("suspects", false, "only events that have suspect duplicates")
	a.jsonFlag(command)
	return command
}
