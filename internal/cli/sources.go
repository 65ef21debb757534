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
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/yamlread"
)

func (a *app) sourcesCommand() *cobra.Command {
	list := wholeList(a, "Show each source's state and recent traffic", "sources",
		func(list api.Sources) []api.Source { return list.Sources }, a.printSources)
	pause := a.holdCommand("pause", "Hold a source's deliveries on every node, and keep receiving")
	resume := a.holdCommand("resume", "Resume deliveries after a pause or a 410")
	resume.Long = "Resume deliveries after a pause or a 410. A destination's own pause outlasts a pause of its source.\n" +
		"End it with --destination."
	release := a.holdCommand("release", "End a quarantine")
	quarantine := a.holdCommand("quarantine", "Hold a source's deliveries, and alert until it is released")
	for _, command := range []*cobra.Command{pause, resume} {
		command.Flags().String("destination", "", "only this destination")
	}
	for _, command := range []*cobra.Command{pause, quarantine} {
		command.Flags().String("for", "", "end the hold after this `DURATION` (default: never)")
		command.Flags().String("reason", "", reasonHelp)
	}
	for _, command := range []*cobra.Command{resume, release} {
		command.Flags().String("if-match", "", "end only the hold that has this `DIGEST` in sources list --json")
	}
	return group("sources", "Show sources, and hold or release their deliveries",
		list, pause, resume, quarantine, release)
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
			switch {
			case h.Earlier != nil && h.Changed:
				fmt.Fprintln(a.stdout, "This replaces a shorter hold:", describeHold(*h.Earlier, "was"))
			case h.Earlier != nil:
				fmt.Fprintln(a.stdout, "Nothing was changed, because a hold that lasts at least as long is in force.")
			case !h.Changed:
				fmt.Fprintf(a.stdout, "There was nothing to %s. Nothing was changed, because no such hold is in force.\n", verb)
			}
			if len(h.Holds) == 0 {
				fmt.Fprintf(a.stdout, "%s is %s. Deliveries that wait: %d.\n", h.Name, h.State, h.Pending)
			}
			a.printHolds(h.Source)
			if verb == "resume" {
				a.adviseOnHolds(h.Holds)
			}
			return nil
		})
	})
}

func (a *app) printHolds(s api.Source) {
	for _, h := range s.Holds {
		fmt.Fprintln(a.stdout, describeHold(h, "is"))
	}
}

func describeHold(h api.Hold, verb string) string {
	route, until := strings.TrimSuffix(h.Source+"/"+h.Destination, "/"), cmp.Or(when(h.Until), "an operator ends it")
	line := fmt.Sprintf("%s %s %s since %s, until %s", route, verb, h.Kind, when(h.Since), until)
	line = strings.TrimSuffix(line+": "+h.Reason, ": ") + "."
	if h.Actor != "" {
		line += " Set by " + h.Actor + "."
	}
	return safetext.Line(line)
}

// adviseOnHolds says how to end each hold that a resume has left.
func (a *app) adviseOnHolds(holds []api.Hold) {
	for _, h := range holds {
		command := "sources resume --source " + h.Source
		if h.Kind == model.Quarantined {
			command = "sources release --source " + h.Source
		} else if h.Destination != "" {
			command += " --destination " + h.Destination
		}
		fmt.Fprintln(a.stderr, "A hold is left. To end it:", a.command(command))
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
