package spec

import (
	"net/netip"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/signing"
	"github.com/postern/postern/keyring"
)

// A Source is one URL that a provider posts callbacks to.
type Source struct {
	Name, RenamedFrom string

	Scheme *scheme.Scheme
	// Keys is empty if all of the source's keys are in the store.
	Keys   []keyring.Key
	Policy scheme.Policy
	// Verifier is built from the three fields above. It lacks the stored keys, except in the copy of the source that
	// the key ring gives to ingress. So verify requests only with the sources of ingress.
	Verifier *scheme.Verifier

	MaxBody int
	// AllowIPs is empty to allow any address.
	AllowIPs []netip.Prefix
	// RetryHorizon is how long the provider keeps retrying a callback.
	RetryHorizon time.Duration
	// SilentAfter is how long the source may get no callback before an alert fires. 0 means no alert.
	SilentAfter time.Duration
	Rejections  RejectionLimits
	Quarantine  model.QuarantineThreshold
	Reconcile   Reconcile

	// Lookup is nil unless the source asks its provider's API.
	Lookup *Lookup

	// Review holds the settings for the checks of paid payments.
	Review payment.Policy
	// OrderScope keeps the source's order ids apart from those of sources with another scope.
	OrderScope string

	Destinations []Destination
}

// DefaultSource returns a source with the defaults that suit its scheme.
func DefaultSource(s *scheme.Scheme) Source {
	source := Source{Scheme: s, MaxBody: s.MaxBody, RetryHorizon: s.RetryHorizon}
	// This holds about 15,000 requests of 1 KiB.
	source.Rejections = RejectionLimits{Bytes: 32 << 20, Age: FingerprintMargin}
	// With other schemes, a provider's own resend looks like a burst of replays.
	if s.SignsEachRetry() {
		source.Quarantine = DefaultQuarantine()
	}
	if s.HasFinalStatuses() || s.HasPayments() {
		source.Reconcile.After = DefaultReconcile().After
	}
	return source
}

// Provider returns the name of the source's preset, or "custom".
func (s *Source) Provider() string { return s.Scheme.Name }

// UsedKeys returns Keys, or none if the provider signs nothing.
func (s *Source) UsedKeys() []keyring.Key {
	if !s.Scheme.HasProof() {
		return nil
	}
	return s.Keys
}

// Limits on the settings of a source.
const (
	// MaxKeys limits how many signatures are computed for one forged request.
	MaxKeys = 16
	// MaxRejectionBytes limits how many rows one eviction has to compare.
	MaxRejectionBytes = 256 << 20
	// A quarantine needs at least two distinct replays, so that one request cannot start it.
	MinQuarantineReplays = 2
	MaxQuarantineReplays = 1000
)

// FingerprintMargin is how long a fingerprint is kept after its time window. It covers a window that is widened, a
// clock that is set back, and the recovery of a rejection. So a rejection may not be kept longer than this.
const FingerprintMargin = 7 * 24 * time.Hour

// RejectionLimits limit the rejected requests that are kept for one source. If Bytes is 0, none are kept.
type RejectionLimits struct {
	Bytes int
	Age   time.Duration
}

// DefaultQuarantine returns the threshold of a source that has quarantine turned on.
func DefaultQuarantine() model.QuarantineThreshold {
	return model.QuarantineThreshold{Replays: 20, Window: time.Minute, Cooldown: 15 * time.Minute}
}

// Reconcile says when a source's payments count as stuck, and whom to ask about them.
type Reconcile struct {
	// After is 0 if payments never count as stuck.
	After time.Duration
	// Explicit is set if the user asked for reconciliation. Then payments without a ranked status count too.
	Explicit bool
	// At most one of Ask and Endpoint is set. With neither, a stuck payment only raises an alert.
	Ask      inbox.Reconciler
	Endpoint Endpoint
	Timeout  time.Duration
}

// DefaultReconcile returns the settings of a source that asks for reconciliation.
func DefaultReconcile() Reconcile {
	return Reconcile{After: 24 * time.Hour, Explicit: true, Timeout: 15 * time.Second}
}

// An Endpoint is a service of the user's that Postern posts JSON to.
type Endpoint struct {
	// URL is empty if there is no such service. It may hold a credential.
	URL string
	// Keys is empty if requests are not signed.
	Keys signing.Keys
	Auth Auth
}
