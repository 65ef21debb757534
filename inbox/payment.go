package inbox

import "time"

// A PaymentMessage tells an app that a payment has changed. It is the same for every provider. Its JSON is the body that
// a destination with the payment format receives.
type PaymentMessage struct {
	// Type is the kind and the outcome, as in "payment.paid" or "payout.failed". It may also be "payment.review",
	// "payment.restored" or "payment.updated". One payment has at most one "payment.paid".
	Type      string      `json:"type"`
	Timestamp time.Time   `json:"timestamp"`
	Data      PaymentData `json:"data"`
}

// PaymentData describes a payment after a change. A value that is not known is nil or empty.
type PaymentData struct {
	Source   string `json:"source"`
	Provider string `json:"provider"`
	// Kind is "payment" for money in, and "payout" for money out.
	Kind      string `json:"kind"`
	PaymentID string `json:"payment_id"`
	OrderID   string `json:"order_id,omitempty"`

	// Outcome is pending, confirming, expired, failed, underpaid, paid, disputed, reversed or refunded.
	Outcome string `json:"outcome,omitempty"`
	// Status is the provider's own word for the outcome.
	Status string `json:"status,omitempty"`
	// Review names the check that a paid payment has failed, such as "short".
	Review string `json:"review,omitempty"`
	// Version counts the payment's changes from 1.
	Version int64 `json:"version,omitempty"`
	// Via says what caused the change: "callback", "lookup" or "operator". Event is the ID of that callback's event.
	Via   string `json:"via,omitempty"`
	Event string `json:"event,omitempty"`

	// Price is what the merchant asked for, and Due is the same in the currency that is being paid.
	Price *Money `json:"price,omitempty"`
	Due   *Money `json:"due,omitempty"`
	// Received is the payer's total before fees. Refunded and Disputed are totals too.
	Received *Money `json:"received,omitempty"`
	Refunded *Money `json:"refunded,omitempty"`
	Disputed *Money `json:"disputed,omitempty"`

	Network      string   `json:"network,omitempty"`
	Transactions []string `json:"transactions,omitempty"`
	// Flags may hold "overpaid", "short", "late", "manual" and "test".
	Flags []string `json:"flags,omitempty"`

	// Credit is what the app should now hold for this payment. Book the difference to what you held before. It is zero
	// for a payout. It is nil if the payment is paid and the provider has named no amount.
	Credit *Money `json:"credit,omitempty"`
	// OpeningCredit is set only if the payment was paid before this destination took payment messages. It is what the
	// app is taken to hold for the payment already, so use it if your books have no entry for the payment.
	OpeningCredit *Money `json:"opening_credit,omitempty"`
}

// Money is an exact amount of one currency.
type Money struct {
	// Amount is a decimal number in major units, such as "20.00". Do not parse it into a float.
	Amount string `json:"amount"`
	// Currency is in upper case, such as "USD" or "USDT". It is empty if the provider has not named it.
	Currency string `json:"currency,omitempty"`
}
