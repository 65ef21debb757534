package model

import "time"

// An ErasureRequest names what is to be erased: some events, or else a payment, or else an order.
type ErasureRequest struct {
	Events []EventSummary
	// Payment has the Cursor 0 if the store does not know it. Refused requests may still name it. Its Source may then be
	// empty.
	Payment *Payment
	Order   *OrderKey
	// Before, unless it is zero, leaves out the events and refused requests of the payment or order that came later.
	Before time.Time

	Reason string
	DryRun bool
	// IfMatch, unless it is empty, is the Digest of a dry run.
	IfMatch string
	// Partial erases what it can, even if some events are still needed.
	Partial bool
	// Names reads a refused request's body with its source's settings.
	Names func(source string, body []byte) BodyNames
}

// BodyNames are the ids that a body has, whether or not its signature is right. Any of them may be empty.
type BodyNames struct {
	EventID string
	// OwnID is set if all bodies with that EventID are one event.
	OwnID bool
	// Objects holds the ids of objects and payments.
	Objects, Orders []string
	// OrderScope is that of the source.
	OrderScope string
}

// An Erasure counts what has been erased, or would be.
type Erasure struct {
	// Events counts the events and their copies. Copies is how many of them were found only as a copy.
	Events, Copies int
	Variants       int
	Rejections     int
	// Quotes counts the attempts, filters' reasons and lookups whose text is removed.
	Quotes int
	// Known is set if the store has anything that the request names, even if it is erased already.
	Known bool
	// Kept lists the events that cannot be erased yet.
	Kept   []KeptEvent
	Digest string
	// Remains says in sentences which bytes are still in the database's files. It is empty if none are.
	Remains string
}

// IsEmpty reports whether there is nothing to erase.
func (e Erasure) IsEmpty() bool { return e.Events+e.Variants+e.Rejections+e.Quotes == 0 }

// A KeptEvent is still needed. Why says for what, and how to go on.
type KeptEvent struct{ ID, Why string }

// A Restore is a time when the store was found to be an earlier copy of itself.
type Restore struct {
	NoticedAt time.Time
	// Cause is a sentence that says what shows it.
	Cause string
	// LastRecordAt is the time of the copy's latest audit record, or zero.
	LastRecordAt time.Time
}
