package model

import (
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/payment"
)

// A PaymentKey names one payment of the ledger.
type PaymentKey struct {
	Source string
	Kind   payment.Kind
	// ID is the provider's id.
	ID string
}

// Money is what the ledger holds about one payment.
type Money struct {
	Data inbox.PaymentData
	// Ref is the payment's row number in the ledger. It may differ from the Cursor of the row that lists it.
	Ref int64
	// Scope is the order_scope of the payment's source.
	Scope string
	// HasCredit is set while the payment pays its order.
	HasCredit bool
	// Conflict, unless it is empty, is a status that contradicts the outcome. It waits for an operator.
	Conflict string
	// DatedAt is when the payment was first reported paid, or else when it was first seen.
	DatedAt time.Time
}

// Key returns the payment's key.
func (m *Money) Key() PaymentKey {
	return PaymentKey{Source: m.Data.Source, Kind: payment.Kind(m.Data.Kind), ID: m.Data.PaymentID}
}

// An OrderKey names an order. Scope is empty by default.
type OrderKey struct{ Scope, ID string }

// An OrderRegistration is what an app expects to be paid.
type OrderRegistration struct {
	OrderKey
	Amount payment.Amount
	// Source and PaymentID may be empty. They give the order to a payment whose reports name no order.
	Source, PaymentID string
}

// An Acceptance is an operator's decision that a payment counts as paid.
type Acceptance struct {
	Reason string
	// Announce also sends payment.paid to the destinations that were added after the payment was paid.
	Announce bool
}

// A Settlement is an operator's word on a payment's status.
type Settlement struct {
	Status string
	// Force allows a status that is not final, or that looks misspelt.
	Force bool
	// Announce is as in [Acceptance].
	Announce bool
}

// Invalid is the error for a request with a value that cannot be right. It says which value, and why.
type Invalid string

func (i Invalid) Error() string { return string(i) }
