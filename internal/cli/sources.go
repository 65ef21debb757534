package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/yamlread"
)

func (a *app) sourcesCommand() *cobra.Command {
	list := wholeList(a, "Show each source's state and recent traffic", "sources",
		func(list api.Sources) []api.Source { return list.Sources }, a.printSources)
	pause := a.holdCommand("pause", "Hold a source's deliveries on every node, and keep receiving")
	resume := a.holdCommand("resume", "Resume deliveries after a pause or a 410")
	quarantine := a.holdCommand("quarantine", "Hold a source's deliveries, and alert until it is released")
	for _, command := range []*cobra.Command{pause, resume} {
		command.Flags().String("destination", "", "only this destination")
	}
	for _, command := range []*cobra.Command{pause, quarantine} {
		command.Flags().String("for", "", "end the hold after this `DURATION` (default: never)")
		command.Flags().String("reason", "", reasonHelp)
	}
	return group("sources", "Show sources, and hold or release their deliveries",
		list, pause, resume, quarantine, a.holdCommand("release", "End a quarantine"))
}

func (a *app) holdCommand(verb, short string) *cobra.Command {
	command := newCommand(verb+" --source SOURCE", short, "")
	command.Args = nonEmpty(cobra.MaximumNArgs(1))
	a.sourceFlag(command, new(string), "the source")
	return a.remote(command, func(r remote) error {
		source := r.query.Get("source")
		if (source == "") == (r.arg == "") {
			return usagef("name one source, with --source")
		}
		r.query.Del("source")
		return call(r, http.MethodPost, "sources/"+url.PathEscape(source+r.arg)+"/"+verb, func(h api.Holding) error {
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
}

func (a *app) printHolds(s api.Source) {
	for _, h := range s.Holds {
		route, until := strings.TrimSuffix(s.Name+"/"+h.Destination, "/"), cmp.Or(when(h.Until), "an operator ends it")
		line := fmt.Sprintf("%s is %s since %s, until %s", route, h.Kind, when(h.Since), until)
		fmt.Fprintln(a.stdout, safetext.Line(strings.TrimSuffix(line+": "+h.Reason, ": ")+"."))
	}
}

func (a *app) printSources(sources []api.Source) error {
	if len(sources) == 0 {
		_, err := fmt.Fprintln(a.stderr, "There are no sources.")
		return err
	}
	t := newTable(a.stdout)
	window := yamlread.FormatDuration(time.Duration(sources[0].WindowSeconds) * time.Second)
	t.row("SOURCE", "PROVIDER", "STATE", "NEW IN "+window, "REPEATED", "REJECTED", "QUIET SINCE", "PENDING", "DEAD")
	for _, s := range sources {
		t.row(s.Name, s.Provider, s.State, number(s.Recent.New), number(s.Recent.Duplicates+s.Recent.Replays),
			number(s.Recent.Invalid+s.Recent.Untimely), when(s.QuietSince), number(s.Pending), number(s.Dead))
	}
	err := t.Flush()
	for _, s := range sources {
		a.printHolds(s)
	}
	return err
}

func (a *app) destinationsCommand() *cobra.Command {
	list := wholeList(a, "Show each destination's backlog and dead letters", "destinations",
		func(list api.Destinations) []api.Destination { return list.Destinations }, a.printDestinations)
	remove := newCommand("remove --source SOURCE NAME", "Stop queueing for a destination that is no longer configured",
		"Postern keeps queueing for a destination that leaves the configuration, so that a rollback or a mistake\n"+
			"loses nothing. This command removes its queue permanently.")
	remove.Args = nonEmpty(cobra.ExactArgs(1))
	a.sourceFlag(remove, new(string), "the destination's source")
	remove.Flags().Bool("force", false, "drop its pending deliveries and dead letters")
	a.remote(remove, func(r remote) error {
		source := r.query.Get("source")
		if source == "" {
			return usagef("--source is needed")
		}
		r.query.Del("source")
		return call(r, http.MethodDelete, "destinations/"+url.PathEscape(source)+"/{id}", func(d api.Removal) error {
			return a.say("Removed %s from %s, and dropped %s.", d.Destination, d.Source, count(d.Dropped, "delivery"))
		})
	})
	return group("destinations", "Show each destination's queue, or remove one that is not configured", list, remove)
}

func (a *app) printDestinations(destinations []api.Destination) error {
	t := newTable(a.stdout)
	t.row("SOURCE", "DESTINATION", "CONDITION", "PENDING", "OLDEST", "DEAD")
	for _, d := range destinations {
		t.row(d.Source, d.Destination, d.Condition, number(d.Pending), when(d.Oldest), number(d.Dead))
	}
	return t.Flush()
}
