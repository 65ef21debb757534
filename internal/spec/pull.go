package spec

import (
	"time"

	"github.com/postern/postern/keyring"
)

// Pull holds the settings of a destination whose consumers fetch its events.
type Pull struct {
	// Tokens holds one token, or two while it is being rotated.
	Tokens []keyring.Secret
}

// The default and the limits for the length of a consumer's lease.
const (
	DefaultLease  = 30 * time.Second
	ShortestLease = 100 * time.Millisecond
	LongestLease  = 12 * time.Hour
)
