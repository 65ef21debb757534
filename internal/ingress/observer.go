package ingress

import (
	"crypto/sha256"
	"net/netip"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
)

// An Observer is shown each verdict before the answer, so it must not block.
type Observer interface {
	Refused(Refusal)
	Verified(Proven)
}

// A Refusal is a request that verification refused. Its header is still the
// server's, and must be copied to be kept.
type Refusal struct {
	Source  *Source
	Request scheme.Request
	*scheme.Rejection
	Sender  netip.Addr
	TraceID string
	// SentAt is the time that it claims, if any.
	SentAt time.Time
	// KeyID is the key that signed it, if the reason is one that needs a genuine signature.
	KeyID string
}

// A Proven request is one that verified, and what the store made of it.
type Proven struct {
	Source *Source
	KeyID  string
	// At is when its body had arrived. SignedAt is zero if no time is signed.
	At, SignedAt time.Time
	// Signed is the digest of what was signed, and of nothing else.
	Signed [sha256.Size]byte
	// The receipt holds only if it was Stored.
	Stored bool
	model.Receipt
}
