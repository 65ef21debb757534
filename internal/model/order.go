package model

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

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

// ParseOrder checks what an app says about an order. Its errors are [Invalid], and start with the name of the field.
func ParseOrder(key OrderKey, amount, currency, source, paymentID string) (r OrderRegistration, err error) {
	r = OrderRegistration{OrderKey: key, Source: source, PaymentID: paymentID}
	for _, f := range []struct {
		name, text string
		needed     bool
	}{
		{"order_id", key.ID, true}, {"amount", amount, true}, {"currency", currency, true},
		{"source", source, false}, {"payment_id", paymentID, false}, {"order_scope", key.Scope, false},
	} {
		switch {
		case f.needed && f.text == "":
			return r, Invalid(f.name + " is needed")
		case len(f.text) > payment.MaxText:
			return r, Invalid(fmt.Sprintf("%s must have at most %d bytes", f.name, payment.MaxText))
		case !utf8.ValidString(f.text) || strings.ContainsFunc(f.text, unicode.IsControl):
			return r, Invalid(f.name + " must be UTF-8 text without control characters")
		}
	}
	if r.Amount.Value, err = payment.ParseDecimal(amount); err != nil {
		return r, Invalid("amount " + err.Error())
	}
	if !r.Amount.IsPositive() {
		return r, Invalid("amount must be more than zero")
	}
	if r.Amount.Currency, err = payment.ParseCurrency(currency); err != nil {
		return r, Invalid("currency " + err.Error())
	}
	return r, nil
}
