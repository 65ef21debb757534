package payment

import (
	"cmp"
	"slices"
	"strings"
)

// Facts are what a payment's reports add up to.
type Facts struct {
	// Outcome is empty if no report has stated one.
	Outcome Outcome `json:"outcome,omitempty"`
	Status  string  `json:"status,omitempty"`
	// WasPaid is set if some report says paid, even if a refund or a dispute has followed.
	WasPaid bool `json:"was_paid,omitempty"`
	// OnlyAftermath is set if all that is known is a refund or a dispute, and no report of the payment itself.
	OnlyAftermath bool `json:"-"`
	// Closed is set if a lookup or an operator has said that nothing more will happen.
	Closed bool `json:"closed,omitempty"`

	// NoPayment is set if the provider's API has said that the id is no payment. Nothing else is then known.
	NoPayment    bool         `json:"no_payment,omitempty"`
	Confirmation Confirmation `json:"-"`
	// lacksAmounts is set if no callback states a price or a received total.
	lacksAmounts bool
	// Account is where the payment can be looked up, if a callback has named that.
	Account string `json:"account,omitempty"`

	OrderID        string `json:"order_id,omitempty"`
	OrderMayFollow bool   `json:"order_may_follow,omitempty"`

	Price    *Amount `json:"price,omitempty"`
	Due      *Amount `json:"due,omitempty"`
	Received *Amount `json:"received,omitempty"`
	Refunded *Amount `json:"refunded,omitempty"`
	// Disputed is nil for a disputed payment if some dispute states no amount.
	Disputed *Amount `json:"disputed,omitempty"`
	// Unreadable is set if an amount is absent because it could not be read.
	Unreadable bool `json:"unreadable,omitempty"`

	Network      string   `json:"network,omitempty"`
	Transactions []string `json:"transactions,omitempty"`
	Flags        []Flag   `json:"flags,omitempty"`
}

// maxTransactions bounds the hashes that a payment lists. All of them can be searched for.
const maxTransactions = 100

// Fold adds up a payment's reports. The order and the repeats of callbacks make no difference. An operator's report
// outranks the reports before it, and so does an answer of the provider's API, in what it states.
func Fold(reports []Report) Facts {
	w := weigh(reports)
	if w.answer.Answer != nil && w.answer.Answer.NoPayment && w.confirmation != Confirmed {
		return Facts{NoPayment: true, Closed: true}
	}
	all, current := splitAtOperator(w.reports)
	f := Facts{Confirmation: w.confirmation, lacksAmounts: true}
	for _, r := range reports {
		f.Account = cmp.Or(r.Account, f.Account)
		f.lacksAmounts = f.lacksAmounts && (r.Answer != nil || r.Price == nil && r.Received == nil)
	}
	f.OrderID = best(all, func(r Report) bool { return r.OrderID != "" }, byOrderID).OrderID
	f.Network = best(all, func(r Report) bool { return r.Network != "" }, byNetwork).Network
	f.foldAmounts(all)
	if len(current) < len(all) && current[0].Outcome != Refunded && f.isRefundedInFull() {
		// The operator has overruled this refund.
		f.Refunded = f.refundedBy(current)
	}
	f.foldOutcome(current, w.reverses)
	for _, r := range all {
		f.OrderMayFollow = f.OrderMayFollow || r.OrderMayFollow
		f.Unreadable = f.Unreadable || slices.ContainsFunc(r.Unreadable, f.lacks)
		f.Transactions = append(f.Transactions, r.Transactions...)
	}
	f.OnlyAftermath = slices.ContainsFunc(all, Report.IsAftermath) &&
		!slices.ContainsFunc(all, func(r Report) bool { return r.Outcome != "" && !r.IsAftermath() })
	slices.Sort(f.Transactions)
	f.Transactions = slices.Compact(f.Transactions)
	f.Transactions = f.Transactions[:min(len(f.Transactions), maxTransactions)]
	f.foldFlags(all)
	return f
}

// splitAtOperator returns the reports that count, and those of them that decide the outcome. Only an operator's latest
// report counts, so that a mistake can be corrected.
func splitAtOperator(reports []Report) (all, current []Report) {
	last := -1
	for i, r := range reports {
		if r.Via == ViaOperator {
			last = i
		}
	}
	from := 0
	for i, r := range reports {
		if i == last && r.Outcome != "" {
			from = len(all)
		}
		if i == last || r.Via != ViaOperator {
			all = append(all, r)
		}
	}
	return all, all[from:]
}

// best returns the greatest of the reports that qualify, or the zero Report.
func best(reports []Report, qualifies func(Report) bool, compare func(a, b Report) int) (found Report) {
	first := true
	for _, r := range reports {
		if qualifies(r) && (first || compare(r, found) > 0) {
			found, first = r, false
		}
	}
	return found
}

func byStage(a, b Report) int {
	return cmp.Or(cmp.Compare(a.level(), b.level()), cmp.Compare(a.At, b.At))
}

func byNetwork(a, b Report) int { return cmp.Or(byStage(a, b), strings.Compare(a.Network, b.Network)) }

func byStatus(a, b Report) int { return cmp.Or(byStage(a, b), strings.Compare(a.Status, b.Status)) }

