package model

import (
	"crypto/sha256"
	"net/http"
	"time"
)

// An Arrival is a request whose signature has been verified, ready to be stored.
type Arrival struct {
	Source string
	// Identity is equal for all of a provider's attempts to send one event.
	Identity [sha256.Size]byte
	// Fingerprint is equal for all copies of one attempt. The store may forget it after FingerprintUntil. If that is
	// zero, the store keeps it as long as it keeps identities.
	Fingerprint      [sha256.Size]byte
	FingerprintUntil time.Time
	// FormerIdentities are the identities that an earlier event_id setting gave the same request.
	FormerIdentities [][sha256.Size]byte
	// OwnID is set if the identity is the provider's own event id. Then equal identities prove that two requests are
	// one event.
	OwnID bool
	// UnsignedID is set if an attacker can give a replayed request another identity.
	UnsignedID bool
	// IDFromHeaders is set if the identity depends on headers, so that it cannot be computed from a stored body.
	IDFromHeaders bool
	// RetryHorizon is how long the provider retries an event.
	RetryHorizon time.Duration
	// Content may be nil. Then any difference between two bodies counts.
	Content Content

	EventID string
	Type    string
	// Object is the id of the payment that the event concerns, or empty. Events with one ObjectKey are delivered in order.
	Object     string
	ObjectKind string
	ObjectKey  []byte
	Status     string
	Rank       int
	Final      bool
	// HappenedAt is the provider's signed time of the event. It is zero if there is none.
	HappenedAt time.Time

	ReceivedAt  time.Time
	KeyID       string
	TraceID     string
	ContentType string
	Header      http.Header
	Body        []byte
	BodyDigest  [sha256.Size]byte
}

// A DedupeResult says whether the store has seen an arrival before.
type DedupeResult int

// The results of the duplicate check.
const (
	New DedupeResult = iota
	// Duplicate is a known event with a new fingerprint, such as a provider's retry with a new timestamp.
	Duplicate
	// Replay is a request whose fingerprint is known.
	Replay
)

// A Receipt is the store's answer to an arrival.
type Receipt struct {
	Result DedupeResult
	// ID is our id of the event. It is empty for a replay whose identity has been altered.
	ID string
	// Suspect is set for a duplicate that may be another event.
	Suspect bool
	// Filtered lists the destinations that have not taken a new event.
	Filtered []Filtering
}

// Content is the signed content of an arrival. The store reads it only for duplicates.
type Content interface {
	Compare(stored []byte) Comparison
	// Digest is equal for two arrivals if Compare finds no difference between them.
	Digest() [sha256.Size]byte
}

// A Comparison says how a stored body differs from an arrival.
type Comparison struct {
	// Identity is the identity that the stored body would have today.
	Identity [sha256.Size]byte
	// Differs names the signed fields that differ. It leaves out those that vary between attempts at one event.
	Differs []string
}

// A Reading is a stored body, read with the settings that its source has today.
type Reading struct {
	Content Content
	// Identity is valid only if Identified is set.
	Identity   [sha256.Size]byte
	Identified bool
}

// A Rereader reads a stored body again. It returns the zero Reading for a source that is not configured.
type Rereader func(source string, body []byte) Reading

// A Promotion is the result of making a variant an event of its own.
type Promotion struct {
	ID string
	// New is false if the store already had that event.
	New bool
}
