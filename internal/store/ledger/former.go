package ledger

import (
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

// This file deals with payments whose earlier events can no longer be read. Such a payment may have been paid and
// credited long ago. If a former status proves that, the payment is never announced. If it only may be so, the payment
// goes to review, where an operator decides.

// A formerStatus is a row of the table former_statuses.
type formerStatus struct {
	kind, status string
	gap          int64
}

// loadFormer reads the former statuses of a source's objects, by their names.
func (t *tx) loadFormer(s *source, names []string) map[string][]formerStatus {
	former := map[string][]formerStatus{}
	var name string
	var f formerStatus
	for range t.Query(`SELECT name, kind, status, gap FROM {former_statuses} WHERE name`+t.In("$1")+` AND source = $2`,
		names, s.ID).Each(&name, &f.kind, &f.status, &f.gap) {
		former[name] = append(former[name], f)
	}
	return former
}

// hasGaps reports whether some of a source's events were pruned or erased before they were read into payments.
func (t *tx) hasGaps(s *source) bool {
	if s.gaps == nil {
		s.gaps = new(t.Query(`SELECT 1 FROM {former_statuses}`+t.IndexedBy("former_statuses_gap")+`
			WHERE gap > 0 AND source = $1 LIMIT 1`, s.ID).Exists())
	}
	return *s.gaps
}

// addOwnFormer gives a new payment the former statuses of its own object. The event that opens it is about o.
func (t *tx) addOwnFormer(a *account, o object, statuses []formerStatus) {
	var reports []payment.Report
	for _, f := range statuses {
		if o.name == a.ID && o.kind != f.kind {
			continue // It is another object, such as a payout with the same number.
		}
		outcome := a.source.settings.OutcomeOf(a.Kind, f.status)
		if outcome != "" {
			reports = append(reports, payment.Report{Outcome: outcome, Status: f.status})
		}
		// An earlier version let a late status replace that of a paid payment.
		if f.gap == record.GapAfterEnd && outcome.Rank() < payment.Paid.Rank() {
			a.Doubted = true
		}
	}
	if len(reports) > 0 && o.createdAt != 0 {
		a.createdAt = min(a.createdAt, o.createdAt)
	}
	t.addReports(a, reports, origin{at: a.createdAt, history: true})
}

// doubtIfPaidBefore doubts a new payment if the API says that it was paid before a destination's time. Anyone who knows
// the id of an old payment can send a hint about it, and the app has probably credited that payment.
func (a *account) doubtIfPaidBefore(r payment.Report) {
	if r.Answer != nil && r.Answer.PaidAt != 0 && a.Kind == payment.KindPayment {
		missed := func(d routes.DestinationRow) bool { return isBefore(db.FromMillis(r.Answer.PaidAt), d) }
		a.Doubted = a.Doubted || slices.ContainsFunc(a.source.MessageDestinations(), missed)
	}
}

// doubtIfOnlyNamed doubts a new payment that a signed event has only named, if it is paid and from before a destination's
// time. Earlier events of that kind have made no payment, so the app may have credited it from them. In a store with no
// earlier events, the first news of a payment is believed, unless that news is already a refund or a dispute.
func (t *tx) doubtIfOnlyNamed(a *account, answer payment.Report, at time.Time) {
	if a.Kind != payment.KindPayment || answer.Outcome.Rank() < payment.Paid.Rank() {
		return
	}
	hasEarlierEvents := func(d routes.DestinationRow) bool {
		return t.Query(`SELECT received_at FROM {events} ORDER BY seq LIMIT 1`).Int() < d.MessagesSince
	}
	missed := func(d routes.DestinationRow) bool {
		return isBefore(at, d) && (answer.IsAftermath() || hasEarlierEvents(d))
	}
	a.Doubted = a.Doubted || slices.ContainsFunc(a.source.MessageDestinations(), missed)
}

// noteRelatedFormer doubts a payment if one of its related objects, such as a charge, once looked paid. That is no proof:
// a charge also succeeds when it is only authorised.
func (a *account) noteRelatedFormer(u unread, statuses []formerStatus) {
	settings := a.source.settings
	// A standing address or an order has many payments, so its status says nothing about this one.
	if settings.OwnObjects || len(u.reports) != 1 || strings.Contains(a.ID, u.object.name) {
		return
	}
	looksPaid := func(f formerStatus) bool { return settings.OutcomeOf(a.Kind, f.status).Rank() >= payment.Paid.Rank() }
	a.Doubted = a.Doubted || slices.ContainsFunc(statuses, looksPaid)
}

// openFormer makes a payment for an object whose events can no longer be read, or returns nil for any other object. The
// payment is doubted, because nothing shows any more that the object is a payment of its own.
func (t *tx) openFormer(s *source, o model.Payment, status string) *account {
	kind := payment.KindPayment
	if strings.Contains(o.Kind, "payout") || strings.Contains(o.Kind, "withdraw") {
		kind = payment.KindPayout
	}
	hasGap := func(f formerStatus) bool { return f.gap != record.NoGap && f.kind == o.Kind }
	if s.settings.OwnObjects || s.settings.Meaning(kind, status) != payment.Paid || t.byKey[accountKey{s.ID, kind, o.Name}] != nil ||
		!slices.ContainsFunc(t.loadFormer(s, []string{o.Name})[o.Name], hasGap) {
		return nil
	}
	a := t.open(s, kind, o.Name, o.FirstSeen.UnixMilli())
	a.Doubted = true
	t.listUnder(a, object{id: o.Cursor, kind: o.Kind, name: o.Name})
	return a
}

// adoptHistory keeps an old payment from becoming stuck because of the upgrade. It also corrects an object that shows a
// status which came too late.
func (a *account) adoptHistory(u unread) {
	a.Ended, a.changed = a.listed.madeForPayment || a.listed.final, true
	if a.listed.madeForPayment || a.listed.lastEvent != u.seq || a.Status == "" || a.source.settings.OwnObjects {
		return
	}
	if shown := a.source.settings.OutcomeOf(a.Kind, a.listed.status); shown != "" && shown.Rank() < a.Outcome.Rank() {
		a.statusAfter = u.seq
	}
}
