package model

import "time"

// NodeTTL is how long a node counts as running after its last report.
const NodeTTL = 20 * time.Second

// A Node is what one running process reports about itself. Its JSON form is part of the stored format.
type Node struct {
	// ID is new with each start.
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	StartedAt time.Time `json:"started_at"`
	// ClockOffsetMS is how far the node's clock is ahead of the store's.
	ClockOffsetMS int64          `json:"clock_offset_ms"`
	Sources       []SourceOffset `json:"source_offsets,omitempty"`
	// Verifies is false for a node that needs no keys.
	Verifies bool `json:"verifies"`
	// MasterKeys are the fingerprints of the node's master keys.
	MasterKeys []string `json:"master_keys,omitempty"`
	// Payloads says how the node writes them. It is empty for a node from before encryption, which cannot decrypt.
	Payloads PayloadForm `json:"payloads,omitempty"`
	// KeyRevision is the revision of the stored keys that the node uses.
	KeyRevision int64 `json:"key_revision"`
	// Channels names the alert channels in the node's configuration.
	Channels []string `json:"alert_channels,omitempty"`
	// OpenBreakers lists the destinations at which the node's breaker is open, as SOURCE/DESTINATION.
	OpenBreakers []string `json:"open_breakers,omitempty"`
}

// A PayloadForm says how a node writes payloads.
type PayloadForm string

// The values of PayloadForm.
const (
	PlainPayloads     PayloadForm = "plain"
	EncryptedPayloads PayloadForm = "encrypted"
)

// WritesPlainText reports whether the node does not encrypt payloads.
func (n Node) WritesPlainText() bool { return n.Payloads != EncryptedPayloads }

// A SourceOffset says how far a node's clock is ahead of a source's signed timestamps.
type SourceOffset struct {
	Source   string `json:"source"`
	OffsetMS int64  `json:"offset_ms"`
	Samples  int    `json:"samples"`
	WindowMS int64  `json:"window_ms"`
}
