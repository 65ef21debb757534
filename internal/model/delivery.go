package model

import (
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/payment"
)

// A DeliveryState is the state of one event's delivery to one destination.
type DeliveryState string

// The states of a delivery. An event is not pruned while one of its deliveries is Pending or Dead.
const (
	Pending   DeliveryState = "pending"
	Delivered DeliveryState = "delivered"
	// Dead means that the retries are used up.
	Dead DeliveryState = "dead"
	// Skipped means that the event was stale, and the destination does not want stale events.
	Skipped DeliveryState = "skipped"
	// Dropped means that an operator discarded the delivery, or removed the destination.
	Dropped DeliveryState = "dropped"
	// Filtered means that the destination's types or where left the event out, so it was never queued.
	Filtered DeliveryState = "filtered"
)

// DeliveryStates lists every DeliveryState.
func DeliveryStates() []DeliveryState {
	return []DeliveryState{Pending, Delivered, Dead, Skipped, Dropped, Filtered}
}

// A LeaseRequest asks for leases on the due deliveries of one destination.
type LeaseRequest struct {
	Destination DestinationID
	// Route names the same destination. If the id now belongs to another destination, no lease is given.
	Route Route
	// At most Count leases are given, and their bodies are at most Bytes together.
	Count, Bytes int
	Duration     time.Duration
	// Latest asks first for the delivery that most recently became due.
	Latest bool
	// Reports, unless it is nil, reads the money in an event. An event that brings more money is never stale.
	Reports func(body []byte) []payment.Report
	// Pull is nil unless the leases are for consumers that pull.
	Pull *PullRequest
}

// A LeaseBatch is the answer to a LeaseRequest.
type LeaseBatch struct {
	Leases []*Lease
	// If Waiting is set, another delivery may be due after NextIn, which may be 0.
	Waiting bool
	NextIn  time.Duration
	// NextBytes, unless it is 0, is the size of a due body that did not fit in the request's Bytes.
	NextBytes int
	// Held is set while a [Hold] covers the destination, or while its id belongs to another destination.
	Held bool
	PullResult
}

// A Lease is the right to make one delivery attempt, until the lease expires.
type Lease struct {
	inbox.Delivery
	// Failures counts the failed attempts since the delivery was last queued.
	Failures int
	// Traceparent names the attempt's span. The code that makes the attempt sets it.
	Traceparent string
	// Damage, unless it is empty, says why the stored event cannot be trusted. The lease then has no payload, and its
	// outcome must be [Dead].
	Damage string
	// OtherFormat is set for a raw event at a destination for payment messages, and for the reverse. It must be [Skipped].
	OtherFormat bool
	Token       FencingToken
	// Receipt is set if a consumer pulls the delivery. It cannot be guessed.
	Receipt string
}

// A FencingToken lets the store tell whether a lease is still the current one. Only the store reads it.
type FencingToken struct {
	QueueRow
	Identity []byte
	// Reached is the stage that the destination has once it takes the event. Version is 0 unless it is a payment message.
	Reached  Stage
	Version  int64
	LeasedAt int64
	// RanOut is set in a token that the store has made to end a lease that has run out.
	RanOut bool
}

// A QueueRow is the store's name for one pending delivery.
type QueueRow struct {
	Destination DestinationID
	// Event and Object are row numbers. Object is 0 for an event that concerns no payment.
	Event, Object int64
	Attempts      int64
}

// An Outcome is the result of an attempt. It ends the attempt's lease.
type Outcome struct {
	Lease *Lease
	// State is Pending to try again after RetryIn.
	State   DeliveryState
	RetryIn time.Duration
	// Failed says whether this attempt counts among the lease's Failures.
	Failed bool
	// Disable puts the destination on hold until an operator resumes it.
	Disable bool
	// The store fills in the attempt's Number and StartedAt.
	Attempt Attempt
}

// An Attempt is the record of one delivery attempt.
type Attempt struct {
	Number     int
	StartedAt  time.Time
	DurationMS int64
	HTTPStatus int
	Error      string
	// Response is the start of the answer.
	Response string
}

// MaxResponse is how many bytes of an answer an attempt keeps.
const MaxResponse = 512

// RedeliverOptions say how events are queued again.
type RedeliverOptions struct {
	// DryRun only counts.
	DryRun bool
	// IfMatch, unless it is empty, is the Digest of a dry run. If other deliveries match now, nothing is queued.
	IfMatch string
	// Destinations, unless it is empty, names the only destinations to queue for.
	Destinations []string
	// Subject names the events in the audit record.
	Subject string
	// Force makes a transactional handler repeat the work that it has committed.
	Force bool
	// OnlyMissed leaves out every delivery that has ever been queued.
	OnlyMissed bool
	// Unfiltered also queues what a destination's filters leave out. It is for one event and named destinations.
	Unfiltered bool
}

// A RedeliverCount counts what a redelivery matched.
type RedeliverCount struct {
	Events     int
	Deliveries int
	// Messages counts those of the events that are payment messages.
	Messages int
	// Handled counts the deliveries that were left alone, because a transactional handler has committed them.
	Handled int
	// Filtered counts the deliveries that were left alone, because the destination's filters leave the event out.
	// Unfiltered counts those that were queued all the same.
	Filtered, Unfiltered int
	// A dry run also gives a digest of the set of deliveries, and the sorted names of their destinations.
	Digest       string
	Destinations []string
}

// CountChanged refuses a change that confirms a count which is out of date.
const CountChanged = Refusal("nothing was changed, because what matches now is not what was counted; count again")

// DiscardOptions say which of an event's deliveries to discard.
type DiscardOptions struct {
	// Destinations, unless it is empty, names the only destinations to discard for.
	Destinations []string
	// Pending discards pending deliveries too, and not only dead letters.
	Pending bool
	Reason  string
}
