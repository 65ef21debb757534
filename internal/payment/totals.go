package payment

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shopspring/decimal"
)

// This file adds up the amounts of a payment's reports.

func (f *Facts) foldAmounts(reports []Report) {
	f.Price = askedOf(reports, func(r Report) *Amount { return r.Price })
	f.Due = askedOf(reports, func(r Report) *Amount { return r.Due })
	f.Received = receivedOf(reports)
	f.Refunded = f.refundedBy(reports)
}

// askedOf returns the price or the due amount. Until a payment is paid, the merchant may change its price and the payer
// may change the coin. Once it is paid, the largest amount counts, because a smaller one is only a part of the whole.
func askedOf(reports []Report, amountOf func(Report) *Amount) *Amount {
	has := func(r Report) bool { return amountOf(r) != nil }
	return amountOf(best(reports, has, func(a, b Report) int {
		if a.level() == Paid.Rank() && b.level() == Paid.Rank() {
			return compareAmounts(amountOf(a), amountOf(b))
		}
		return cmp.Or(byStage(a, b), compareAmounts(amountOf(a), amountOf(b)))
	}))
}

// receivedOf returns the largest total in the currency that was paid last, or the sum of the transfers if that is more.
func receivedOf(reports []Report) (total *Amount) {
	paid := false
	for _, r := range reports {
		paid = paid || r.Outcome == Paid
	}
	// Once the payment is paid, a total of zero from the time when it was pending is ignored.
	counts := func(r Report) bool {
		return r.Received.IsPositive() || r.Received != nil && (!paid || r.level() == Paid.Rank())
	}
	latest := best(reports, counts, func(a, b Report) int {
		return cmp.Or(a.Received.Value.Sign()-b.Received.Value.Sign(), byStage(a, b), compareAmounts(a.Received, b.Received))
	})
	for _, r := range reports {
		if r.Received.comparable(latest.Received) {
			total = larger(total, r.Received)
		}
	}
	transfers := latestOf(reports, func(r Report) []Increment { return r.Transfers })
	if paid {
		dropReplaced(transfers)
	}
	if sum := sumOf(transfers, ""); total == nil || total.comparable(sum) {
		return larger(total, sum)
	}
	return total
}

// dropReplaced leaves only the confirmed transfers of a paid payment. Any other may have been replaced, which no report
// tells. If none is confirmed, the confirmations are not being reported, and all transfers stay.
func dropReplaced(transfers map[string]timedIncrement) {
	for _, transfer := range transfers {
		if !transfer.Unconfirmed {
			maps.DeleteFunc(transfers, func(_ string, s timedIncrement) bool { return s.Unconfirmed })
			return
		}
	}
}

// refundedBy returns what has been given back. Currencies are never added up. If there are several, a full refund counts
// first, and then the currency of the credit, so that no refund can hide one that lowers the credit.
func (f Facts) refundedBy(reports []Report) (refunded *Amount) {
	weight := func(total *Amount) int {
		switch {
		case f.isWhole(total):
			return 3
		case total.IsPositive() && total.comparable(cmp.Or(f.Price, f.Received)):
			return 2
		case total.IsPositive():
			return 1
		}
		return 0
	}
	for _, currency := range refundCurrencies(reports, f.Currency()) {
		total := refundedIn(reports, currency, f.Currency())
		if total != nil && weight(total) >= weight(refunded) {
			refunded = total
		}
	}
	return refunded
}

// refundCurrencies returns the currencies of all refunds, sorted. An amount without a currency is in the usual one.
func refundCurrencies(reports []Report, usual string) (currencies []string) {
	add := func(a *Amount) {
		if a != nil {
			currencies = append(currencies, cmp.Or(a.Currency, usual))
		}
	}
	for _, r := range reports {
		add(r.Refunded)
		for _, refund := range r.Refunds {
			add(refund.Amount)
		}
	}
	slices.Sort(currencies)
	return slices.Compact(currencies)
}

// refundedIn returns what has been given back in one currency.
func refundedIn(reports []Report, currency, usual string) *Amount {
	counts := func(a *Amount) bool { return a != nil && cmp.Or(a.Currency, usual) == currency }
	refunds := latestOf(reports, func(r Report) []Increment { return r.Refunds })
	maps.DeleteFunc(refunds, func(_ string, refund timedIncrement) bool { return !counts(refund.Amount) })
	var bounced []timedIncrement
	for _, refund := range refunds {
		if refund.Undone {
			bounced = append(bounced, refund)
		}
	}
	var untimed, highest, latest *Amount
	var latestAt int64
	for _, r := range reports {
		total := orCurrency(r.Refunded, currency)
		switch {
		case !counts(r.Refunded):
			continue
		case r.At == 0:
			untimed = larger(untimed, total)
			continue
		case r.At > latestAt:
			latest, latestAt = total, r.At
		case r.At == latestAt:
			latest = larger(latest, total)
		}
		highest = larger(highest, withoutBounced(*total, r.At, bounced))
	}
	// A bounce shows as a later and lower total, as a refund that is undone, or as both. It must count only once.
	if latest.comparable(highest) && highest.Value.LessThan(latest.Value) {
		latest = highest
	}
	return larger(larger(untimed, latest), sumOf(refunds, currency))
}

