package payment

import (
	"cmp"
	"slices"
)

// This file weighs the answers of the provider's API against the other reports.

// A Confirmation says what the provider's API makes of a payment that some report calls paid.
type Confirmation int

// The states of a confirmation.
const (
	// Unasked means that the API has not answered since the payment was first reported paid.
	Unasked Confirmation = iota
	// Confirmed is also the state of a payment that an operator has called paid.
	Confirmed
	Unconfirmed
)

// A weighing holds a payment's reports as they count once the API's answers have been taken into account.
type weighing struct {
	// reports has at most one answer, the deciding one. Without one, answer is the zero Report.
	reports []Report
	answer  Report
	// reverses is set if that answer takes back a success.
	reverses     bool
	confirmation Confirmation
}

// weigh finds the answer that decides, and takes from the callbacks what that answer overrules.
func weigh(reports []Report) (w weighing) {
	deciding, wasPaid, settledAsPaid := -1, false, false
	for i, r := range reports {
		if r.Answer == nil {
			// An operator's "paid" confirms the payment only until the next callback, which the operator has not seen.
			settledAsPaid = r.Via == ViaOperator && r.Outcome == Paid
			wasPaid = wasPaid || r.Via != ViaOperator && r.Outcome == Paid
			continue
		}
		reverses := r.isFailure() && wasPaid && (r.Answer.AfterCredit || w.answer.level() == Paid.Rank() || w.reverses)
		switch {
		case r.level() == Paid.Rank():
			deciding, w.answer, w.reverses, w.confirmation = i, r.filledFrom(w.answer), false, Confirmed
			wasPaid = wasPaid || r.showsPaid()
			continue
		case reverses:
			deciding, w.answer, w.reverses = i, r.filledFrom(w.answer), true
		case w.answer.level() == Paid.Rank() || w.reverses || r.Answer.Missing:
			// The API may only be behind, so this answer changes nothing.
		case r.Outcome != "" || w.answer.Outcome == "" || r.Answer.NoPayment:
			deciding, w.answer = i, r
		}
		if wasPaid && w.confirmation != Confirmed {
			w.confirmation = Unconfirmed
		}
	}
	if settledAsPaid {
		w.confirmation = Confirmed
	}
	// confirmed holds the price and the order that callbacks had named when the API first confirmed the payment.
	var confirmed Report
	isConfirmed := false
	for i, r := range reports {
		isConfirmed = isConfirmed || r.Answer != nil && r.Answer.Binding && r.level() == Paid.Rank()
		if r.Answer == nil && isConfirmed {
			// A later callback must not change that price or order. If the API does not state them, nothing could check
			// the change.
			r = r.withoutAmountsOf(confirmed)
		} else if r.Answer == nil {
			confirmed.Price, confirmed.OrderID = cmp.Or(confirmed.Price, r.Price), cmp.Or(confirmed.OrderID, r.OrderID)
		}
		switch {
		case i == deciding:
			w.reports = append(w.reports, w.answer)
		case r.Answer != nil && r.showsPaid():
			// All that remains of an earlier answer is that the payment was once paid.
			w.reports = append(w.reports, Report{Via: ViaLookup, Outcome: Paid})
		case r.Answer != nil:
		case r.Via == ViaOperator || deciding < 0:
			w.reports = append(w.reports, r)
		default:
			w.reports = append(w.reports, w.overrule(r, i < deciding))
		}
	}
	if deciding >= 0 {
		w.reverses = w.reverses && !slices.ContainsFunc(reports[deciding+1:], w.undoesReversal)
	}
	return w
}

// filledFrom returns an answer with the values that it lacks, and that an earlier answer has stated.
func (r Report) filledFrom(earlier Report) Report {
	r.OrderID, r.Price = cmp.Or(r.OrderID, earlier.OrderID), cmp.Or(r.Price, earlier.Price)
	if earlier.level() < Paid.Rank() {
		return r // The payer may have changed the coin since, and more has been received.
	}
	if r.Due == nil && r.Received == nil {
		r.Due, r.Received = earlier.Due, earlier.Received
	}
	if !slices.Contains(r.Answer.Shows, Refunded) {
		r.Refunded = cmp.Or(r.Refunded, earlier.Refunded)
	}
	return r
}

func (w weighing) undoesReversal(later Report) bool {
	if later.Via == ViaOperator {
		return later.Outcome != ""
	}
	return later.Answer == nil && later.Outcome == Paid && !w.answer.Answer.Binding
}

// overrule takes from a callback what the deciding answer outranks. That is only what the answer itself states.
func (w weighing) overrule(r Report, isEarlier bool) Report {
	a, info := w.answer, w.answer.Answer
	if a.level() < Paid.Rank() {
		// An operator may accept the payment as it is shown, so that must be the API's price.
		if info.Binding && (isEarlier || w.reverses) {
			r = r.withoutAmountsOf(Report{OrderID: a.OrderID, Price: a.Price})
		}
		return r
	}
	r = r.withoutLossesBeside(a)
	// An item of a list may state a total in another currency than the whole answer does.
	if info.Binding || r.Via == ViaLookup || isEarlier && info.Settled {
		r = r.withoutAmountsOf(a)
	}
	if !isEarlier {
		return r
	}
	// A refund that has bounced and a dispute that is won stay, because the callback about their start may still come.
	denies := func(o Outcome) bool { return info.Settled && slices.Contains(info.Shows, o) }
	if denies(Refunded) {
		r.Refunded = nil
		r.Refunds = slices.DeleteFunc(slices.Clone(r.Refunds), func(i Increment) bool { return !i.Undone })
		r.Unreadable = slices.DeleteFunc(slices.Clone(r.Unreadable), func(t Total) bool { return t == TotalRefunded })
	}
	wins := a.Dispute != nil && a.Dispute.Undone
	dropsDispute := wins || denies(Disputed) && a.Outcome != Disputed
	if dropsDispute && r.Dispute != nil && !r.Dispute.Undone {
		r.Dispute = nil
	}
	switch {
	case r.Outcome == Refunded && denies(Refunded), r.Outcome == Disputed && dropsDispute,
		(r.Outcome == Reversed || r.isFailure()) && denies(Reversed):
		r.Outcome, r.Status, r.Retryable = "", "", false
	}
	return r
}

