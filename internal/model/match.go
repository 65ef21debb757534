package model

// A Match says why a search has found something. Every Match but [MatchText] is exact.
type Match string

// The things that a search's text can be.
const (
	// MatchID is our id of an event or a message, and MatchEventID is the provider's id of an event.
	MatchID          Match = "id"
	MatchEventID     Match = "event_id"
	MatchOrderID     Match = "order_id"
	MatchPaymentID   Match = "payment_id"
	MatchObjectID    Match = "object_id"
	MatchTransaction Match = "transaction"
	// MatchText means only that the text is somewhere in the payload.
	MatchText Match = "text"
)

// Matches holds what has exactly the id that was searched for.
type Matches struct {
	Orders   []Order
	Payments []Payment
	Events   []EventSummary
	// Incomplete is set if there are more matches than fit, or if the time ran out.
	Incomplete bool
}
