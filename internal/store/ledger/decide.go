package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/audit"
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
	if t.loadReports(a); a.damaged {
		t.Refuse("the payment is damaged in the store; look it up at the provider, and settle it")
	}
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
		waived = append(waived, "announced")
		if !t.announce(a, why) && len(waived) == 1 {
			t.Refuse("the payment is not in review, and no destination has missed that it is paid")
		}
	}
	return strings.Join(waived, ", ") + ". " + decision.Reason
}

// announce tells the destinations that were added after a payment was paid. If it is not paid and through review now,
// they are told when it is. It reports whether there was such a destination.
func (t *tx) announce(a *account, why cause) (missed bool) {
	first := len(t.messages)
	for _, d := range a.source.MessageDestinations() {
		if !a.Announce(listenerOf(d)) {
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

// Say makes a reconciler's or an operator's word a report about an object's payment, if the object has one. It must come
// before the transaction takes any row lock. It locks the object, calls whileLocked, and then writes.
func (s *Store) Say(
	dbTx *db.Tx, settings model.LedgerSources, o model.Payment, word model.Word, whileLocked func(),
) []model.PaymentChange {
	t := s.begin(dbTx, settings)
	from := t.sourceNamed(o.Source)
	described := from.settings != nil && from.settings.Reports != nil
	if described {
		t.refuseWhileBehind(from)
	}
	a := t.paymentOf(from, o)
	if a == nil && described {
		a = t.openFormer(from, o, word.Status)
	}
	if a != nil {
		t.say(a, word)
	} else if word.Announce {
		t.Refuse("it is no payment, so there is nothing to announce")
	}
	t.finish(func() {
		whileLocked()
		// The caller has given the object the word's status, so it may have ended since it was read.
		for _, a := range t.accounts {
			if a.listed.id == o.Cursor && word.Final {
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

func (t *tx) say(a *account, word model.Word) {
	t.loadReports(a)
	if word.Actor != "" && a.damaged {
		t.settleDamaged(a, word)
		return
	}
	if word.Actor != "" {
		a.Inquiry.Incomplete = false // Settling again ends the wait for an API that does not answer.
	}
	t.addWord(a, word)
}

func (t *tx) addWord(a *account, word model.Word) {
	r := payment.Report{Via: payment.ViaLookup, At: t.Now, Status: db.Label(word.Status), Closes: word.Final}
	r.Outcome = a.source.settings.Meaning(a.Kind, r.Status)
	if word.Actor != "" {
		r.Via, r.Flags, a.conflict = payment.ViaOperator, []payment.Flag{payment.FlagManual}, ""
	}
	t.addReports(a, []payment.Report{r}, origin{at: t.Now, actor: word.Actor})
	if word.Announce && a.Review == payment.ReviewMayBePaidBefore {
		t.accept(a, model.Acceptance{Reason: "settled and announced", Announce: true}, word.Actor)
	} else if word.Announce {
		t.announce(a, cause{})
	}
}

// EndWaits ends the waits for an order id that are over. It returns whether more may be over.
func (s *Store) EndWaits(ctx context.Context, settings model.LedgerSources, name string) (model.ReadResult, error) {
	due, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) []int64 {
		// A wait that ends too far ahead was begun before the clock was set back.
		now := q.Clock()
		return q.Query(`SELECT id FROM {payments} WHERE source = `+routes.SourceID("$1")+`
			AND due_at > 0 AND (due_at <= $2 OR due_at > $3) ORDER BY due_at LIMIT $4`,
			name, now.UnixMilli(), now.Add(2*payment.OrderWait).UnixMilli(), db.ChunkRows).Ints()
	})
	if len(due) == 0 {
		return model.ReadResult{}, db.Wrap("look for ended waits", err)
	}
	changes, err := s.recheckAll(ctx, settings, name, due, func(*account) string { return "wait" })
	return model.ReadResult{More: len(due) == db.ChunkRows, Changes: changes}, db.Wrap("end waits", err)
}

// ApplyPolicy checks some of a source's payments in review again, if its settings have changed since their last check.
func (s *Store) ApplyPolicy(ctx context.Context, settings model.LedgerSources, r model.ReadRequest) (model.ReadResult, error) {
	result, source := model.ReadResult{Last: r.After}, settings[r.Source]
	outdated, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) (ids []int64) {
		var text, scope string
		var sum int64
		for range q.Query(`SELECT id, record, checksum, scope FROM {payments} WHERE source = `+routes.SourceID("$1")+`
			AND review <> '' AND id > $2 ORDER BY id LIMIT $3`, r.Source, r.After, db.ChunkRows).
			Each(&result.Last, &text, &sum, &scope) {
			result.More = true
			if p, _ := DecodeRecord("", "", text, sum); !p.Policy.Equal(source.Policy) || scope != source.Scope {
				ids = append(ids, result.Last)
			}
		}
		return ids
	})
	if len(outdated) > 0 {
		name := func(a *account) string { return fmt.Sprint("settings ", a.Policy, source.Policy) }
		result.Changes, err = s.recheckAll(ctx, settings, r.Source, outdated, name)
	}
	return result, db.Wrap("check payments in review", err)
}

func (s *Store) recheckAll(
	ctx context.Context, settings model.LedgerSources, source string, ids []int64, causeOf func(*account) string,
) ([]model.PaymentChange, error) {
	return s.write(ctx, settings, func(t *tx) {
		accounts := t.load("", `p.id`+t.In("$1")+` AND p.source = $2`, ids, t.sourceNamed(source).ID)
		t.loadReports(accounts...)
		for _, a := range accounts {
			t.recheck(a, cause{name: causeOf(a)})
		}
		t.finish(nil)
	})
}
