package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

// This file gives reports to payments, and has package payment decide what follows from them.

// A cause is the reason why a payment is looked at. The ids of its messages are derived from its name.
type cause struct {
	name string
	// traceID is empty unless the cause is an event.
	traceID string
	// history is set for what happened before payments were read. It is not logged or counted.
	history bool
}

// An origin says where a report comes from.
type origin struct {
	at                    int64
	event, actor, traceID string
	history               bool
	// missedBy, unless it is nil, reports whether the report is from before a destination's time.
	missedBy func(routes.DestinationRow) bool
}

// listenerOf names a destination in a payment's record. If it leaves the payment format and returns, it has a new name.
func listenerOf(d routes.DestinationRow) string { return fmt.Sprintf("%d@%d", d.ID, d.MessagesSince) }

// fold returns the facts of a payment whose reports are loaded.
func (t *tx) fold(a *account) payment.Facts {
	if a.facts == nil {
		a.facts = new(payment.Fold(a.reports))
		t.folded += len(a.reports)
	}
	return *a.facts
}

// addReports gives a payment what one event, lookup or operator says.
func (t *tx) addReports(a *account, reports []payment.Report, from origin) {
	t.loadReports(a)
	t.useSettings(a)
	known, before, now := len(a.reports), t.fold(a), db.FromMillis(t.Now)
	content, wasIncomplete := sha256.New(), a.Inquiry.Incomplete
	for _, r := range reports {
		text := r.Content()
		if r.Answer != nil {
			r.Answer, a.Inquiry.Incomplete = a.Annotate(*r.Answer, now), false
			if !a.IsNews(a.reports, before, r) {
				continue
			}
			if a.known[text] {
				// The payment has returned to an earlier state, and its message needs a new id.
				fmt.Fprint(content, len(a.reports))
			}
		} else if a.known[text] && r.Via != payment.ViaOperator {
			continue
		}
		content.Write([]byte(text))
		a.reports, a.known[text] = append(a.reports, r), true
		if r.Via == payment.ViaLookup {
			text = r.Encode()
		}
		a.addEntry(entry{at: from.at, kind: EntryReport, event: from.event, actor: from.actor, data: text})
		for _, hash := range r.Transactions {
			t.terms = append(t.terms, term{TransactionTerm(hash), record.TermTransaction, a, 0})
		}
	}
	if len(a.reports) == known || a.damaged {
		if wasIncomplete && !a.Inquiry.Incomplete {
			t.recheck(a, cause{}) // The answer is no news, but it ends the wait.
		}
		return
	}

	a.facts = nil
	facts := t.fold(a)
	for _, d := range a.source.MessageDestinations() {
		if !from.history && (from.missedBy == nil || !from.missedBy(d)) {
			a.AddListener(listenerOf(d), before)
		}
	}
	// After a repair, only the record may still know that the payment was paid.
	if facts.WasPaid && !before.WasPaid && !a.WasPaid {
		a.datedAt, a.Historic = from.at, from.history
	}
	if facts.Outcome != before.Outcome || facts.Confirmation == payment.Confirmed && before.Confirmation != payment.Confirmed {
		a.conflict = ""
	}
	looksIntoFailure := false
	switch latest := a.reports[len(a.reports)-1]; {
	case from.history || latest.Via == payment.ViaOperator:
	case latest.Answer == nil:
		looksIntoFailure = a.NoteCallback(a.reports, known, facts, now)
	default:
		if from.event != "" {
			a.NoteAnswer(a.reports, facts, now)
		}
		a.RecheckIfRestored(before, facts, now)
	}
	if status, found := payment.Conflict(a.reports, known, facts); found && !from.history && !looksIntoFailure {
		a.conflict = status
	}
	a.Via, a.Event = a.reports[known].Origin(), from.event
	// A suspect duplicate shares its event's id, so the content is part of the cause.
	t.update(a, facts, cause{from.event + hex.EncodeToString(content.Sum(nil)), from.traceID, from.history})
}

// useSettings gives a payment the policy of this node's settings, and returns them. It returns nil if they do not count.
func (t *tx) useSettings(a *account) *model.LedgerSource {
	if a.source.settings == nil || a.source.defers && a.stored {
		return nil
	}
	a.Policy = a.source.settings.Policy
	return a.source.settings
}

// recheck checks a payment again, after something other than a report has changed.
func (t *tx) recheck(a *account, why cause) {
	t.loadReports(a)
	if a.damaged {
		a.changed = true
		return
	}
	facts := t.fold(a)
	if facts.WasPaid {
		for _, d := range a.source.MessageDestinations() {
			a.AddListener(listenerOf(d), facts)
		}
	}
	t.update(a, facts, why)
}

// update brings a payment's record up to date, and tells its destinations. Then it checks the other payments that may
// have waited for this one's order.
func (t *tx) update(a *account, facts payment.Facts, why cause) {
	heldOrder, formerOrder, waited := a.HoldsOrder(), a.orderKey(), a.Waiting()
	a.AfterGap = facts.OnlyAftermath && t.hasGaps(a.source)
	if settings := t.useSettings(a); settings != nil {
		a.provider, a.scope = settings.Provider, settings.Scope
	}
	policy := a.Policy
	policy.Confirm = policy.Confirm && !why.history
	change, changed := a.Update(facts, t.orderOf(a, facts.OrderID), policy, db.FromMillis(t.Now))
	if a.Withheld && facts.Confirmation == payment.Unconfirmed {
		a.conflict = model.ConflictUnconfirmed
	}
	a.changed = true
	t.orders.note(a)
	var filtered []model.Filtering
	var untold []string
	if changed {
		filtered, untold = t.tell(a, change, why)
	}
	if changed && !why.history {
		t.changes = append(t.changes, model.PaymentChange{
			PaymentKey: a.key(), Type: a.Type(change), OrderID: a.OrderID, Review: a.Review, Filtered: filtered, Untold: untold,
		})
	}
	// An app may skip a payment.paid, because it has had one before. And a payment could not be restated while it waited.
	endsWaitInSilence := waited && !a.Waiting() && !changed && a.Version > 0
	if a.RestatedAt != 0 && (change.IsPaid() || endsWaitInSilence) {
		t.restate(a)
	}
	if heldOrder {
		t.offerOrder(a, formerOrder, why)
	}
}

// offerOrder checks the payments that wait for an order, if the payment that held it no longer does.
func (t *tx) offerOrder(a *account, order model.OrderKey, why cause) {
	if a.HoldsOrder() && a.orderKey() == order {
		return
	}
	for _, other := range t.rivalsFor(order) {
		if other != a && other.Review == payment.ReviewOrderAlreadyPaid {
			t.recheck(other, why)
		}
	}
}
