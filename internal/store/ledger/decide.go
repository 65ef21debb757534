package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

// This file carries out what operators and reconcilers say about payments.

// Accept ends a payment's review, on an operator's word.
func (s *Store) Accept(
	ctx context.Context, settings model.LedgerSources, key model.PaymentKey, decision model.Acceptance,
) ([]model.PaymentChange, error) {
	entry := audit.NewEntry(ctx, "payments.accept", key.Source+"/"+key.ID)
	return s.write(ctx, settings, func(t *tx) {
		a := t.existing(key)
		if a == nil {
			return
		}
		entry.Write(t.Tx, t.accept(a, decision, entry.Name))
		t.finish(nil)
	})
}

// accept returns the detail for the audit record.
func (t *tx) accept(a *account, decision model.Acceptance, actor string) (detail string) {
	t.refuseDamaged(a)
	shown := model.Money{Data: a.Data(a.source.Name, a.provider), Conflict: a.conflict}
	if decision.IfMatch != "" && decision.IfMatch != shown.Digest() {
		t.Fail(model.PaymentChanged)
	}
	facts := t.fold(a)
	var waived []string
	if a.Review != "" {
		for _, reason := range a.Accept(facts, t.orderOf(a, facts.OrderID), a.Policy) {
			waived = append(waived, string(reason))
		}
	}
	switch {
	case a.Review != "" || decision.Announce:
	case a.Outcome.IsOpen():
		t.Refuse("the payment is %s, and only a paid one can be in review; to count it as paid, settle it first", a.Outcome)
	default:
		t.Refuse("the payment is not in review")
	}
	a.addEntry(entry{at: t.Now, kind: EntryAccepted, actor: actor, data: db.Detail(decision.Reason)})
	a.Via, a.Event = payment.ViaOperator, ""
	why := cause{name: fmt.Sprint("accepted ", a.Accepted)}
	t.recheck(a, why)
	if decision.Announce {
		missed := t.announce(a, why)
		if !missed && len(waived) == 0 {
			t.Refuse("the payment is not in review, and no destination has missed that it is paid")
		}
		waived = append(waived, "announced")
	}
	return strings.Join(waived, ", ") + ". " + decision.Reason
}

// announce tells the destinations that were added after a payment was paid. If it is not paid and through review now,
// they are told when it is. It reports whether there was such a destination.
func (t *tx) announce(a *account, why cause) (missed bool) {
	first := len(t.messages)
	for _, d := range a.source.MessageDestinations() {
		leftOut := a.Announce(listenerOf(d))
		if !leftOut {
			continue
		}
		missed = true
		if notice, tell := a.TellPaid(listenerOf(d)); tell {
			t.addMessage(a, notice, why, d, first)
			t.noteTold(a, d.Name)
		}
	}
	t.noteMessages(first)
	return missed
}

// noteTold corrects this transaction's changes of a payment, of which a destination now hears after all.
func (t *tx) noteTold(a *account, destination string) {
	for i, c := range t.changes {
		if c.PaymentKey == a.key() {
			t.changes[i].Untold = slices.DeleteFunc(c.Untold, func(name string) bool { return name == destination })
		}
	}
}

// ApplyStatus makes a reconciler's or an operator's word a report about an object's payment, if the object has one. It must come
// before the transaction takes any row lock. It locks the object, calls whileLocked, and then writes.
func (s *Store) ApplyStatus(
	dbTx *db.Tx, settings model.LedgerSources, o model.Payment, given model.GivenStatus, whileLocked func(),
) []model.PaymentChange {
	t := s.begin(dbTx, settings)
	from := t.sourceNamed(o.Source)
	described := from.settings != nil && from.settings.Reports != nil
	if described {
		t.refuseWhileBehind(from)
	}
	a := t.paymentOf(from, o)
	if a == nil && described {
		a = t.openFormer(from, o, given.Status)
	}
	if a != nil {
		t.applyStatus(a, given)
	} else if given.Announce {
		t.Refuse("it is no payment, so there is nothing to announce")
	}
	t.finish(func() {
		whileLocked()
		// The caller has given the object the word's status, so it may have ended since it was read.
		for _, a := range t.accounts {
			if a.listed.id == o.Cursor && given.Final {
				a.listed.final = true
			}
		}
	}, o.Cursor)
	return t.changes
}

// isBehind reports whether events from before a change-over are unread. One of them may say that a payment was paid
// long ago.
func (t *tx) isBehind(s *source) bool {
	missed := func(d routes.DestinationRow) bool { return d.MissedUntil != 0 }
	return t.hasHistory(s) || slices.ContainsFunc(s.MessageDestinations(), missed)
}

func (t *tx) refuseWhileBehind(s *source) {
	if t.isBehind(s) {
		t.Fail(model.StillReading)
	}
}