// withoutBounced takes from a total the refunds that have bounced since it was stated.
func withoutBounced(total Amount, statedAt int64, bounced []timedIncrement) *Amount {
	for _, refund := range bounced {
		if refund.at >= statedAt {
			total.Value = total.Value.Sub(orCurrency(refund.Amount, total.Currency).valueIn(total.Currency))
		}
	}
	total.Value = decimal.Max(total.Value, decimal.Zero)
	return &total
}

// lastBounce returns the time up to which a report of a full refund no longer holds, or 0.
func lastBounce(reports []Report) (at int64) {
	for _, refund := range latestOf(reports, func(r Report) []Increment { return r.Refunds }) {
		if refund.Undone {
			at = max(at, refund.at)
		}
	}
	var full *Amount
	for _, r := range reports {
		if r.Outcome == Refunded {
			full = larger(full, r.Refunded)
		}
	}
	for _, r := range reports {
		if r.Outcome == Paid && r.Refunded.comparable(full) && r.Refunded.Value.LessThan(full.Value) {
			at = max(at, r.At-1)
		}
	}
	return at
}

// disputesOf reports whether a dispute is open or lost, and for what amount. The amount is nil if one states none.
func disputesOf(reports []Report, currency string) (open bool, amount *Amount) {
	i := latestAnswer(reports)
	if i < 0 || reports[i].Outcome != Disputed {
		return sumDisputes(reports, currency)
	}
	// The API and the callbacks describe the same disputes, perhaps under other ids, so they must not be added up.
	_, stated := sumDisputes(reports[i:i+1], currency)
	_, claimed := sumDisputes(slices.Delete(slices.Clone(reports), i, i+1), currency)
	return true, larger(stated, claimed)
}

func sumDisputes(reports []Report, currency string) (open bool, amount *Amount) {
	disputes := latestOf(reports, func(r Report) []Increment {
		switch {
		case r.Outcome == Disputed && r.Dispute == nil:
			return []Increment{{}}
		case r.Dispute == nil:
			return nil
		case r.Dispute.Undone && r.At == 0:
			// A dispute that is won can be opened again, and only a signed time tells which came last.
			return nil
		}
		return []Increment{*r.Dispute}
	})
	stated := true
	for _, dispute := range disputes {
		if !dispute.Undone {
			open, stated = true, stated && dispute.Amount != nil
		}
	}
	if !stated {
		return open, nil
	}
	return open, sumOf(disputes, currency)
}

// A timedIncrement is the latest state of an increment.
type timedIncrement struct {
	Increment
	at int64
}

// latestOf returns each increment once. If the time does not decide, an increment that is undone stays undone.
func latestOf(reports []Report, incrementsOf func(Report) []Increment) map[string]timedIncrement {
	latest := map[string]timedIncrement{}
	for _, r := range reports {
		for _, increment := range incrementsOf(r) {
			s, seen := latest[increment.ID]
			switch {
			case !seen || r.At > s.at:
				s.ID, s.at, s.Undone = increment.ID, r.At, increment.Undone
			case r.At == s.at:
				s.Undone = s.Undone || increment.Undone
			}
			s.Amount = larger(s.Amount, increment.Amount)
			s.Unconfirmed = increment.Unconfirmed && (!seen || s.Unconfirmed)
			latest[increment.ID] = s
		}
	}
	return latest
}

// sumOf adds the increments that count. The sum is nil if none has an amount, or if their currencies differ.
func sumOf(increments map[string]timedIncrement, currency string) (sum *Amount) {
	for _, increment := range increments {
		amount := orCurrency(increment.Amount, currency)
		switch {
		case amount == nil || increment.Undone:
		case sum == nil:
			sum = amount
		case !sum.comparable(amount):
			return nil
		default:
			sum = &Amount{sum.Value.Add(amount.Value), sum.Currency}
		}
	}
	return sum
}

func orCurrency(a *Amount, currency string) *Amount {
	if a == nil || a.Currency != "" {
		return a
	}
	return &Amount{a.Value, currency}
}

// Currency returns the currency that was received, or that of the price if nothing was.
func (f Facts) Currency() string {
	if f.Received.IsPositive() {
		return f.Received.Currency
	}
	return cmp.Or(f.Price, f.Received, f.Due, new(Amount)).Currency
}

// asked returns the amount with which the received amount is compared.
func (f Facts) asked() *Amount { return cmp.Or(f.Due, f.Price) }

func (f Facts) isRefundedInFull() bool { return f.isWhole(f.Refunded) }

// isWhole reports whether a refund of that amount leaves nothing of the payment.
func (f Facts) isWhole(refunded *Amount) bool {
	whole := f.Price
	if f.Received.IsPositive() && f.Received.comparable(refunded) {
		whole = f.Received
	}
	return refunded.IsPositive() && whole.comparable(refunded) && !refunded.Value.LessThan(whole.Value)
}

// lacks reports whether the facts have no usable value for an amount that some report could not state.
func (f Facts) lacks(total Total) bool {
	switch total {
	case TotalPrice:
		return f.Price == nil
	case TotalDue:
		return f.Due == nil
	case TotalReceived:
		return !f.Received.IsPositive()
	case TotalRefunded:
		return !f.Refunded.IsPositive()
	default:
		return false // A dispute without an amount already takes all of the credit.
	}
}
