package antireplay

import (
	"crypto/sha256"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/postern/postern/internal/httpx/body"
)

// A Verdict is the result of a [Guard]'s checks on one request. It holds no secret, whole signature or body.
type Verdict struct {
	// Err is nil if the request was accepted. Otherwise Status is the response's HTTP status, and Reason is one of
	// missing_header, malformed_header, unknown_key, expired_key, bad_signature, stale_timestamp, future_timestamp,
	// too_large, incomplete_body, replay, busy and unavailable.
	Err    error
	Status int
	Reason string

	// Client and KeyID are empty or come from the configuration, so they are safe as metric labels. They are
	// authenticated only if the request was accepted.
	Client, KeyID string
	// These three come from the request, so they are untrusted.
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

// A refusal is the final verdict that a request is not accepted.
type refusal struct{ reason, detail string }

func (r refusal) Error() string { return r.detail }

// classify is the only place that maps errors to HTTP statuses. An unknown error is our own failure, and gives 503.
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
