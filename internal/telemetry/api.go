package telemetry

import (
	"encoding/hex"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/keyring"
)

// APIMessage is the message of the one log line that a signed API request gets.
const APIMessage = "api request"

// An API reports the requests of one API.
type API struct {
	// Log carries the API's name.
	Log  *slog.Logger
	name string
	t    *Telemetry
}

// API returns the reporter for an API, and starts its series at zero.
func (t *Telemetry) API(name string) *API {
	t.apiRequests.WithLabelValues(name)
	t.apiUpstreamFailures.WithLabelValues(name)
	for _, reason := range []string{
		"missing_header", "malformed_header", "unknown_key", "expired_key", "bad_signature",
		"stale_timestamp", "future_timestamp", "too_large", "incomplete_body", "replay", "busy", "unavailable",
	} {
		t.apiRejections.WithLabelValues(name, reason)
	}
	return &API{Log: t.Log.With("api", name), name: name, t: t}
}

// Clients starts the series of an API's keys at zero.
func (a *API) Clients(clients map[string][]keyring.Key) {
	for client, keys := range clients {
		for _, k := range keys {
			a.t.apiAdmitted.WithLabelValues(a.name, client, k.ID)
		}
	}
}

// Report counts a request and logs it.
func (a *API) Report(r *http.Request, sender netip.Addr, v *antireplay.Verdict) {
	m := a.t
	m.apiRequests.WithLabelValues(a.name).Inc()
	level, result := slog.LevelWarn, Rejected
	switch v.Status {
	case 0:
		level, result = slog.LevelInfo, Verified
		m.apiAdmitted.WithLabelValues(a.name, v.Client, v.KeyID).Inc()
		m.apiDuration.WithLabelValues(a.name).Observe(time.Since(v.ReceivedAt).Seconds())
	case http.StatusConflict:
		result = Replay
	case http.StatusServiceUnavailable:
		level, result = slog.LevelError, Failed
	}
	var digest string
	if v.BodySHA256 != [len(v.BodySHA256)]byte{} {
		digest = hex.EncodeToString(v.BodySHA256[:])
	}
	if v.Err != nil {
		m.apiRejections.WithLabelValues(a.name, v.Reason).Inc()
		if !a.t.sampler("api:"+a.name, v.Reason).allow() {
			return
		}
	}
	// The query is left out, as it may hold a credential.
	attrs := append(make([]slog.Attr, 0, 16),
		slog.String("client", v.Client), slog.String("key_id", v.KeyID),
		slog.String("method", shorten(r.Method)), slog.String("path", shorten(r.URL.Path)),
		slog.String("timestamp", shorten(v.Timestamp)), slog.String("nonce", shorten(v.Nonce)),
		slog.Time("request_received_at", v.ReceivedAt), slog.String("signature_prefix", shorten(v.SignaturePrefix)),
		slog.String("verification_result", string(result)), slog.String("reject_reason", v.Reason),
		slog.String("remote_addr", sender.String()), slog.String("trace_id", traceID(r.Header)),
		slog.String("body_sha256", digest), slog.Int("body_bytes", v.BodyBytes))
	if v.Err != nil {
		attrs = append(attrs, slog.Int("http_status", v.Status), slog.String("detail", shorten(v.Err.Error())))
	}
	a.Log.LogAttrs(r.Context(), level, APIMessage, attrs...)
}

// traceID returns the caller's own trace, which goes on to the upstream.
func traceID(header http.Header) string {
	const start, end = len("00-"), len("00-") + 32
	if parent := header.Get("Traceparent"); len(parent) > end {
		return shorten(parent[start:end])
	}
	return ""
}

// UpstreamFailed reports an admitted request that got no answer.
func (a *API) UpstreamFailed(r *http.Request, status int, err error) {
	a.t.apiUpstreamFailures.WithLabelValues(a.name).Inc()
	if a.t.sampler("api:"+a.name, "upstream").allow() {
		a.Log.Error("the upstream gave no answer, and may or may not have acted",
			"client", antireplay.Client(r.Context()), "trace_id", traceID(r.Header),
			"http_status", status, "error", shorten(err.Error()))
	}
}