// byOrderID prefers a report with a price, because a refund or a dispute may have a reference of its own. Then it prefers
// the earliest, so that a later event does not move the payment to another order.
func byOrderID(a, b Report) int {
	switch {
	case a.Price != nil && b.Price == nil:
		return 1
	case a.Price == nil && b.Price != nil:
		return -1
	}
	return cmp.Or(cmp.Compare(b.At, a.At), strings.Compare(b.OrderID, a.OrderID))
}

// foldOutcome sets the outcome and the status. Call foldAmounts first.
func (f *Facts) foldOutcome(reports []Report, reversed bool) {
	raise := func(to Outcome) {
		if to.Rank() > f.Outcome.Rank() {
			f.Outcome = to
		}
	}
	var paidAt, failedAt int64
	bouncedAt := lastBounce(reports)
	for _, r := range reports {
		f.Closed, f.WasPaid = f.Closed || r.Closes, f.WasPaid || r.showsPaid()
		switch {
		case r.Outcome == Paid:
			paidAt = max(paidAt, r.At)
		case r.isFailure():
			failedAt = max(failedAt, r.At)
		case r.Outcome == Disputed, r.Outcome == Refunded && r.At > 0 && r.At <= bouncedAt:
			continue
		}
		raise(r.Outcome)
	}
	if open, amount := disputesOf(reports, f.Currency()); open {
		raise(Disputed)
		f.Disputed = amount
	}
	if reversed || paidAt > 0 && failedAt > paidAt {
		raise(Reversed)
	}
	if f.isRefundedInFull() {
		raise(Refunded)
	}
	f.Status = statusOf(reports, f.Outcome)
}

// statusOf returns the provider's word for an outcome. If no report states that outcome, it is the latest word.
func statusOf(reports []Report, outcome Outcome) string {
	states := func(r Report) bool {
		return r.Status != "" && (r.Outcome == outcome || outcome == Reversed && r.isFailure())
	}
	hasStatus := func(r Report) bool { return r.Status != "" }
	return cmp.Or(best(reports, states, byStatus).Status, best(reports, hasStatus, byStatus).Status)
}

func (f *Facts) foldFlags(reports []Report) {
	has := map[Flag]bool{FlagShort: f.Outcome == Underpaid}
	for _, r := range reports {
		for _, flag := range r.Flags {
			has[flag] = true
		}
	}
	if asked := f.asked(); asked.comparable(f.Received) && f.Received.Value.GreaterThan(asked.Value) {
		has[FlagOverpaid] = true
	}
	if f.WasPaid && f.isShort(Policy{}) {
		has[FlagShort] = true
	}
	f.Flags = slices.DeleteFunc(Flags(), func(flag Flag) bool { return !has[flag] })
}

// IsOpen reports whether the payment is still waiting for money, so that it can become stuck.
func (f Facts) IsOpen() bool {
	return !f.Closed && (f.Outcome.IsOpen() || f.Outcome == "" && f.Refunded == nil)
}

// Summary returns a report that can stand in for lost ones. It has the order and the totals, and no outcome.
func (f Facts) Summary() Report {
	r := Report{Account: f.Account, OrderID: f.OrderID, Price: f.Price, Due: f.Due, Received: f.Received, Refunded: f.Refunded}
	if slices.Contains(f.Flags, FlagTest) {
		r.Flags = []Flag{FlagTest}
	}
	return r
}

// Conflict looks for a report that speaks against a payment's outcome, where no signed time says which of them is later.
// The outcome then stands, and a person must look. The reports from index known on are new, and f is the fold of all.
func Conflict(reports []Report, known int, f Facts) (status string, found bool) {
	// Credit that has been given is not taken back for a refund of an unknown size.
	hidesRefund := func(r Report) bool { return slices.Contains(r.Unreadable, TotalRefunded) }
	if f.holdsMoney() && slices.ContainsFunc(reports[known:], hidesRefund) {
		return "a refund whose amount cannot be read", true
	}
	_, current := splitAtOperator(reports)
	var paidAt int64
	for _, r := range current {
		if r.Outcome == Paid {
			paidAt = max(paidAt, r.At)
		}
	}
	suspects := current
	speaksAgainst := func(r Report) bool { return r.Dispute != nil && r.Dispute.Undone && r.At == 0 && r.Answer == nil }
	switch f.Outcome {
	case Disputed:
	case Paid:
		// A failure that came before the success was only an attempt.
		suspects = reports[known:]
		speaksAgainst = func(r Report) bool { return r.isFailure() && r.Answer == nil && (r.At == 0 || r.At >= paidAt) }
	default:
		return "", false
	}
	r := best(suspects, speaksAgainst, byStatus)
	return cmp.Or(r.Status, string(r.Outcome)), r.Outcome != ""
}

// BringsNews reports whether a report has a higher total or a new transaction, compared with the known reports.
func BringsNews(known []Report, r Report) bool {
	before, after := Fold(known), Fold(append(slices.Clone(known), r))
	rises := func(from, to *Amount) bool {
		return to != nil && to.Value.GreaterThan(from.valueIn(to.Currency))
	}
	isNew := func(hash string) bool {
		return !slices.ContainsFunc(known, func(k Report) bool { return slices.Contains(k.Transactions, hash) })
	}
	return rises(before.Received, after.Received) || rises(before.Refunded, after.Refunded) ||
		slices.ContainsFunc(r.Transactions, isNew)
}
