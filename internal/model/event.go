package model

import (
	"net/http"
	"time"
)

// An EventFilter chooses events. A zero field matches every event.
type EventFilter struct {
	// ID is our id, and EventID is the provider's.
	ID, EventID    string
	Source, Object string
	// Type is a pattern, in which * stands for any text.
	Type string
	// If both are set, the delivery to Destination must be in State. Without a Destination or an ID, the state
	// [Filtered] chooses only the events that no destination has taken.
	Destination string
	State       DeliveryState
	// Text is our id, the provider's id, any id of the event's payment or order, or text in the payload or a variant.
	Text string
	// Since is included and Until is not.
	Since, Until time.Time
	// ReplayedSince chooses the events that have been replayed since that time.
	ReplayedSince time.Time
	// Suspect chooses the events that have a suspect duplicate.
	Suspect bool
	// Payment is the Cursor of the payment whose events are wanted.
	Payment int64
	// Messages includes payment messages. So does a filter with an ID, a Destination, a State or a Type.
	Messages bool
}

// SearchLimits say where a search starts and how far it goes.
type SearchLimits struct {
	// Cursor is where an earlier search stopped, or 0.
	Cursor int64
	Limit  int
	// Timeout, unless it is 0, ends the search after about that long.
	Timeout time.Duration
}

// A SearchResult holds what a search found, newest first.
type SearchResult[T any] struct {
	Items []T
	// If the time ran out, Next is the cursor to continue from, and at most Left rows remain to be read.
	Next, Left int64
}

// SearchGaps are the payloads that a search cannot read.
type SearchGaps struct {
	// Erased counts the events whose payloads were erased.
	Erased int64
	// PrunedBefore is zero if no event has been pruned. Otherwise the pruned events were received before it.
	PrunedBefore time.Time
}

// An EventSummary is an event without its payload.
type EventSummary struct {
	ID         string
	Source     string
	EventID    string
	Type       string
	Object     string
	Status     string
	Sequence   int64
	ReceivedAt time.Time
	KeyID      string
	TraceID    string
	BodySHA256 string
	BodyBytes  int
	Duplicates int
	// Suspects counts the duplicates that may be other events. They wait for an operator.
	Suspects int
	// Replays are counted a little later, and a flood of them is not counted in full.
	Replays    int
	ReplayedAt time.Time
	// ErasedAt is when an operator erased the payload.
	ErasedAt time.Time
	// Payment is the Cursor of the event's payment, or 0.
	Payment int64
	// State is the state of the delivery that most needs attention, or "stored" if there is no delivery. In the results
	// of a search, only the deliveries that the filter chooses count.
	State      DeliveryState
	Deliveries []DeliveryStatus
	// IsMessage is set for a payment message. Its Sequence is the payment's version.
	IsMessage bool
	// Matched is set in the results of a search for a text.
	Matched Match

	// Cursor is the event's row number. It continues a list after this event.
	Cursor int64
	Rank   int
	// HappenedAt is as in [Stage].
	HappenedAt int64
	// Previous is the Cursor of the payment's previous event, if that is known.
	Previous int64
}

// A DeliveryStatus describes an event's delivery to one destination.
type DeliveryStatus struct {
	Destination string
	State       DeliveryState
	Attempts    int
	// Reason is zero unless the state is [Filtered].
	Reason FilterReason
	// NextAttemptAt is zero during an attempt, and while the event waits for an earlier event of its payment.
	NextAttemptAt time.Time
	// LeasedUntil is zero unless a consumer that pulls has the event.
	LeasedUntil time.Time
	// History is filled in only in an [EventDetail].
	History       []Attempt
	DestinationID DestinationID
}

// An EventDetail is all that the store holds about one event.
type EventDetail struct {
	EventSummary
	ContentType string
	Header      http.Header
	Body        []byte
	// Damage, unless it is empty, says why the stored event cannot be trusted.
	Damage string
	// Variants holds as many as fit, the suspect ones first. MoreVariants counts the rest.
	Variants     []Variant
	MoreVariants int
	// Repeats lists the event's first duplicates.
	Repeats []DuplicateRecord
}

// PayloadUnreadable is the Damage of an event whose payload lies on damaged pages of the database.
const PayloadUnreadable = "the database cannot read the payload"

// Remedy tells an operator how to repair the event, if it is damaged.
func (d EventDetail) Remedy() string {
	if d.Damage == PayloadUnreadable {
		return "A resend cannot repair that. Restore a backup, or correct your books by hand and discard the event."
	}
	if d.IsMessage {
		return "A resend cannot repair a payment message. If a master key was lost and turns up, add it, and redeliver. " +
			`Otherwise take the credit from "postern payments show", and book the difference by hand. ` +
			"Save that credit as your app's last value for the payment, or its next message is booked twice. Then discard this one."
	}
	return "The provider's resend repairs it."
}

// A DuplicateRecord notes that a duplicate of an event arrived.
type DuplicateRecord struct {
	ReceivedAt time.Time
	KeyID      string
	TraceID    string
}

// A Variant is a duplicate whose body differs from the body of its event.
type Variant struct {
	Number     int
	ReceivedAt time.Time
	State      VariantState
	// Differs names the signed fields that differ, apart from those that vary between attempts. It is also empty if the
	// event's payload was no longer there to compare.
	Differs []string
	Body    []byte
}

// A VariantState is the state of a variant. It is empty for a harmless variant.
type VariantState string

// The states of a variant. The values are stored.
const (
	// VariantSuspect means that the variant may be another event. Its event is not pruned or erased until an operator
	// delivers or dismisses the variant.
	VariantSuspect   VariantState = "suspect"
	VariantPromoted  VariantState = "delivered"
	VariantDismissed VariantState = "dismissed"
)

// Suspects describes the suspect duplicates of one source that wait for an operator.
type Suspects struct {
	Source string
	Count  int
	// Example is the id of an event that has such a duplicate.
	Example string
	// Differs names the fields in which the latest suspects differ from their events.
	Differs []string
}

// A Damage describes the dead letters of one source whose stored events are damaged.
type Damage struct {
	Source string
	Events int
	// Example is the id of one of those events.
	Example string
}

// A Loss records that the store was found to lack commits that it had made.
type Loss struct {
	NoticedAt time.Time
	// Cause is one or more sentences for the operator.
	Cause string
}

// CopyProgress says how far the copy of a store has come, in rows.
type CopyProgress struct {
	Table  string
	Copied int64
	Total  int64
	// Resumed is how many of the copied rows an earlier run had copied.
	Resumed int64
	Events  int64
}
