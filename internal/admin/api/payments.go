package api

import (
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
)

// Payments is one page of payments, newest first.
type Payments struct {
	Payments []PaymentSummary `json:"payments"`
	More
}

// A PaymentSummary is a payment or another object, without its timeline. Kind and Status are those of the object.
type PaymentSummary struct {
	Source    string             `json:"source"`
	Name      string             `json:"object_id"`
	Kind      string             `json:"object_kind,omitempty"`
	Status    string             `json:"status"`
	State     model.PaymentState `json:"state"`
	Events    int64              `json:"events"`
	FirstSeen time.Time          `json:"first_seen_at"`
	UpdatedAt time.Time          `json:"updated_at"`
	Ref       int64              `json:"ref"`
	// Money is nil for an object that is not itself a payment, such as a customer or a Stripe charge.
	*Money
	Matched model.Match `json:"matched,omitempty"`
	// Digest is as in [Money], but any object has one.
	Digest string `json:"digest"`
}

// Money holds the fields of a payment message's data, and what else the ledger knows about the payment.
type Money struct {
	inbox.PaymentData
	OrderScope string `json:"order_scope,omitempty"`
	// HasCredit is set while the payment pays its order.
	HasCredit bool `json:"has_credit"`
	// ReviewText explains Review in one sentence.
	ReviewText string `json:"review_text,omitempty"`
	// AwaitsLookup is set if it is in review only because the provider's API has not answered yet.
	AwaitsLookup bool `json:"awaits_lookup,omitempty"`
	// Conflict is a status that contradicts the outcome. It stays until an operator settles the payment.
	Conflict string `json:"conflict,omitempty"`
	// DatedAt is when the payment was first reported paid, or else when it was first seen.
	DatedAt time.Time `json:"dated_at"`
	// Digest is the value for the parameter if_match, which accepts or settles the payment only if it has not changed.
	Digest string `json:"digest"`
}

// A Payment is a payment with its timeline, oldest entry first.
type Payment struct {
	PaymentSummary
	// PartOf is the payment into which this object folds, as a Stripe charge does into its intent.
	PartOf   *PaymentSummary `json:"part_of,omitempty"`
	Timeline []TimelineEntry `json:"timeline"`
	// CanAsk is set if the provider's API can be asked about it.
	CanAsk bool `json:"can_ask,omitempty"`
}

// A TimelineEntry is one step of a payment's history. [model.TimelineEntry] explains the fields.
type TimelineEntry struct {
	At      time.Time          `json:"at"`
	Kind    string             `json:"kind"`
	Status  string             `json:"status"`
	Stale   bool               `json:"stale,omitempty"`
	Event   *EventSummary      `json:"event,omitempty"`
	Actor   string             `json:"actor,omitempty"`
	Error   string             `json:"error,omitempty"`
	Report  *inbox.PaymentData `json:"report,omitempty"`
	Reason  string             `json:"reason,omitempty"`
	Message *SentMessage       `json:"message,omitempty"`
	// Lookup is set for the kinds lookup and answer.
	Lookup *Lookup `json:"lookup,omitempty"`
}

// A SentMessage says what apps were told about a payment.
type SentMessage struct {
	ID      string       `json:"id"`
	Type    string       `json:"type"`
	Version int64        `json:"version"`
	Review  string       `json:"review,omitempty"`
	Credit  *inbox.Money `json:"credit,omitempty"`
	// Destinations holds the names that they had at the time. Deliveries is empty once the message is pruned.
	Destinations []string   `json:"destinations"`
	Deliveries   []Delivery `json:"deliveries,omitempty"`
}

// A NewOrder is what an app expects to be paid. Amount is a decimal number in major units.
type NewOrder struct {
	Amount   string `json:"amount"`
	Currency string `json:"currency"`
	// Source and PaymentID give the order to a payment whose callbacks name no order.
	Source    string `json:"source,omitempty"`
	PaymentID string `json:"payment_id,omitempty"`
}

// An Order is all the payments that name one order id, oldest first.
type Order struct {
	ID    string `json:"order_id"`
	Scope string `json:"order_scope,omitempty"`
	// Outcome is paid while a payment has credit. Otherwise it is that of the latest payment, or pending.
	Outcome string `json:"outcome"`
	// Review is set if the order is pending because its latest payment is in review.
	Review string `json:"review,omitempty"`
	// NewOrder is nil unless the order is registered.
	*NewOrder
	RegisteredAt time.Time      `json:"registered_at,omitzero"`
	Payments     []OrderPayment `json:"payments"`
	// MorePayments counts the older payments that are left out.
	MorePayments int64 `json:"more_payments,omitempty"`
}

// An OrderPayment is one payment of an order. It has a Timeline only if that was asked for.
type OrderPayment struct {
	Money
	Ref      int64           `json:"ref"`
	Timeline []TimelineEntry `json:"timeline,omitempty"`
}

// Matches lists what has exactly the id that was searched for. Each payment and event says which of its ids matched.
type Matches struct {
	Orders   []Order          `json:"orders"`
	Payments []PaymentSummary `json:"payments"`
	Events   []EventSummary   `json:"events"`
	// Incomplete is set if there are more matches than fit, or if events that are not yet indexed took too long to search.
	Incomplete bool `json:"incomplete,omitempty"`
}

// A Report sums up the payments of a period.
type Report struct {
	Since time.Time   `json:"since"`
	Until time.Time   `json:"until,omitzero"`
	Zone  string      `json:"tz"`
	Rows  []ReportRow `json:"rows"`
	// TestPayments counts the payments that are left out because they are in review as test payments.
	TestPayments int64 `json:"test_payments"`
	// PartialUntil is set if the parameter within ended the count. Payments up to that time are missing.
	PartialUntil time.Time `json:"partial_until,omitzero"`
}

// A ReportRow sums up the payments that have one source, kind, outcome and currency. The sums are decimal numbers.
type ReportRow struct {
	// Day is a date in the report's zone. It is set only in a report by day.
	Day      string `json:"day,omitempty"`
	Source   string `json:"source"`
	Kind     string `json:"kind"`
	Outcome  string `json:"outcome"`
	Currency string `json:"currency"`
	Payments int64  `json:"payments"`
	Received string `json:"received"`
	Refunded string `json:"refunded"`
}
