package model

import (
	"strings"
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
	// AwaitsAnswer is set if the payment is in review only because the provider's API has not answered yet.
	AwaitsAnswer bool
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
	// IfMatch, unless it is empty, must be the payment's digest. Otherwise the result is [PaymentChanged].
	IfMatch string
}

// A Settlement is an operator's word on a payment's status.
type Settlement struct {
	Status string
	// Force allows a status that is not final, or that looks misspelt.
	Force bool
	// Announce and IfMatch are as in [Acceptance].
	Announce bool
	IfMatch  string
}

// StillReading refuses a change that must wait until the events from before a change-over have been read.
const StillReading = Refusal("the source's older events are still being read into payments; try again in a moment")

// A LedgerSource holds the settings with which one source's events are read into payments.
type LedgerSource struct {
	Provider, Scope string
	Policy          payment.Policy
	// Reports is nil if the source describes no payments.
	Reports func(body []byte) []payment.Report
	// HintsIn is nil unless the source has a lookup. It returns the objects to look up that an event names.
	HintsIn func(body []byte) []payment.Hint
	// OutcomeOf returns what a provider's status means, or "".
	OutcomeOf func(kind payment.Kind, status string) payment.Outcome
	// OwnObjects is set if the source has its own object_id or statuses, so that its objects may not be its payments.
	OwnObjects bool
	// InLibrary is set for a source of the Go library. If a binary receives its events, these settings may be incomplete.
	InLibrary bool
}

// Meaning returns the outcome that a reconciler or an operator means by a status, or "". They may use the provider's
// words, or the names of the outcomes. The source may be nil.
func (s *LedgerSource) Meaning(kind payment.Kind, status string) payment.Outcome {
	if s != nil && s.OutcomeOf(kind, status) != "" {
		return s.OutcomeOf(kind, status)
	}
	if outcome := payment.Outcome(strings.ToLower(status)); outcome.Rank() > 0 {
		return outcome
	}
	return ""
}

// LedgerSources holds the settings of a node's sources, by name.
type LedgerSources map[string]*LedgerSource

// LedgerWork says what waits to be done for one source.
type LedgerWork struct {
	// History is set while there are unread events from before the source's payments were read.
	New, History, Variants bool
	// Waits is set while a payment waits for its order id.
	Waits bool
	// Foreign is set if this node must leave the source to other nodes.
	Foreign bool
	// ByBinary is set if the reason is that this is a library, and a binary receives the source's events.
	ByBinary bool
}

// A ReadKind says which of a source's unread events are wanted.
type ReadKind int

// The kinds of unread event. History must be read first.
const (
	ReadNew ReadKind = iota
	ReadHistory
	ReadVariants
)

// A ReadRequest asks for one batch of work on a source's payments.
type ReadRequest struct {
	Source string
	Kind   ReadKind
	// After is the Last of an earlier result, or 0. A row that is committed late may lie before it.
	After int64
}

// A ReadResult describes one batch.
type ReadResult struct {
	Last int64
	More bool
	// HistoryFirst is set if nothing was read, because the source's history is still unread.
	HistoryFirst bool
	Changes      []PaymentChange
}

// A PaymentChange notes that a payment has changed. Type is that of the message about the change.
type PaymentChange struct {
	PaymentKey
	Type, OrderID string
	Review        payment.Review
	// Filtered lists the destinations whose where has left the message out.
	Filtered []Filtering
	// Untold names the destinations that get no message, because the payment may be from before their time.
	Untold []string
}

// A GivenStatus is a status that a reconciler or an operator gives to a payment.
type GivenStatus struct {
	Status string
	Final  bool
	// Actor is empty for a reconciler.
	Actor string
	// Announce is as in [Acceptance].
	Announce bool
}

// ConflictDamaged is the Conflict of a payment whose stored record or reports fail their checksum.
const ConflictDamaged = "(damaged in the store)"

// ConflictUnconfirmed is the Conflict of a credited payment if the provider's API does not bear out its callbacks, and
// does not say what is true instead.
const ConflictUnconfirmed = "(not confirmed by the API)"

// LedgerAttention describes what waits in one source's payments.
type LedgerAttention struct {
	InReview      map[payment.Review]int
	ConflictCount int
	// Reviews and Conflicts list the oldest few.
	Reviews, Conflicts []WaitingPayment
	// UnreadFor is the age of the oldest new event that has not been read, or 0.
	UnreadFor time.Duration
}

// A WaitingPayment waits for an operator. Reason is its review or its conflict.
type WaitingPayment struct {
	Kind, ID, OrderID, Outcome, Reason string
	// Ref is the Cursor of the [Payment] under which it is listed.
	Ref int64
}
