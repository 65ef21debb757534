package record

import (
	"net/http"
	"time"

	"github.com/postern/postern/internal/model"
)

// VariantFacts are stored as JSON beside a variant's body, so that the variant can become an event later.
type VariantFacts struct {
	EventID     string      `json:"event_id"`
	Type        string      `json:"type"`
	Object      string      `json:"object"`
	ObjectKind  string      `json:"object_kind"`
	ObjectKey   []byte      `json:"object_key"`
	Status      string      `json:"status"`
	Rank        int         `json:"rank"`
	Final       bool        `json:"final"`
	HappenedAt  time.Time   `json:"happened_at,omitzero"`
	ReceivedAt  time.Time   `json:"received_at"`
	KeyID       string      `json:"key_id"`
	TraceID     string      `json:"trace_id"`
	ContentType string      `json:"content_type"`
	Header      http.Header `json:"header"`
	// KnownAs is the identity by which the variant was taken for a duplicate. If that is a former identity, OwnIdentity
	// is the identity that the variant had when it arrived.
	KnownAs     []byte `json:"known_as,omitempty"`
	OwnIdentity []byte `json:"own_identity,omitempty"`
}

// FactsOf returns the facts of an arrival, without the identities.
func FactsOf(a *model.Arrival) VariantFacts {
	return VariantFacts{
		EventID: a.EventID, Type: a.Type, Object: a.Object, ObjectKind: a.ObjectKind, ObjectKey: a.ObjectKey,
		Status: a.Status, Rank: a.Rank, Final: a.Final, ReceivedAt: a.ReceivedAt, KeyID: a.KeyID, TraceID: a.TraceID,
		ContentType: a.ContentType, Header: a.Header, HappenedAt: a.HappenedAt,
	}
}

// Arrival is the reverse of FactsOf.
func (f VariantFacts) Arrival() *model.Arrival {
	return &model.Arrival{
		EventID: f.EventID, Type: f.Type, Object: f.Object, ObjectKind: f.ObjectKind, ObjectKey: f.ObjectKey,
		Status: f.Status, Rank: f.Rank, Final: f.Final, ReceivedAt: f.ReceivedAt, KeyID: f.KeyID, TraceID: f.TraceID,
		ContentType: f.ContentType, Header: f.Header, HappenedAt: f.HappenedAt,
	}
}
