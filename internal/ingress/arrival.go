package ingress

import (
	"crypto/sha256"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
)

// Arrival converts a verified event into the value that the store accepts.
func Arrival(s *spec.Source, e *scheme.Event, body []byte, keyID string, at time.Time, traceID string) model.Arrival {
	a := model.Arrival{
		Source: s.Name, Identity: e.Identity, Fingerprint: e.Fingerprint,
		FormerIdentities: e.FormerIdentities, OwnID: e.OwnID, Content: content{e},
		UnsignedID: e.HasUnsignedID(), IDFromHeaders: e.HasIDFromHeaders(), RetryHorizon: s.RetryHorizon,
		EventID: e.ID, Type: e.Type, Status: e.Status, Rank: e.Rank, Final: e.Final, HappenedAt: e.HappenedAt,
		Object: e.Object, ObjectKind: e.ObjectKind, ObjectKey: e.ObjectKey[:],
		ReceivedAt: at, KeyID: keyID, TraceID: traceID,
		ContentType: e.ContentType, Header: e.Header, Body: body, BodyDigest: e.BodyDigest,
	}
	// The fingerprint may be forgotten only if a time window rejects the request after that.
	if window := s.Verifier.Tolerance(); window > 0 && !e.SignedAt.IsZero() {
		a.FingerprintUntil = e.SignedAt.Add(window + spec.FingerprintMargin)
	}
	return a
}

// Reread reads a stored body with the source's current settings.
func Reread(s *spec.Source, body []byte) model.Reading {
	e, identified := s.Verifier.Reread(body)
	return model.Reading{Content: content{e}, Identity: e.Identity, Identified: identified}
}

// content lets the store compare a duplicate with the stored event.
type content struct{ event *scheme.Event }

func (c content) Compare(stored []byte) model.Comparison {
	return model.Comparison(c.event.Compare(stored))
}

func (c content) Digest() [sha256.Size]byte { return c.event.ContentDigest() }
