// Package inbox defines the values that Postern stores and delivers, and the handlers that receive them. To open a
// store, use the package inbox/sqlite or inbox/postgres.
package inbox

import (
	"context"
	"database/sql"
	"net/http"
	"time"
)

// A Store is an open inbox database. Only Postern's own packages implement this interface, and it may gain methods.
type Store interface {
	// Transact runs work in a transaction of the inbox's database. It commits if work returns nil, and rolls back when
	// ctx ends. On SQLite, incoming callbacks wait for the transaction, and a [TxHandler] must not call Transact.
	Transact(ctx context.Context, work func(ctx context.Context, tx *sql.Tx) error) error
	// Close waits for running writes to finish, and closes the store.
	Close() error
}

// An Event is what a verified callback reports. It is stored once, even if the provider sends it many times.
type Event struct {
	// ID is Postern's id for the event. It is the webhook-id of every delivery, and never changes.
	ID     string
	Source string
	// EventID is the provider's id for the event, for people to read. It may not be unique.
	EventID string
	Type    string

	// Object is the id of the event's payment, or empty. Sequence numbers the events of one payment from 1, in the
	// order in which they were stored.
	Object   string
	Status   string
	Sequence int64

	ReceivedAt time.Time
	KeyID      string
	TraceID    string

	// Body is the bytes that were verified.
	Body        []byte
	ContentType string
	// Header holds the provider's headers that the preset forwards. Most of them are not signed.
	// If the source forwards its target, that is in Postern-Unverified-Target.
	Header http.Header
}

// A Delivery is one attempt to send an event to a destination. An event may be delivered again, with the same ID.
type Delivery struct {
	Event
	Destination string
	// Attempt counts from 1. A redelivery does not reset it.
	Attempt int
	// Stale is set if the destination has already received a later state of the same payment.
	Stale bool
	// Payment is set if the destination takes payment messages. Body then holds the same message as JSON.
	Payment *PaymentMessage
}

// A Payment describes a payment that has not reached a final status in time.
type Payment struct {
	Source string
	// Object is the provider's id for the payment. Kind is empty unless the source has several kinds of object, such as
	// payments and payouts.
	Object, Kind string
	// Status is the last known status.
	Status               string
	FirstSeen, UpdatedAt time.Time
	// Attempt counts the calls to the [Reconciler] for this payment, from 1.
	Attempt int
}

// A Finding is a payment's actual status, as a [Reconciler] found it. The zero Finding means that nothing is new.
type Finding struct {
	Status string
	// Final marks the payment as ended, even if the source does not list Status as final.
	Final bool
}

// A Reconciler looks up a payment's status. It is called at growing intervals until a finding or a callback is final. A
// finding reaches the destinations that take payment messages. No raw event is delivered for it, so an app that takes
// raw events must act on it in the Reconciler. A later callback is still delivered.
type Reconciler func(ctx context.Context, p Payment) (Finding, error)
