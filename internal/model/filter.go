package model

// A FilterCause says why a destination has not taken an event.
type FilterCause string

// The causes. They are the values of a metric's label.
const (
	ByTypes FilterCause = "types"
	ByWhere FilterCause = "where"
	// ByUnreadable means that a field of where could not be read, so the event may have been meant for the destination.
	ByUnreadable FilterCause = "unreadable"
)

// A Filtering notes that a destination has not taken an event or a payment message.
type Filtering struct {
	Destination string
	Cause       FilterCause
	// Reason is zero if the store has not recorded the delivery as [Filtered].
	Reason FilterReason
}

// A FilterReason says what a destination wanted when an event was stored, and what the event had.
type FilterReason struct {
	// Found may quote the payload, so it must not be logged. It is empty once the payload is erased.
	Wanted, Found string
}

// String returns a sentence without its capital letter and full stop, or "" for the zero FilterReason.
func (r FilterReason) String() string {
	if r.Found == "" {
		return r.Wanted
	}
	return r.Wanted + ", but " + r.Found
}

// A FilteredRun is a series of events that a where has left out, and that no destination has taken.
type FilteredRun struct {
	Events int
	// Latest is the id of the last of them.
	Latest string
}
