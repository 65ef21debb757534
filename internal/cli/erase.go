package cli

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
	"github.com/postern/postern/internal/safetext"
)

func (a *app) eventsEraseCommand() *cobra.Command {
	command := newCommand("erase [ID]", "Erase the payloads of an event, a payment or an order",
		"Erase payloads, with their variants, their copies, the refused requests about them, and your app's answers.\n"+
			"The events stay listed, repeats are still recognised, and no payment's outcome or credit changes.\n"+
			"For a payment or an order, the command shows the count and asks first.",
		"events erase msg_0123 --reason 'ticket 4711'", "events erase --payment pi_123 --dry-run",
		"events erase --order A-1001 --reason 'ticket 4711' --yes")
	command.Args = nonEmpty(cobra.MaximumNArgs(1))
	flags := command.Flags()
	flags.String("reason", "", reasonHelp)
	flags.String("payment", "", "erase all events of the payment with this `ID`")
	a.sourceFlag(command, new(string), "the payment's source, if several have its id")
	flags.String("kind", "", "the payment's `KIND`, such as payout, if several have its id")
	flags.String("order", "", "erase all events of the payments of the order with this `ID`")
	flags.String("order-scope", "", "the order's `SCOPE`, if several have its id; "+api.SharedScope+" is the shared one")
	yes := confirmFlags(command)
	return a.remote(command, func(r remote) error {
		r.query.Del("yes")
		for _, name := range slices.Sorted(maps.Keys(r.query)) {
			if r.arg != "" && !slices.Contains([]string{"reason", "dry_run", "if_match"}, name) {
				return usagef("--%s does not go with an event's id", strings.ReplaceAll(name, "_", "-"))
			}
		}
		if r.arg == "" && r.query.Has("payment") == r.query.Has("order") {
			return usagef("name one event, or else give either --payment or --order")
		}
		if r.query.Get("dry_run") != "true" && !r.query.Has("if_match") {
			if err := confirmErasure(r, *yes); err != nil {
				return err
			}
		}
		if r.arg != "" {
			return call(r, http.MethodPost, "events/{id}/erase", a.printErasedEvent)
		}
		return call(r, http.MethodPost, "events/erase", a.printErasure)
	})
}

// confirmErasure shows the count, and binds the erasure to it. Scripts have always erased one event without being
// asked. So for an event, it asks only a person, and only if other events or requests go along.
func confirmErasure(r remote, yes bool) error {
	if r.arg != "" && (yes || !r.canAsk()) {
		return nil
	}
	counted, err := countErasure(r)
	switch {
	case err != nil:
		return err
	case r.arg != "" && counted.Copies+counted.Rejections == 0:
		return nil
	case counted.IsEmpty(), r.arg == "" && len(counted.Kept) > 0:
		printKept(r.stderr, counted)
	default:
		printCount(r.stderr, counted)
		if !yes {
			err = r.confirm("This cannot be undone. Erase them?", counted.Digest)
		}
	}
	r.query.Set("if_match", counted.Digest)
	return err
}

func countErasure(r remote) (api.Erasure, error) {
	defer r.meter.clear()
	query := url.Values{"dry_run": {"true"}}
	for name, values := range r.query {
		if name != "dry_run" {
			query[name] = values
		}
	}
	if r.arg == "" {
		return client.Call[api.Erasure](r.ctx, r.client, http.MethodPost, "events/erase", query, nil)
	}
	e, err := client.Call[api.Event](r.ctx, r.client, http.MethodPost, "events/"+api.Segment(r.arg)+"/erase", query, nil)
	if e.Erasure == nil {
		return api.Erasure{}, err
	}
	return *e.Erasure, err
}

func printCount(w io.Writer, e api.Erasure) {
	fmt.Fprintf(w, "Would erase %s.\n", e.Counts())
	if e.Rejections > 0 {
		fmt.Fprintln(w, "A refused request that is erased cannot be recovered. If it may be genuine, recover it first.")
	}
	printKept(w, e)
}

func printKept(w io.Writer, e api.Erasure) {
	for _, kept := range e.Kept {
		fmt.Fprintf(w, "%s keeps its payload, because %s\n", kept.ID, safetext.Line(kept.Why))
	}
}

const elsewhere = "Earlier backups, exports and your app still have the text."

func (a *app) printErasedEvent(e api.Event) error {
	switch {
	case e.Erasure != nil && e.Erasure.DryRun:
		return a.printErasure(*e.Erasure)
	case e.Unchanged:
		fmt.Fprintf(a.stdout, "Nothing was changed, because the payload of %s was already erased at %s.\n", e.ID, when(e.ErasedAt))
	case e.Erasure == nil: // The gateway is of an earlier version.
		fmt.Fprintf(a.stdout, "The payload of %s is erased. %s\n", e.ID, elsewhere)
	default:
		fmt.Fprintf(a.stdout, "The payload of %s is erased. In all: %s.\n%s\n", e.ID, e.Erasure.Counts(), elsewhere)
	}
	if e.Erasure != nil {
		a.printRemains(*e.Erasure)
	}
	return nil
}

func (a *app) printErasure(e api.Erasure) error {
	switch {
	case e.DryRun:
		printCount(a.stdout, e)
		a.offerDigest(e.Events+e.Variants+e.Rejections+e.Quotes, e.Digest)
		return nil
	case e.IsEmpty():
		fmt.Fprintln(a.stdout, "Nothing was changed, because all of it was already erased or pruned.")
	default:
		fmt.Fprintf(a.stdout, "Erased %s.\n%s\n", e.Counts(), elsewhere)
	}
	a.printRemains(e)
	return nil
}

func (a *app) printRemains(e api.Erasure) {
	for _, kept := range e.Kept {
		fmt.Fprintf(a.stderr, "warning: %s has a copy that is not erased, because %s\n", kept.ID, safetext.Line(kept.Why))
	}
	if e.Remains != "" {
		fmt.Fprintln(a.stderr, "warning:", safetext.Line(e.Remains))
	}
}
