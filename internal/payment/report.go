// Package payment decides what a payment's reports add up to: its outcome, its amounts, its credit, and the message that
// an app gets. It does no I/O, and no other package makes these decisions.
//
// Start at [Fold], which turns reports into [Facts]. [Record.Update] checks those facts against the order and finds the
// change. [Record.Tell] decides what one destination is told about that change.
//
// The JSON of a [Report] and of a [Record] is part of the stored format.
package payment

import (
	"cmp"
	"encoding/json"
	"slices"
)

// A Kind says which way the money moves.
type Kind string

// The kinds of payment.
const (
	KindPayment Kind = "payment"
	KindPayout  Kind = "payout"
)

// An Outcome is what has become of a payment. The empty Outcome means that it is not known.
type Outcome string

// The outcomes. Each beats those before it.
const (
	Pending    Outcome = "pending"
	Confirming Outcome = "confirming"
	Expired    Outcome = "expired"
	Failed     Outcome = "failed"
	Underpaid  Outcome = "underpaid"
	Paid       Outcome = "paid"
	Disputed   Outcome = "disputed"
	Reversed   Outcome = "reversed"
	// Refunded means refunded in full.
	Refunded Outcome = "refunded"
)

// Outcomes lists every outcome, lowest first.
func Outcomes() []Outcome {
	return []Outcome{Pending, Confirming, Expired, Failed, Underpaid, Paid, Disputed, Reversed, Refunded}
}

// Rank is the outcome's place in [Outcomes], from 1. It is 0 for any other text.
func (o Outcome) Rank() int { return slices.Index(Outcomes(), o) + 1 }

// EventRank is the rank of a raw event that has this outcome, by which a late event is found to be stale. It is stored.
// It goes from 970 for expired to 1030 for refunded. It is 0 for the outcomes whose events a preset ranks in steps of its own.
func (o Outcome) EventRank() int {
	if o.Rank() < Expired.Rank() {
		return 0
	}
	return 1000 + 10*(o.Rank()-Paid.Rank())
}

// IsOpen reports whether a payment with this outcome is still waiting for money.
func (o Outcome) IsOpen() bool { return o == Pending || o == Confirming || o == Underpaid }

// A Via says where a report comes from.
type Via string

// The origins of a report.
const (
	ViaCallback Via = "callback"
	ViaLookup   Via = "lookup"
	ViaOperator Via = "operator"
)

// A Flag notes something unusual about a payment.
type Flag string

// The flags.
const (
	FlagOverpaid Flag = "overpaid"
	FlagShort    Flag = "short"
	FlagLate     Flag = "late"
	FlagManual   Flag = "manual"
	FlagTest     Flag = "test"
)

// Flags lists every flag.
func Flags() []Flag { return []Flag{FlagOverpaid, FlagShort, FlagLate, FlagManual, FlagTest} }

// A Total names one of a payment's amounts.
type Total string

// The amounts of a payment.
const (
	TotalPrice    Total = "price"
	TotalDue      Total = "due"
	TotalReceived Total = "received"
	TotalRefunded Total = "refunded"
	TotalDisputed Total = "disputed"
)

// MaxText is how many bytes an id, a status, a network or a transaction hash may have.
const MaxText = 256

// A Report is what one callback, one lookup or one operator says about one payment. Only Kind and ID are required. All
// of its texts are valid UTF-8 without NUL, and have at most [MaxText] bytes.
type Report struct {
	Kind Kind   `json:"-"`
	ID   string `json:"-"`
	// EventID is the provider's id of this item of a batch. It is empty outside batches.
	EventID string `json:"-"`

	// Via is empty for a callback.
	Via Via `json:"via,omitempty"`
	// At is the provider's signed time of the event, in Unix milliseconds. It is 0 if no such time is signed.
	At int64 `json:"at,omitempty"`

	// Answer is nil unless the provider's API has described the whole payment.
	Answer *Answer `json:"answer,omitempty"`
	// Account is the provider's name of the store or account in which the payment can be looked up.
	Account string `json:"account,omitempty"`

	OrderID string `json:"order_id,omitempty"`
	// OrderMayFollow is set if another event may bring the order id that this one lacks.
	OrderMayFollow bool `json:"order_may_follow,omitempty"`

	// Outcome is empty if the report says nothing about it, or if its Status is unknown.
	Outcome Outcome `json:"outcome,omitempty"`
	Status  string  `json:"status,omitempty"`
	// Retryable marks a failure that the provider will try again. Its Outcome is Pending, but like any failure it
	// reverses an earlier success.
	Retryable bool `json:"retryable,omitempty"`
	// Closes is set if a lookup or an operator says that nothing more will happen, whatever the Outcome is.
	Closes bool `json:"closes,omitempty"`

	// These are totals.
	Price    *Amount `json:"price,omitempty"`
	Due      *Amount `json:"due,omitempty"`
	Received *Amount `json:"received,omitempty"`
	Refunded *Amount `json:"refunded,omitempty"`

	// Transfers add up to what is received, and Refunds to what is refunded.
	Transfers []Increment `json:"transfers,omitempty"`
	Refunds   []Increment `json:"refunds,omitempty"`
	// Dispute describes the dispute of a report whose Outcome is Disputed. It may be nil, and its ID may be empty. If
	// the merchant has won the dispute, then the Outcome is Paid and the Dispute is Undone.
	Dispute *Increment `json:"dispute,omitempty"`

	// Unreadable lists the amounts that the report has but that cannot be read, such as a negative one.
	Unreadable []Total `json:"unreadable,omitempty"`

	Network      string   `json:"network,omitempty"`
	Transactions []string `json:"transactions,omitempty"`
	Flags        []Flag   `json:"flags,omitempty"`
}

// An Increment is one transfer, refund or dispute. It counts once, however many reports have its ID.
type Increment struct {
	ID     string  `json:"id,omitempty"`
	Amount *Amount `json:"amount,omitempty"`
	// Undone is set if it no longer counts, such as a refund that has bounced.
	Undone bool `json:"undone,omitempty"`
	// Unconfirmed is set for a transfer that the payer can still replace.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// Encode returns the report's stored form, which leaves out the ids. Reports that say the same have the same form.
func (r Report) Encode() string {
	text, _ := json.Marshal(r) //nolint:errchkjson // A decimal always encodes.
	return string(text)
}

// Origin returns where the report comes from.
func (r Report) Origin() Via { return cmp.Or(r.Via, ViaCallback) }

// level is how far the payment had come when the report was made. A later stage knows the amounts better.
func (r Report) level() int { return min(r.Outcome.Rank(), Paid.Rank()) }

// isFailure reports whether the report would take back an earlier success.
func (r Report) isFailure() bool { return r.Outcome == Failed || r.Retryable }

// showsPaid reports whether the report says that the payment is or was paid. An answer describes the whole payment, so a
// dispute of money that was received says so too, although the paid callback may never come.
func (r Report) showsPaid() bool {
	return r.Outcome == Paid || r.Outcome == Disputed && r.Answer != nil && r.Received.IsPositive()
}

// IsAftermath reports whether the report is about a refund or a dispute.
func (r Report) IsAftermath() bool {
	return r.Refunded.IsPositive() || len(r.Refunds) > 0 || r.Dispute != nil || r.Outcome.Rank() > Paid.Rank()
}
