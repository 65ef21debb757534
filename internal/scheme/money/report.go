package money

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/postern/postern/internal/payment"
)

// Reports returns what a body says about payments, in the order of its items.
func (rules *Rules) Reports(d Document) []payment.Report {
	s := scope{Document: d}
	if !s.allows(rules.top.when) {
		return nil
	}
	return rules.apply(nil, rules.top, s)
}

// apply appends the reports of a rule whose condition holds.
func (rules *Rules) apply(reports []payment.Report, r *rule, s scope) []payment.Report {
	if r.batch == nil {
		return rules.choose(reports, r, s)
	}
	for _, list := range s.walk(nil, s.root, r.batch[:len(r.batch)-1], false) {
		for item := range list.items() {
			reports = rules.choose(reports, r, scope{s.Document, list, item})
		}
	}
	return reports
}

// choose applies the first case that matches, or else the rule's own entries.
func (rules *Rules) choose(reports []payment.Report, r *rule, s scope) []payment.Report {
	for _, c := range r.cases {
		if s.allows(c.when) {
			return rules.apply(reports, c, s)
		}
	}
	if !r.reports() {
		return reports
	}
	report := payment.Report{Kind: r.kind, ID: s.id(r.texts[entryID])}
	if report.ID == "" {
		return reports
	}
	rules.readFacts(&report, r, s)
	rules.readAmounts(&report, r, s)
	return append(reports, report)
}

// id returns a digest for an id that cannot be stored, so that its payment is not lost.
func (s scope) id(t *text) string {
	id := s.join(t)
	if id == "true" || id == "false" {
		return "" // Some providers write false for a value that they do not have.
	}
	if id != storable(id) {
		digest := sha256.Sum256([]byte(id))
		return "sha256:" + hex.EncodeToString(digest[:])
	}
	return id
}

// readFacts reads everything but the amounts.
func (rules *Rules) readFacts(report *payment.Report, r *rule, s scope) {
	meets := func(name string) bool { return r.conditions[name] != nil && s.meets(*r.conditions[name]) }

	report.EventID = s.id(r.texts[entryEventID])
	report.OrderID = storable(s.join(r.texts[entryOrderID]))
	report.Account = storable(s.join(r.texts[entryAccount]))
	report.OrderMayFollow = report.OrderID == "" && meets(entryOrderMayFollow)
	if at := ParseTime(s.join(rules.timeOf(r))); !at.IsZero() {
		report.At = at.UnixMilli()
	}
	report.Status = storable(s.join(r.texts[entryStatus]))
	meaning := r.outcomes.meaning(report.Status)
	report.Outcome, report.Retryable = outcomeOf(meaning), meaning == meansRetrying
	if meaning == meansDisputeWon {
		report.Dispute = &payment.Increment{Undone: true}
	}
	report.Network = rules.network(s.join(r.texts[entryNetwork]))
	seen := map[string]bool{"": true}
	for _, hash := range s.all(r.texts[entryTransactions]) {
		if !seen[storable(hash)] {
			seen[hash], report.Transactions = true, append(report.Transactions, hash)
		}
	}
	for _, flag := range payment.Flags() {
		if meets(string(flag)) {
			report.Flags = append(report.Flags, flag)
		}
	}
}

func (rules *Rules) timeOf(r *rule) *text {
	if own, isSet := r.texts[entryTime]; isSet {
		return own
	}
	return rules.eventTime
}

func outcomeOf(meaning string) payment.Outcome {
	switch meaning {
	case meansDisputeWon:
		return payment.Paid
	case meansRetrying:
		return payment.Pending
	case meansUnchanged:
		return ""
	}
	return payment.Outcome(meaning)
}

// readAmounts reads the totals and the increments. The report must already have its outcome.
func (rules *Rules) readAmounts(report *payment.Report, r *rule, s scope) {
	read := func(name string, total payment.Total) (value *payment.Amount, applies bool) {
		a := r.amounts[name]
		if a == nil || !s.allows(a.when) && !s.meets(a.undone) {
			return nil, false
		}
		got := rules.readAmount(s, r, a, needsCurrency(name))
		if got.unreadable && !slices.Contains(report.Unreadable, total) {
			report.Unreadable = append(report.Unreadable, total)
		}
		report.Network = cmp.Or(report.Network, got.network)
		return got.Amount, true
	}
	increments := func(name string, total payment.Total) []payment.Increment {
		value, applies := read(name, total)
		if !applies {
			return nil
		}
		a := r.amounts[name]
		increment := payment.Increment{ID: s.id(a.id), Amount: value, Undone: s.meets(a.undone), Unconfirmed: s.meets(a.unconfirmed)}
		if increment == (payment.Increment{}) {
			return nil
		}
		return []payment.Increment{increment}
	}

	// The first ticker that names a network counts, so the money that came is read first.
	report.Received, _ = read(entryReceived, payment.TotalReceived)
	report.Transfers = increments(entryTransfer, payment.TotalReceived)
	report.Due, _ = read(entryDue, payment.TotalDue)
	paidOn := report.Network
	report.Price, _ = read(entryPrice, payment.TotalPrice)
	if report.Received != nil || report.Transfers != nil || report.Due != nil {
		report.Network = paidOn // The price may be in another coin than the one that is paid.
	}
	report.Refunded, _ = read(entryRefunded, payment.TotalRefunded)
	report.Refunds = increments(entryRefund, payment.TotalRefunded)
	if won := report.Dispute != nil; won || report.Outcome == payment.Disputed {
		for _, dispute := range increments(entryDispute, payment.TotalDisputed) {
			if !dispute.Amount.IsPositive() {
				dispute.Amount = nil // A dispute is never about nothing, so zero means that the amount is not known.
			}
			dispute.Undone = won
			report.Dispute = &dispute
		}
	}
}
