package ingress

import (
	"crypto/sha256"
	"net/netip"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
)

// An Observer is told the result of each verification before the answer is sent, so it must not block.
type Observer interface {
	Rejected(Rejected)
	Verified(Verified)
}

// Rejected describes a request that failed verification. Its header belongs to the server: copy it to keep it.
type Rejected struct {
	Source  *spec.Source
	Request scheme.Request
	*scheme.Rejection
	Sender  netip.Addr
	TraceID string
	// SentAt is the timestamp that the request claims, if any.
	SentAt time.Time
	// KeyID is set if the signature is correct.
	KeyID string
}

// ExpiredKeyID returns the id of the key that signed the request, if the request was rejected only because that key is
// outside its dates. Otherwise it returns "".
//
// A request outside the time window does not count. Whoever has captured one could replay it to keep the key from
// being retired.
func (r Rejected) ExpiredKeyID() string {
	window := r.Source.Verifier.Tolerance()
	outsideWindow := window > 0 && !r.SentAt.IsZero() && r.Request.At.Sub(r.SentAt).Abs() > window
	if r.Reason != scheme.ExpiredKey || outsideWindow {
		return ""
	}
	return r.KeyID
}

// Verified describes a request that passed verification, and what the store did with it.
type Verified struct {
	Source *spec.Source
	KeyID  string
	// At is when its body had arrived. SignedAt is zero if no time is signed.
	At, SignedAt time.Time
	// SignedDigest is the digest of exactly what was signed.
	SignedDigest [sha256.Size]byte
	// The receipt is valid only if Stored is set.
	Stored bool
	model.Receipt
}
