package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/safetext"
)

func (a *app) paymentsSyncCommand() *cobra.Command {
	command := newCommand("sync --source SOURCE --since TIME", "Fetch the payments whose callbacks were lost from the provider's API",
		"List a source's payments at its provider, add those that are missing, and update those that have changed.\n"+
			"Destinations with format: payment are told. No raw event is delivered. It is safe to run this again.",
		"payments sync --source shop --since 2d --dry-run", "payments sync --source shop --since 2027-01-15")
	a.sourceFlag(command, new(string), "the source, which must have a lookup")
	flags := command.Flags()
	flags.String("since", "", "list payments from this `TIME` on: a date, RFC 3339, Unix seconds, or an age such as 2d")
	flags.String("tz", "", "the time `ZONE` of a date, such as Europe/Berlin (default: this machine's)")
	dryRun := flags.Bool("dry-run", false, "only say what would change")
	flags.Bool("announce", false, "also tell destinations that were added after a payment was paid; your app may then credit it twice")
	flags.Bool("restate", false, "also send each listed payment's credit again as payment.updated; use it after a restore or a failover")
	return a.remote(command, func(r remote) error {
		useLocalZone(&r)
		s := &syncing{remote: r, totals: syncTotals{DryRun: *dryRun}}
		return s.run()
	})
}

// syncTotals is the last line that sync prints as JSON. Changed leaves out the missing payments.
type syncTotals struct {
	Since       time.Time `json:"since"`
	DryRun      bool      `json:"dry_run"`
	Complete    bool      `json:"complete"`
	Listed      int       `json:"listed"`
	Missing     int       `json:"missing"`
	Changed     int       `json:"changed"`
	InReview    int       `json:"in_review"`
	Unannounced int       `json:"unannounced"`
}

// A syncing is one run of payments sync.
type syncing struct {
	remote
	totals syncTotals
	// unprinted is kept so that a table is printed in few parts, and its columns line up.
	unprinted []api.SyncedPayment
	hasHeader bool
}

func (s *syncing) run() error {
	err := s.readPages()
	if s.totals.Since.IsZero() {
		return err
	}
	// The pages before a failure have been applied, so they are reported too.
	if err != nil {
		err = fmt.Errorf("the sync stopped before the end of the list, and can safely be run again: %w", err)
	}
	return errors.Join(s.printPayments(), s.printTotals(), err)
}

func (s *syncing) readPages() error {
	for pages := int64(1); ; pages++ {
		page, err := s.nextPage()
		if err != nil {
			return err
		}
		s.add(page)
		if s.json || len(s.unprinted) >= api.MaxPage {
			if err := s.printPayments(); err != nil {
				return err
			}
		}
		switch page.NextPage {
		case "":
			s.totals.Complete = true
			return nil
		case s.query.Get("page"):
			return errors.New("the provider's API gives the same page again and again")
		}
		s.meter.show("%s, %d listed, %d missing, %d changed", count(pages, "page"), s.totals.Listed, s.totals.Missing, s.totals.Changed)
		s.query.Set("since", page.Since.Format(time.RFC3339))
		s.query.Set("page", page.NextPage)
	}
}

const (
	// An API that is down gets syncTries tries for one page. The waits between them double, to about a minute in all.
	syncTries = 7
	// longestSyncWait bounds the waits for one page, also if the API asks for them.
	longestSyncWait = 10 * time.Minute
)

func (s *syncing) nextPage() (api.SyncPage, error) {
	var waited time.Duration
	for try := 1; ; try++ {
		page, err := client.Call[api.SyncPage](s.ctx, s.client, http.MethodPost, "payments/sync", s.query, nil)
		problem, ok := errors.AsType[*api.Problem](err)
		if !ok || problem.RetryAfter == 0 {
			return page, err
		}
		wait := max(time.Duration(problem.RetryAfter)*time.Second, time.Second<<(try-1))
		switch {
		case try == syncTries:
			return page, fmt.Errorf("gave up after %d tries in %s: %w", try, waited, err)
		case waited+wait > longestSyncWait:
			return page, fmt.Errorf("gave up, because the provider wants a pause of %s: %w", wait, err)
		}
		s.meter.clear()
		fmt.Fprintf(s.stderr, "Trying again in %s: %s\n", wait, safetext.Line(problem.Detail))
		job.Sleep(s.ctx, wait)
		waited += wait
	}
}

func (s *syncing) add(page api.SyncPage) {
	t := &s.totals
	t.Since, t.Listed = page.Since, t.Listed+page.Listed
	s.unprinted = append(s.unprinted, page.Payments...)
	for _, p := range page.Payments {
		if p.Missing {
			t.Missing++
		} else if p.Changed {
			t.Changed++
		}
		if p.Review != "" {
			t.InReview++
		}
		if p.Unannounced {
			t.Unannounced++
		}
	}
}

func (s *syncing) printPayments() error {
	s.meter.clear()
	payments := s.unprinted
	s.unprinted = nil
	if s.json {
		return printJSON(s.stdout, payments...)
	}
	t := newTable(s.stdout)
	for _, p := range payments {
		if !s.hasHeader {
			t.row("ID", "KIND", "ORDER", "BEFORE", "AFTER", "NOTE")
			s.hasHeader = true
		}
		before, notes := cmp.Or(p.Before, "unknown"), []string{labelled("in review:", p.Review)}
		if p.Missing {
			before = "missing"
		} else if p.Changed && p.Before == p.Outcome {
			notes = append(notes, "updated")
		}
		if p.Unannounced {
			notes = append(notes, "not announced")
		}
		t.row(p.PaymentID, p.Kind, p.OrderID, before, p.Outcome, joinNotes(notes))
	}
	return t.Flush()
}

func (s *syncing) printTotals() error {
	t := s.totals
	if s.json {
		return printJSON(s.stdout, t)
	}
	if s.hasHeader {
		fmt.Fprintln(s.stdout)
	}
	form, are := "The provider listed %s since %s. Added: %d. Updated: %d.", "Not announced"
	if t.DryRun {
		form, are = "The provider listed %s since %s. Would add: %d. Would update: %d. Nothing was changed.", "Would not be announced"
	}
	text := fmt.Sprintf(form, count(t.Listed, "payment"), when(t.Since), t.Missing, t.Changed)
	if t.InReview > 0 {
		text += fmt.Sprintf("\nIn review, and so without credit: %s.", count(t.InReview, "payment"))
	}
	if t.Unannounced > 0 {
		text += fmt.Sprintf("\n%s: %s, paid before a destination took payment messages.\n"+
			"To tell your app, run this again with --announce. If your app already knows such a payment, it may then credit it twice.",
			are, count(t.Unannounced, "payment"))
	}
	return s.say("%s", text)
}
