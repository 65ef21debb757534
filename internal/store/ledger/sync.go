package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/routes"
)

// Sync gives a page of a provider's list to its payments, and makes those that are missing.
func (s *Store) Sync(ctx context.Context, settings model.LedgerSources, page model.SyncPage) (model.SyncResult, error) {
	entry := audit.NewEntry(ctx, "payments.sync", page.Source)
	return db.Write(ctx, s.parts.DB, db.SharedLock, func(dbTx *db.Tx) (result model.SyncResult) {
		t := s.begin(dbTx, settings)
		from := t.sourceNamed(page.Source)
		t.refuseWhileBehind(from)
		changed := 0
		for _, f := range page.Findings {
			for _, answer := range f.Reports {
				p := t.sync(from, page, f, answer)
				result.Listed++
				if p.Changed || p.Unannounced {
					result.Payments = append(result.Payments, p)
				}
				changed += int(db.Bit(p.Changed))
			}
		}
		// Until finish, the transaction has worked only in memory.
		if page.DryRun {
			return result
		}
		detail := fmt.Sprintf("since %s: %d of %d payments changed; announce: %t",
			page.Since.UTC().Format(time.RFC3339), changed, result.Listed, page.Announce)
		if page.Restate && result.Listed > 0 {
			entry.Write(t.Tx, detail+"; all restated")
		} else if changed > 0 {
			entry.Write(t.Tx, detail)
		}
		t.finish(nil)
		result.Changes = t.changes
		return result
	})
}

func (t *tx) sync(from *source, page model.SyncPage, f payment.Finding, answer payment.Report) model.SyncedPayment {
	a := t.accountFor(from, answer, true)
	before, missing, messages := a.State, !a.stored && len(a.reports) == 0, len(t.messages)
	restates := page.Restate && a.Kind == payment.KindPayment && !a.damaged
	if restates {
		a.RestatedAt, a.changed = t.Now, true
	}
	switch {
	case a.damaged:
	case missing:
		// The app may have learnt of it before it took payment messages. Without a time, only the list's start is known.
		at := cmp.Or(f.PaidAt, f.CreatedAt, page.Since)
		missedBy := func(d routes.DestinationRow) bool { return isBefore(at, d) }
		t.addReports(a, []payment.Report{answer}, origin{at: t.Now, missedBy: missedBy})
		t.noteAnswer(a, answer)
		for _, d := range from.MessageDestinations() {
			// Without an outcome the item does not show that it was paid, and the lookup below must not announce it.
			if answer.Answer == nil && answer.Outcome == "" && missedBy(d) {
				a.AddListener(listenerOf(d), payment.Facts{WasPaid: true})
			}
		}
	default:
		t.addAnswer(a, answer, f.PaidAt, page.ListedAt)
	}
	if answer.Answer == nil && !a.damaged {
		// The list leaves out a part, such as how a dispute has ended.
		a.Inquiry.Wanted, a.changed = true, true
	}
	p := model.SyncedPayment{PaymentKey: a.key(), Before: before.Outcome, Missing: missing}
	if facts := t.fold(a); facts.WasPaid && !a.damaged {
		for _, d := range from.MessageDestinations() {
			a.AddListener(listenerOf(d), facts)
		}
		if page.Announce {
			missed := t.announce(a, cause{})
			a.changed = a.changed || missed
		}
		p.Unannounced = a.Outcome == payment.Paid && slices.ContainsFunc(from.MessageDestinations(),
			func(d routes.DestinationRow) bool { return a.Listeners[listenerOf(d)].PaidBefore })
	}
	p.OrderID, p.Outcome = a.OrderID, a.Outcome
	if !a.AwaitsAnswer() {
		p.Review = a.Review
	}
	p.Changed = missing || len(t.messages) > messages || !before.IsLike(a.State)
	if restates {
		t.restateOnce(a, messages)
	}
	return p
}