// paymentOf returns the payment that is listed under an object, or else the one that the object's events were about.
// If they were about several, that is the latest one that is open. It returns nil if there is none.
func (t *tx) paymentOf(s *source, o model.Payment) *account {
	for _, a := range t.loadNamed(s, []string{o.Name}) {
		if a.listed.id == o.Cursor {
			return a
		}
	}
	related := t.Query(`SELECT payment FROM {terms} WHERE term = $1 AND kind = $2 AND payment > 0 AND ref = $3
		ORDER BY payment DESC LIMIT $4`, o.Name, record.TermObject, o.Cursor, db.ChunkRows).Ints()
	if len(related) == 0 {
		return nil
	}
	accounts := t.load("", `p.id`+t.In("$1")+` AND p.source = $2`, related, s.ID)
	for _, a := range slices.Backward(accounts) {
		if len(accounts) == 1 || a.isOpen() {
			return a
		}
	}
	return nil
}

func (t *tx) applyStatus(a *account, given model.GivenStatus) {
	t.loadReports(a)
	if given.Actor != "" && a.damaged {
		t.settleDamaged(a, given)
		return
	}
	if given.Actor != "" {
		a.Inquiry.Incomplete = false // Settling again ends the wait for an API that does not answer.
	}
	t.addStatus(a, given)
}

func (t *tx) addStatus(a *account, given model.GivenStatus) {
	r := payment.Report{Via: payment.ViaLookup, At: t.Now, Status: db.Label(given.Status), Closes: given.Final}
	r.Outcome = a.source.settings.Meaning(a.Kind, r.Status)
	if given.Actor != "" {
		r.Via, r.Flags, a.conflict = payment.ViaOperator, []payment.Flag{payment.FlagManual}, ""
	}
	t.addReports(a, []payment.Report{r}, origin{at: t.Now, actor: given.Actor})
	if given.Announce && a.Review == payment.ReviewMayBePaidBefore {
		t.accept(a, model.Acceptance{Reason: "settled and announced", Announce: true}, given.Actor)
	} else if given.Announce {
		t.announce(a, cause{})
	}
}

// AskNow makes a payment's lookup due, on an operator's word. It returns the time for [Store.LookupSince].
func (s *Store) AskNow(ctx context.Context, settings model.LedgerSources, key model.PaymentKey) (time.Time, error) {
	entry := audit.NewEntry(ctx, "payments.ask", key.Source+"/"+key.ID)
	return db.Write(ctx, s.parts.DB, db.SharedLock, func(dbTx *db.Tx) time.Time {
		t := s.begin(dbTx, settings)
		a := t.existing(key)
		if a == nil {
			return time.Time{}
		}
		t.refuseDamaged(a)
		// The operator may have corrected the key, and should not have to wait for the next probe.
		if row := lockAPI(t.Tx, a.source.ID); row.probeAt != 0 {
			row.probeAt = t.Now
			row.save(t.Tx)
		}
		a.Inquiry.Wanted, a.Inquiry.FailingSince = true, 0
		a.asking.at, a.asking.rank, a.asking.lease = t.Now, rankUrgent, 0 // An answer that is on its way may be too old.
		t.recheck(a, cause{name: "asked"})
		entry.Write(t.Tx, "")
		t.finish(nil)
		return db.FromMillis(t.Now)
	})
}

// existing fails the transaction if there is no such payment.
func (t *tx) existing(key model.PaymentKey) *account {
	from := t.sourceNamed(key.Source)
	t.loadNamed(from, []string{db.Label(key.ID)})
	a := t.byKey[accountKey{from.ID, key.Kind, key.ID}]
	if a == nil {
		t.Fail(fmt.Errorf("payment %w", model.ErrNotFound))
	}
	return a
}

// LookupSince returns a payment's latest lookup, if that has ended at or after a time.
func (s *Store) LookupSince(ctx context.Context, key model.PaymentKey, since time.Time) (*model.LookupNote, error) {
	note, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) *model.LookupNote {
		var at time.Time
		var text string
		var id, number, sum int64
		q.Query(`SELECT p.id, e.number, e.at, e.data, e.checksum FROM {payments} p JOIN {entries} e ON e.payment = p.id
			WHERE p.name = $1 AND p.source = $2 AND p.kind = $3 AND e.kind = $4 ORDER BY e.number DESC LIMIT 1`,
			key.ID, sourceID(q, key.Source), string(key.Kind), EntryLookup).One(&id, &number, db.Time(&at), &text, &sum)
		note, whole := DecodeLookup(q.DecodeText(codec.LookupNote.At(id, number), text), sum)
		if !whole || at.Before(since) && note.LastAt.Before(since) {
			return nil
		}
		return &note
	})
	return note, db.Wrap("read a payment's lookups", err)
}
