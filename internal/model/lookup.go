package model

import (
	"errors"
	"time"

	"github.com/postern/postern/internal/payment"
)

// The limits on one source's hints that name no known payment or order.
const (
	// MaxNewHints is how many may wait for their first answer.
	MaxNewHints = 5_000
	// MaxRetriedHints is how many may wait to be asked for again.
	MaxRetriedHints = 45_000
)

// ErrTooManyHints means that a hint was not saved, because it names nothing that is known and too many such hints wait.
var ErrTooManyHints = errors.New("too many hints about unknown payments are waiting to be looked up")

// A QuestionRequest asks for leases on the lookups of one source that are due.
type QuestionRequest struct {
	Source string
	// Limit is how many are wanted. UnknownLimit is how many of them may be about ids that anyone may have made up.
	Limit, UnknownLimit int
	// Interval is the time between two requests to the API.
	Interval time.Duration
	Lease    time.Duration
}

// A Question is a lease on one lookup.
type Question struct {
	Source string
	// The Request is empty for a payment or an order. The request is then chosen by Kind and ID.
	payment.Hint
	// OfPayment is set if the lease is on a payment of the ledger, and not on a hint.
	OfPayment bool
	// Unknown is set for an id that anyone may have made up.
	Unknown bool
	Token   int64
	// LeasedAt is by the store's clock.
	LeasedAt time.Time
}

// A Reply is how a [Question] has ended.
type Reply struct {
	// Request describes the request without its values, as in "GET /v1/payment/{id}".
	Request string
	payment.Finding
	// Found is false if the API does not know the id, or if it has no request for it.
	Found bool
	// Stored is set if the answer is an event, from which its reports will be read. Changed is set if that event is new.
	Stored, Changed bool
	// Failure, unless it is nil, says why there is no answer.
	Failure *LookupFailure
	// Postponed is set if nothing was asked, so that the question is due again at once.
	Postponed bool
}

// A LookupFailure is a request to a provider's API that has brought no usable answer.
type LookupFailure struct {
	Error string
	// Outage is set if other requests would fail too. Denied is set if the reason is the key.
	Outage, Denied bool
	// Pause is how long the API wants no request at all.
	Pause time.Duration
}

// A LookupNote is a lookup in a payment's history. Its JSON is part of the stored format.
type LookupNote struct {
	// Request is empty if the API has no request for this payment.
	Request string `json:"request,omitempty"`
	// Error is empty if the API has answered. Found is then set if it knows the id.
	Error   string          `json:"error,omitempty"`
	Found   bool            `json:"found,omitempty"`
	Status  string          `json:"status,omitempty"`
	Outcome payment.Outcome `json:"outcome,omitempty"`
	// Repeats counts the further lookups in a row that had the same result. LastAt is the time of the last of them.
	Repeats int64     `json:"repeats,omitempty"`
	LastAt  time.Time `json:"last_at,omitzero"`
}

// LookupHealth describes one source's lookups.
type LookupHealth struct {
	// FailingFor is 0 unless the latest requests have failed. Error is that of the last of them.
	FailingFor time.Duration
	Failures   int
	Denied     bool
	Error      string
	// Unconfirmed counts the paid payments that wait for the API. UnconfirmedFor is the longest of their waits.
	Unconfirmed    int
	UnconfirmedFor time.Duration
	// Hints counts the hints that wait for their first answer. HintsFull is set if unknown ones are being refused.
	Hints     int
	HintsFull bool
	// OverdueFor is how long the oldest lookup of a known payment has been due.
	OverdueFor time.Duration
}

// A SyncPage is one page of a provider's list of payments.
type SyncPage struct {
	Source string
	// Since is the start of the list. ListedAt is when the page was asked for, by the store's clock.
	Since, ListedAt time.Time
	Findings        []payment.Finding
	// DryRun changes nothing. Announce is as in [Acceptance].
	DryRun, Announce bool
	// Restate sends each payment's credit again, under a new id.
	Restate bool
}

// A SyncResult says what a [SyncPage] has brought, or would bring.
type SyncResult struct {
	// Listed counts all payments of the page. Payments holds those that were missing, had changed, or were not announced.
	Listed   int
	Payments []SyncedPayment
	Changes  []PaymentChange
}

// A SyncedPayment is one payment of a [SyncResult].
type SyncedPayment struct {
	PaymentKey
	OrderID string
	// Before is empty if the payment was missing.
	Before, Outcome payment.Outcome
	Missing         bool
	// Changed is false if the payment is listed only because it is Unannounced.
	Changed bool
	Review  payment.Review
	// Unannounced is set if it was paid before some destination took payment messages, so that it is not told.
	Unannounced bool
}

// A Slot says when a request to a provider's API may be sent.
type Slot struct {
	Wait time.Duration
	// Paused is set if the API has asked for no requests until then. Nothing is booked in that case.
	Paused bool
}
