package ingress

import (
	"crypto/sha256"
	"net/netip"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
)

// A Source is one URL that a provider posts to.
type Source struct {
	Name        string
	RenamedFrom string
	Verifier    *scheme.Verifier
	MaxBody     int
	// AllowIPs is empty to admit any address.
	AllowIPs []netip.Prefix
	// Horizon is how long the provider retries an event.
	Horizon time.Duration
}

// Provider returns the name of the source's preset, or "custom".
func (s *Source) Provider() string { return s.Verifier.Scheme().Name }

func (s *Source) allows(client netip.Addr) bool {
	return len(s.AllowIPs) == 0 || slices.ContainsFunc(s.AllowIPs, func(p netip.Prefix) bool { return p.Contains(client) })
}

// Arrival is what the store is given of a request that verified.
func (s *Source) Arrival(e *scheme.Event, body []byte, keyID string, receivedAt time.Time, traceID string) model.Arrival {
	return model.Arrival{
		Source: s.Name, Identity: e.Identity, Fingerprint: e.Fingerprint, FingerprintUntil: s.forgetAfter(e.SignedAt),
		FormerIdentities: e.FormerIdentities, OwnID: e.OwnID, Content: content{e},
		UnsignedID: e.HasUnsignedID(), IDFromHeaders: e.HasIDFromHeaders(), RetryHorizon: s.Horizon,
		EventID: e.ID, Type: e.Type,
		Object: e.Object, ObjectKind: e.ObjectKind, ObjectKey: e.ObjectKey[:], Status: e.Status, Rank: e.Rank, Final: e.Final,
		ReceivedAt: receivedAt, KeyID: keyID, TraceID: traceID,
		ContentType: e.ContentType, Header: e.Header, Body: body, BodyDigest: e.BodyDigest,
	}
}

// Reread reads a stored body as the source does today.
func (s *Source) Reread(body []byte) model.Reading {
	e, identified := s.Verifier.Reread(body)
	return model.Reading{Content: content{e}, Identity: e.Identity, Identified: identified}
}

// A content lets the store compare an event with the one that it repeats.
type content struct{ event *scheme.Event }

func (c content) Compare(stored []byte) model.Comparison {
	return model.Comparison(c.event.Compare(stored))
}
func (c content) Digest() [sha256.Size]byte { return c.event.Content() }

// FingerprintMargin keeps a fingerprint well past its window, in case the
// window is widened, the clock is set back, or a rejection is recovered.
const FingerprintMargin = 7 * 24 * time.Hour

// forgetAfter returns zero where no window would keep an old request out.
func (s *Source) forgetAfter(signedAt time.Time) time.Time {
	if signedAt.IsZero() || s.Verifier.Tolerance() == 0 {
		return time.Time{}
	}
	return signedAt.Add(s.Verifier.Tolerance() + FingerprintMargin)
}
