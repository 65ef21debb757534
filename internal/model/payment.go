package model

import (
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/payment"
)

// IsStale reports whether a status comes too late: its payment has already had a status of a higher rank. A status
// without a rank, which is rank 0, is never stale.
func IsStale(rank, highestSoFar int64) bool { return rank > 0 && rank < highestSoFar }

// A Stage is how far an event says that its object has come. Either field is 0 if it is not known.
type Stage struct {
	Rank int64
	// At is the provider's signed time of the event, in Unix milliseconds.
	At int64
}

// IsLater reports whether the signed times show that a stage came after another.
func (s Stage) IsLater(than Stage) bool { return than.At > 0 && s.At > than.At }

// IsStale reports whether a stage comes too late. The signed times decide, and the ranks do if those cannot.
func (s Stage) IsStale(reached Stage) bool {
	return reached.IsLater(s) || !s.IsLater(reached) && IsStale(s.Rank, reached.Rank)
}

// With returns the stage that is reached once another event has come.
func (s Stage) With(next Stage) Stage {
	switch {
	case next.IsStale(s):
		return s
	case next.IsLater(s) && next.Rank != 0:
		return next
	}
	return Stage{Rank: max(s.Rank, next.Rank), At: max(s.At, next.At)}
}

// A PaymentState says whether a payment has ended.
type PaymentState string

// The states of a payment. A stuck payment is one that has been open for too long.
const (
	PaymentOpen  PaymentState = "open"
	PaymentStuck PaymentState = "stuck"
	PaymentFinal PaymentState = "final"
)

// A Payment is what a source's events are about. The store's tables and the settings call it an object.
type Payment struct {
	Source string
	Name   string
	Kind   string
	// Status is the latest status. A stale event does not change it.
	Status    string
	State     PaymentState
	Events    int64
	FirstSeen time.Time
	UpdatedAt time.Time
	// Cursor is the payment's row number. It continues a list after this payment.
	Cursor int64
	// LastEvent is the Cursor of its latest event.
	LastEvent int64
	// Money is nil unless a payment of the ledger is listed under this object.
	Money *Money
	// Matched is set in [Matches].
	Matched Match
}

// A PaymentFilter chooses payments. A zero field matches every payment.
type PaymentFilter struct {
	Source, Name, Kind, Status string
	State                      PaymentState
	Ref                        int64
	// Since is included and Until is not. They apply to [Money.DatedAt], or to FirstSeen if there is no Money.
	Since, Until time.Time

	// The other fields match only rows that have Money.
	OrderID, OrderScope string
	Outcome             payment.Outcome
	Flag                payment.Flag
	Review              payment.Review
	// InReview matches any reason for a review.
	InReview, HasConflict bool
	// PaidTwice matches the paid payments of an order that has more than one.
	PaidTwice bool
}

// The kinds of [TimelineEntry].
const (
	// EntryEvent is an event of the object itself. EntryReport is what a related or a pruned event has said.
	EntryEvent          = "event"
	EntryReport         = "report"
	EntryReconciliation = "reconciliation"
	EntryOperator       = "operator"
	EntryAccepted       = "accepted"
	EntryMessage        = "message"
	// EntryLookup is a question to the provider's API, with its result. EntryAnswer is what that API has said otherwise,
	// as in a sync.
	EntryLookup = "lookup"
	EntryAnswer = "answer"
)

// A TimelineEntry is one step of a payment's history.
type TimelineEntry struct {
	At     time.Time
	Kind   string
	Status string
	Stale  bool
	Event  *EventSummary
	Actor  string
	Error  string
	// Report is what the step said about money, if anything.
	Report *inbox.PaymentData
	// Reason is why the Actor has accepted the payment.
	Reason  string
	Message *SentMessage
	// Lookup is set for an [EntryLookup]. Answer is set if the provider's API has spoken about the whole payment.
	Lookup *LookupNote
	Answer *payment.Answer
}

// A SentMessage says what apps were told about a payment.
type SentMessage struct {
	ID, Type, Review string
	Version          int64
	Credit           *inbox.Money
	// Destinations holds the names that they had at the time. Deliveries is empty once the message is pruned.
	Destinations []string
	Deliveries   []DeliveryStatus
}

// A StuckRule says which of a source's payments count as stuck.
type StuckRule struct {
	Source string
	After  time.Duration
	// Unranked includes the payments that have had no status with a rank. They may be of a kind that never ends, such
	// as a customer.
	Unranked bool
	// OnlyPayments is set if the source describes its payments. Then no other object is ever stuck.
	OnlyPayments bool
}

// A ReconcileLease is the right to ask once about a stuck payment, until the lease expires.
type ReconcileLease struct {
	Payment
	Attempt int
}

// A ReconcileResult is what the user's service or an operator said about a payment.
type ReconcileResult struct {
	// Status is empty if nothing was learnt.
	Status string
	Rank   int
	Final  bool
	Error  string
}
