package payment

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

// A Review names the check that a paid payment has failed. It is empty if the payment has passed them all.
type Review string

// The reasons for a review.
const (
	ReviewShort            Review = "short"
	ReviewTestPayment      Review = "test_payment"
	ReviewAmountDiffers    Review = "amount_differs"
	ReviewCurrencyDiffers  Review = "currency_differs"
	ReviewAmountUnknown    Review = "amount_unknown"
	ReviewOrderAlreadyPaid Review = "order_already_paid"
	ReviewOrderUnknown     Review = "order_unknown"
	ReviewNotConfirmed     Review = "not_confirmed"
	// ReviewMayBePaidBefore is for a payment whose earlier events were pruned, erased or never received.
	ReviewMayBePaidBefore Review = "may_be_paid_before"
)

// Reviews lists every reason for a review.
func Reviews() []Review {
	return []Review{
		ReviewShort, ReviewTestPayment, ReviewAmountDiffers, ReviewCurrencyDiffers, ReviewAmountUnknown,
		ReviewOrderAlreadyPaid, ReviewOrderUnknown, ReviewNotConfirmed, ReviewMayBePaidBefore,
	}
}

// Explain says in one sentence why a payment is in review.
func (r Review) Explain() string {
	return map[Review]string{
		ReviewShort:            "Less was received than was due.",
		ReviewTestPayment:      "It was made in test mode, or with a test coin.",
		ReviewAmountDiffers:    "Its price is not the amount of its registered order.",
		ReviewCurrencyDiffers:  "Its currency is not that of its registered order, or it was paid in another asset than was due.",
		ReviewAmountUnknown:    "An amount that is needed to check it is missing or cannot be read.",
		ReviewOrderAlreadyPaid: "Another payment has already paid its order.",
		ReviewOrderUnknown:     "The source requires a registered order, and this payment has none.",
		ReviewNotConfirmed:     "A callback says that it is paid, and the provider's API has not confirmed that.",
		ReviewMayBePaidBefore: "It may be from before Postern read payments, so your app may have credited it long ago. " +
			"Accepting it tells your app only with --announce.",
	}[r]
}

// A Policy holds a source's settings for the checks.
type Policy struct {
	// AllowShort is the percentage of the due amount that may be missing.
	AllowShort   decimal.Decimal `json:"allow_short,omitzero"`
	AcceptTests  bool            `json:"accept_tests,omitempty"`
	RequireOrder bool            `json:"require_order,omitempty"`
	// Asks is set if the source has a lookup. Confirm is set if the API must agree before a payment is announced.
	Asks    bool `json:"asks,omitempty"`
	Confirm bool `json:"confirm,omitempty"`
	// AskAfter is the age from which a payment that has not ended is looked up. It is 0 for never.
	AskAfter time.Duration `json:"ask_after,omitempty"`
}

// Equal reports whether two policies make the same checks.
func (p Policy) Equal(other Policy) bool {
	sameShare := p.AllowShort.Equal(other.AllowShort)
	p.AllowShort = other.AllowShort
	return sameShare && p == other
}

// ParsePercent reads a value for [Policy.AllowShort], such as "0.5%".
func ParsePercent(text string) (decimal.Decimal, error) {
	number, isPercent := strings.CutSuffix(text, "%")
	percent, err := ParseDecimal(strings.TrimSpace(number))
	if err != nil || !isPercent && !percent.IsZero() || !percent.LessThan(decimal.NewFromInt(100)) {
		return decimal.Zero, errors.New("must be a percentage below 100, such as 0.5%")
	}
	return percent, nil
}

// An Order is what is known about a payment's order.
type Order struct {
	ID string
	// Expected is nil unless the order is registered.
	Expected *Amount
	// PaidByOther is set while another payment holds the order.
	PaidByOther bool
}

// failedChecks returns the reasons for a review, the most telling one first.
func (f Facts) failedChecks(order Order, policy Policy) (failed []Review) {
	check := func(reason Review, fails bool) {
		if fails {
			failed = append(failed, reason)
		}
	}
	registered, priced := order.Expected != nil, order.Expected != nil && f.Price != nil
	otherAsset := f.Due != nil && f.Received.IsPositive() && !f.Due.comparable(f.Received)

	check(ReviewTestPayment, slices.Contains(f.Flags, FlagTest) && !policy.AcceptTests)
	check(ReviewOrderUnknown, policy.RequireOrder && !registered)
	check(ReviewAmountUnknown, f.Unreadable || registered && !priced)
	check(ReviewCurrencyDiffers, otherAsset || priced && !f.Price.comparable(order.Expected))
	check(ReviewAmountDiffers, f.Price.comparable(order.Expected) && !f.Price.Equal(order.Expected))
	check(ReviewShort, f.isShort(policy))
	check(ReviewOrderAlreadyPaid, registered && order.PaidByOther)
	return failed
}

func (f Facts) isShort(policy Policy) bool {
	asked := f.asked()
	if !asked.comparable(f.Received) {
		return false
	}
	allowed := asked.Value.Mul(policy.AllowShort).Shift(-2)
	return asked.Value.Sub(f.Received.Value).GreaterThan(allowed)
}

// holdsMoney reports whether the provider says that the merchant has the money, or a part of it.
func (f Facts) holdsMoney() bool {
	return f.WasPaid && (f.Outcome == Paid || f.Outcome == Disputed && f.Disputed != nil)
}

// credit returns what an app should hold for a payment. It is nil if the payment is credited with an unknown amount.
func (f Facts) credit(cleared bool) *Amount {
	whole := cmp.Or(f.Price, f.Received)
	switch {
	case !cleared || !f.holdsMoney():
		return &Amount{Currency: cmp.Or(whole, new(Amount)).Currency}
	case whole == nil:
		return nil
	}
	left := whole.Value.Sub(f.Refunded.valueIn(whole.Currency)).Sub(f.Disputed.valueIn(whole.Currency))
	return &Amount{decimal.Max(left, decimal.Zero), whole.Currency}
}
