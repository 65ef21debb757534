package model

import (
	"time"

	"github.com/postern/postern/internal/payment"
)

// An Order is all the payments that name one order id.
type Order struct {
	OrderKey
	// Expected is nil unless the order is registered.
	Expected     *OrderRegistration
	RegisteredAt time.Time
	// IsPaid is set while one of its payments has credit.
	IsPaid bool
	// Payments holds the latest ones, oldest first. Each has Money. MorePayments counts the others.
	Payments     []Payment
	MorePayments int64
}

// Outcome is paid while a payment has credit, and otherwise that of the latest payment. If that one is paid but in review,
// then the order is still pending, and the reason is returned too.
func (o Order) Outcome() (payment.Outcome, payment.Review) {
	if o.IsPaid {
		return payment.Paid, ""
	}
	if len(o.Payments) == 0 {
		return payment.Pending, ""
	}
	latest := o.Payments[len(o.Payments)-1].Money.Data
	if latest.Outcome == string(payment.Paid) && latest.Review != "" {
		return payment.Pending, payment.Review(latest.Review)
	}
	return payment.Outcome(latest.Outcome), ""
}
