package ledger

import (
	"encoding/json"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
)

// This file repairs a payment whose record or whose reports are damaged.

// recordCopies are the columns of a payment that repeat a part of its record.
type recordCopies struct {
	orderID   string
	outcome   payment.Outcome
	hasCredit bool
}

// state stands in for a damaged record. It says enough for the payment to keep its order from being paid again.
func (c recordCopies) state() payment.State {
	s := payment.State{Facts: payment.Facts{OrderID: c.orderID, Outcome: c.outcome, WasPaid: c.outcome.Rank() >= payment.Paid.Rank()}}
	if !c.hasCredit {
		s.Credit = new(payment.Amount)
	}
	return s
}

// refuseDamaged loads a payment's reports, and fails the transaction if the payment is damaged.
func (t *tx) refuseDamaged(a *account) {
	t.loadReports(a)
	if a.damaged {
		t.Refuse("the payment is damaged in the store; look it up at the provider, and settle it")
	}
}

// settleDamaged repairs a payment, adds the operator's word, and tells the destinations what has changed meanwhile.
func (t *tx) settleDamaged(a *account, given model.GivenStatus) {
	first, heldOrder, order := len(t.messages), a.HoldsOrder(), a.orderKey()
	t.repair(a)
	t.addStatus(a, given)
	if a.lostRecord {
		t.recallAnnouncement(a)
	}
	t.restateOnce(a, first)
	if heldOrder && !a.Waiting() {
		t.offerOrder(a, order, cause{name: "repair"})
	}
}

// repair drops the damaged reports. A record that is whole stays, because it says what each destination knows. Without
// it, all destinations are taken to know of a payment that was paid, so that nothing is credited twice.
func (t *tx) repair(a *account) {
	dropped := t.dropDamagedReports(a)
	last := a.Facts
	switch {
	case a.lostRecord:
		// Each message has an entry, so this version is above all that have been sent.
		a.Record = payment.Record{Kind: a.Kind, ID: a.ID, Version: a.entries}
	case dropped:
		summary := last.Summary()
		text := summary.Content()
		a.reports, a.known[text], a.facts = append(a.reports, summary), true, nil
		a.addEntry(entry{at: t.Now, kind: EntryReport, data: text})
	}
	for _, d := range a.source.MessageDestinations() {
		// A destination that is older than a record of an unpaid payment cannot have missed that it was paid.
		if last.WasPaid || a.lostRecord && d.MessagesSince <= a.savedAt {
			a.AddListener(listenerOf(d), last)
		}
	}
	t.useSettings(a)
	a.RestatedAt, a.damaged = t.Now, false
	a.Inquiry.Wanted, a.Inquiry.Incomplete = a.Policy.Asks, a.Policy.Asks && dropped
}

func (t *tx) dropDamagedReports(a *account) (dropped bool) {
	type row struct {
		number, checksum int64
		data             string
	}
	var r row
	query := t.Query(`SELECT number, checksum, data FROM {entries} WHERE payment = $1 AND kind = $2`, a.id, EntryReport)
	for _, r := range db.All(query, &r, &r.number, &r.checksum, &r.data) {
		if _, whole := DecodeReport(r.data, r.checksum); !whole {
			t.Exec(`DELETE FROM {entries} WHERE payment = $1 AND number = $2`, a.id, r.number)
			dropped = true
		}
	}
	return dropped
}

// recallAnnouncement reads from a payment's history which destinations have been told that it is paid, or that it
// is in review. The payment is not from before their time.
func (t *tx) recallAnnouncement(a *account) {
	var text string
	var sum int64
	var told []string
	announced := false
	for range t.Query(`SELECT data, checksum FROM {entries} WHERE payment = $1 AND kind = $2`, a.id, EntryMessage).Each(&text, &sum) {
		var sent SentMessage
		whole := checksum(text) == sum && json.Unmarshal([]byte(text), &sent) == nil
		isPaid := whole && sent.Type == a.PaidType()
		if isPaid || whole && sent.Type == a.ReviewType() {
			told = append(told, sent.Destinations...)
		}
		announced = announced || isPaid && len(sent.Destinations) > 0
	}
	for _, d := range a.source.MessageDestinations() {
		if slices.Contains(told, d.Name) && a.Listeners[listenerOf(d)].PaidBefore {
			a.Listeners[listenerOf(d)] = payment.Listener{}
		}
	}
	// No later message may announce the payment again, such as the one at the end of a review or a wait.
	a.Announced = a.Announced || announced
	if a.Waiting() && announced {
		a.BeforeWait.Outcome = a.Outcome
	}
}