// withoutLossesBeside returns a callback's report without those refunds and disputes that would hide the answer's own.
// An amount in another currency cannot be compared, and any amount would replace that of a dispute which states none.
func (r Report) withoutLossesBeside(answer Report) Report {
	isForeign := func(own, stated *Amount) bool {
		return own != nil && stated != nil && own.Currency != "" && own.Currency != stated.Currency
	}
	if answer.Refunded.IsPositive() {
		if isForeign(r.Refunded, answer.Refunded) {
			r.Refunded = nil
		}
		r.Refunds = slices.DeleteFunc(slices.Clone(r.Refunds), func(i Increment) bool { return isForeign(i.Amount, answer.Refunded) })
	}
	if answer.Outcome == Disputed && r.Dispute != nil {
		stated := cmp.Or(answer.Dispute, new(Increment)).Amount
		if stated == nil && answer.Answer.Binding || isForeign(r.Dispute.Amount, stated) {
			r.Dispute = &Increment{ID: r.Dispute.ID, Undone: r.Dispute.Undone}
		}
	}
	return r
}

// withoutAmountsOf returns the report without the order and the totals that an answer has too.
func (r Report) withoutAmountsOf(answer Report) Report {
	if answer.OrderID != "" {
		r.OrderID = ""
	}
	// Without a price of its own, an answer still refutes that of a callback which names another due amount.
	refutes := answer.Due != nil && !answer.Due.Equal(r.Due)
	if answer.Price != nil || refutes || slices.Contains(answer.Unreadable, TotalPrice) {
		r.Price = nil
	}
	// If the answer's own amounts can be compared, a due amount from elsewhere must not decide whether it is short.
	if answer.Due != nil || answer.Price.comparable(answer.Received) {
		r.Due = nil
	}
	if answer.Received != nil {
		r.Received, r.Transfers = nil, nil
	}
	if answer.Price == nil && answer.Received != nil && answer.Due == nil {
		// This is a deposit. A price that only a callback names would become its credit, and nothing could check it.
		r.Price = nil
	}
	return r
}

// latestAnswer returns the index of the latest answer, or -1.
func latestAnswer(reports []Report) int {
	for i, r := range slices.Backward(reports) {
		if r.Answer != nil {
			return i
		}
	}
	return -1
}

// IsNews reports whether an answer adds anything to the known reports, whose fold is before.
func (r *Record) IsNews(known []Report, before Facts, answer Report) bool {
	last := latestAnswer(known)
	if last < 0 || known[last].Content() != answer.Content() {
		return true
	}
	isSettled := slices.ContainsFunc(known[last:], func(later Report) bool { return later.Via == ViaOperator })
	if isSettled || r.Waived && answer.isFailure() {
		return false // The operator had already seen this answer when deciding.
	}
	after := Fold(append(slices.Clone(known), answer))
	return !(State{Facts: before}).IsLike(State{Facts: after}) || before.Confirmation != after.Confirmation
}

// Content is equal for two reports if they say the same. It leaves out when and under which settings we asked.
func (r Report) Content() string {
	if r.Via == ViaLookup {
		r.At = 0
	}
	if r.Answer != nil {
		r.Account, r.Answer = "", &Answer{Missing: r.Answer.Missing, NoPayment: r.Answer.NoPayment}
	}
	return r.Encode()
}

// differsFromAPI reports whether the callbacks of a paid payment claim something that the API has not borne out, either
// by themselves or once the answers have overruled some of them.
func differsFromAPI(reports []Report) bool {
	reports = slices.DeleteFunc(slices.Clone(reports), func(r Report) bool { return r.Via == ViaOperator })
	callbacks := slices.DeleteFunc(slices.Clone(reports), func(r Report) bool { return r.Answer != nil })
	claimed, stated := Fold(callbacks), Fold([]Report{weigh(reports).answer})
	exceeds := func(a, b *Amount) bool { return a != nil && b != nil && a.Value.GreaterThan(b.valueIn(a.Currency)) }
	if slices.ContainsFunc(callbacks, Report.IsAftermath) {
		// A refund may have bounced or a dispute may be won, so a difference counts in either direction.
		differs := func(f Facts) bool {
			hasOutcome := f.Outcome.Rank() >= Paid.Rank()
			return !sameLoss(orCurrency(f.Refunded, stated.Currency()), stated.Refunded) || hasOutcome && f.Outcome != stated.Outcome
		}
		if differs(claimed) || differs(Fold(reports)) {
			return true
		}
	}
	return claimed.Outcome.Rank() >= Paid.Rank() &&
		(claimed.Outcome.Rank() > stated.Outcome.Rank() ||
			exceeds(claimed.Price, stated.Price) || exceeds(claimed.Received, stated.Received))
}
