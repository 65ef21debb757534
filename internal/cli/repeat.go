package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/savedlog"
)

func (a *app) auditRepeatCommand() *cobra.Command {
	command := newCommand("repeat FILE...", "After a restore, repeat the retirements and erasures in a saved audit log",
		"Retire the keys, end the rotations and erase the payloads that a restore has brought back. FILE is what\n"+
			"\"postern audit list --json\" has printed before the restore, or - for standard input. The command shows\n"+
			"what it will do and asks first. It is safe to run again. If nothing fails, the alert store_restored ends.",
		"audit repeat audit.jsonl --dry-run", "audit repeat audit.jsonl --yes")
	command.Args = nonEmpty(cobra.MinimumNArgs(1))
	yes := confirmFlags(command)
	return a.remote(command, func(r remote) error {
		r.query.Del("yes")
		log, err := a.readSavedLog(command.Flags().Args())
		if err != nil {
			return err
		}
		if r.query.Get("dry_run") != "true" && !r.query.Has("if_match") && !*yes {
			planned, err := r.client.RepeatLog(r.ctx, url.Values{"dry_run": {"true"}}, log)
			if err != nil {
				return err
			}
			a.meter.clear()
			if err := printSteps(a.stderr, planned); err != nil {
				return err
			}
			a.printRepeatWarnings(planned)
			if err := a.confirm("This cannot be undone. Go on?", planned.Digest); err != nil {
				return err
			}
			r.query.Set("if_match", planned.Digest)
		}
		done, err := r.client.RepeatLog(r.ctx, r.query, log)
		if err := printResult(a, done, err, a.printRepetition); err != nil || done.Complete || done.DryRun {
			return err
		}
		return errors.New(whyIncomplete(done, log))
	})
}

// readSavedLog keeps only the records that the gateway needs, and those that show how far the log reaches.
func (a *app) readSavedLog(files []string) (log api.SavedLog, err error) {
	const expected = `give what "postern audit list --json" has printed`
	for _, file := range files {
		raw, err := a.readInput(file)
		if err != nil {
			return log, err
		}
		if bytes.HasPrefix(raw, []byte("\x1f\x8b")) {
			return log, usagef("%s is compressed; unpack it first, as in: gunzip -c FILE | postern audit repeat - --dry-run", file)
		}
		records, damage := savedlog.Read(config.FileText(raw))
		if len(records) == 0 && len(damage) > 0 {
			return log, usagef("%s: %s; %s", file, damage[0], expected)
		}
		for _, part := range damage {
			fmt.Fprintf(a.stderr, "warning: %s: %s\n", safetext.Line(file), part)
		}
		for i, record := range records {
			if i == 0 || i == len(records)-1 || savedlog.Matters(record) {
				log.Records = append(log.Records, record)
			}
		}
		log.Incomplete = log.Incomplete || len(damage) > 0
	}
	if len(log.Records) == 0 {
		return log, usagef("%s has no records; %s. If the log was empty, run: %s",
			strings.Join(files, ", "), expected, a.command("audit dismiss-restore --reason TEXT"))
	}
	return log, nil
}

func printSteps(w io.Writer, r api.Repetition) error {
	repeated := "repeated"
	if r.DryRun {
		repeated = "would repeat"
	}
	results := map[string]string{
		api.StepRepeated: repeated, api.StepInEffect: "already done", api.StepNotNeeded: "not needed",
		api.StepByHand: "do by hand", api.StepFailed: "CANNOT REPEAT",
	}
	t := newTable(w)
	for i, step := range r.Steps {
		if i == 0 {
			t.row("RECORDED", "RESULT", "CHANGE")
		}
		t.row(when(step.At), results[step.Result], strings.TrimSuffix(step.What+": "+step.Why, ": "))
	}
	if len(r.Steps) == 0 {
		fmt.Fprintln(t, "The log has no retirement or erasure that the store lacks.")
	}
	fmt.Fprintf(t, "The log ends at %s. What operators did after that is not repeated.\n", when(r.LogEndsAt))
	return t.Flush()
}

func (a *app) printRepeatWarnings(r api.Repetition) {
	for _, warning := range r.Warnings {
		fmt.Fprintln(a.stderr, "warning:", safetext.Line(warning))
	}
}

func (a *app) printRepetition(r api.Repetition) error {
	err := printSteps(a.stdout, r)
	a.printRepeatWarnings(r)
	switch {
	case err != nil:
		return err
	case r.DryRun:
		a.offerDigest(r.Count(api.StepRepeated), r.Digest)
		return a.say("Nothing was changed, because this was a dry run.")
	case r.Complete && r.Restored:
		return a.say("Repeated %s. The alert store_restored ends.", count(r.Count(api.StepRepeated), "change"))
	}
	return a.say("Repeated %s.", count(r.Count(api.StepRepeated), "change"))
}

func whyIncomplete(r api.Repetition, log api.SavedLog) string {
	why := "the log does not cover the time between the backup and the restore"
	if failed := r.Count(api.StepFailed); failed > 0 {
		why = count(failed, "change") + " could not be repeated; remove the cause, and run this again"
	} else if log.Incomplete {
		why = "a part of the log could not be read; give a whole copy, or check the rest by hand and run: " +
			"postern audit dismiss-restore --reason TEXT"
	}
	if r.Restored {
		return "the alert store_restored stays, because " + why
	}
	return why
}

func (a *app) auditDismissCommand() *cobra.Command {
	command := newCommand("dismiss-restore", "End the alert store_restored without a saved audit log",
		"End the alert, and repeat nothing. First check \"postern keys list\" for keys that had been retired,\n"+
			"and erase again what had been erased since the backup.",
		"audit dismiss-restore --reason 'moved to a new server; nothing was lost'")
	command.Flags().String("reason", "", reasonHelp)
	return calling(a, command, http.MethodPost, "audit/dismiss-restore", func(d api.RestoreDismissal) error {
		if d.Unchanged {
			return a.say("Nothing was changed, because no restore is waiting to be dealt with.")
		}
		return a.say("The alert store_restored ends. Nothing was repeated.")
	})
}
