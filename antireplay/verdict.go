package antireplay

import (
	"crypto/sha256"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/postern/postern/internal/httpx/body"
)

// A Verdict is what a [Guard] made of a request. It holds no secret, whole
// signature or body.
type Verdict struct {
	// Err is nil if the request was admitted. Otherwise Status is its answer,
	// and Reason is one of missing_header, malformed_header, unknown_key,
	// expired_key, bad_signature, stale_timestamp, future_timestamp, too_large,
	// incomplete_body, replay, busy and unavailable.
	Err    error
	Status int
	Reason string

	// Client and KeyID are empty or from the configuration, so they are safe
	// as metric labels. They are proven only if the request was admitted.
	Client, KeyID string
	// These are the sender's own text.
	Timestamp, Nonce, SignaturePrefix string

	ReceivedAt time.Time
	// BodySHA256 is zero if the body was not read.
	BodySHA256 [sha256.Size]byte
	BodyBytes  int
}

const (
	missingHeader   = "missing_header"
	malformedHeader = "malformed_header"
	incompleteBody  = "incomplete_body"
	unknownKey      = "unknown_key"
	expiredKey      = "expired_key"
	badSignature    = "bad_signature"
	staleTimestamp  = "stale_timestamp"
	futureTimestamp = "future_timestamp"
)

// A refusal is a final verdict against a request.
type refusal struct{ reason, detail string }

func (r refusal) Error() string { return r.detail }

// classify is the one map from errors to statuses. What it does not know is a
// failure of ours, and never a pass.
func classify(err error) (status int, reason string) {
	r, refused := errors.AsType[refusal](err)
	switch {
	case r.reason == missingHeader || r.reason == malformedHeader || r.reason == incompleteBody:
		return http.StatusBadRequest, r.reason
	case refused:
		return http.StatusUnauthorized, r.reason
	case errors.Is(err, ErrReplay):
		return http.StatusConflict, "replay"
	case errors.Is(err, body.ErrTooLarge):
		return http.StatusRequestEntityTooLarge, "too_large"
	case errors.Is(err, body.ErrBusy):
		return http.StatusServiceUnavailable, "busy"
	default:
		return http.StatusServiceUnavailable, "unavailable"
	}
}

func logRefusal(r *http.Request, v Verdict) {
	if v.Err != nil {
		slog.WarnContext(r.Context(), "signed request refused", "http_status", v.Status, "reject_reason", v.Reason,
			"detail", v.Err, "client", v.Client, "key_id", v.KeyID, "remote_addr", r.RemoteAddr)
	}
}
