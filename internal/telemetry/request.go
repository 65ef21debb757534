package telemetry

import (
	"context"
	"encoding/hex"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/postern/postern/internal/scheme"
)

// A Result is what became of a request.
type Result string

// Failed means a failure of ours, after which the sender should try again.
// TestNotice is a provider's test of its URL, which is acknowledged and not stored.
const (
	Verified   Result = "verified"
	Duplicate  Result = "duplicate"
	Replay     Result = "replay"
	TestNotice Result = "test_notice"
	Rejected   Result = "rejected"
	Failed     Result = "error"
)

// RequestMessage is the message of the one log line that a request gets.
const RequestMessage = "request"

// A Request is what is known of one request to a source.
type Request struct {
	ReceivedAt time.Time
	RemoteAddr string
	TraceID    string

	Result     Result
	Reason     scheme.Reason
	Detail     string
	HTTPStatus int

	KeyID, Timestamp, SignaturePrefix string
	// WebhookID is the sender's name for it, and ID ours.
	WebhookID, ID        string
	Type, Object, Status string
	// BodyDigest is nil if the body was not read.
	BodyDigest []byte
	BodyBytes  int
	// Suspect marks a duplicate that may really be another event.
	Suspect bool
}

type requestMetrics struct {
	total, verified, repeats, signatures, timestamps, rejections, errors, suspects *prometheus.CounterVec
	ack                                                                            *prometheus.HistogramVec
}

func (t *Telemetry) newRequestMetrics() requestMetrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return t.counter(name, help, append([]string{"provider", "source"}, labels...)...)
	}
	return requestMetrics{
		total:      counter("webhook_requests_total", "Requests to a source."),
		verified:   counter("webhook_verified_total", "New events, verified and stored.", "key_id"),
		repeats:    counter("webhook_replay_reject_total", "Genuine repeats, acknowledged and not delivered.", "kind"),
		signatures: counter("webhook_signature_failures_total", "Requests answered 401 for any reason but their time.", "reason"),
		timestamps: counter("webhook_timestamp_reject_total", "Genuine requests outside the time window."),
		rejections: counter("postern_rejections_total", "Refused requests, for every reason.", "reason"),
		errors:     counter("postern_unavailable_total", "Requests answered 503."),
		suspects:   counter("postern_suspect_duplicates_total", "Duplicates that may be other events, as they differ in more than what varies."),
		ack:        t.histogram("webhook_ack_duration_seconds", "Time from a request's headers to its acknowledgement.", "provider", "source"),
	}
}

// A SourceReporter reports the requests of one source. Its series are looked up once.
type SourceReporter struct {
	log            *slog.Logger
	tracer         Tracer
	provider, name string

	total, errors, suspects prometheus.Counter
	ack                     prometheus.Observer
	byKey                   map[string]prometheus.Counter
	repeats                 map[Result]prometheus.Counter
	byReason                map[scheme.Reason][]prometheus.Counter
	samplers                map[string]*sampler
}

// Source returns the reporter for a source, and starts its series at zero.
func (t *Telemetry) Source(provider, name string, keyIDs []string) *SourceReporter {
	m := t.requests
	s := &SourceReporter{
		log:    t.Log.With("provider", provider, "source", name),
		tracer: t.Tracer, provider: provider, name: name,
		total:    m.total.WithLabelValues(provider, name),
		errors:   m.errors.WithLabelValues(provider, name),
		suspects: m.suspects.WithLabelValues(provider, name),
		ack:      m.ack.WithLabelValues(provider, name),
		byKey:    map[string]prometheus.Counter{},
		repeats:  map[Result]prometheus.Counter{},
		byReason: map[scheme.Reason][]prometheus.Counter{},
		samplers: map[string]*sampler{},
	}
	t.watch.dropped.WithLabelValues(name)
	for _, result := range []string{"settled", "open", "failed"} {
		t.watch.inquiries.WithLabelValues(name, result)
	}
	for _, id := range keyIDs {
		s.byKey[id] = m.verified.WithLabelValues(provider, name, id)
	}
	for _, kind := range []Result{Duplicate, Replay} {
		s.repeats[kind] = m.repeats.WithLabelValues(provider, name, string(kind))
	}
	for _, result := range []Result{Duplicate, Replay, TestNotice, Rejected, Failed} {
		s.samplers[string(result)] = t.sampler(name, string(result))
	}
	for _, reason := range scheme.Reasons() {
		// Each reason has its own allowance, so a flood of one hides no other.
		s.samplers[string(reason)] = t.sampler(name, string(reason))
		counters := []prometheus.Counter{m.rejections.WithLabelValues(provider, name, string(reason))}
		switch reason {
		case scheme.StaleTimestamp, scheme.FutureTimestamp:
			counters = append(counters, m.timestamps.WithLabelValues(provider, name))
		case scheme.IPDenied, scheme.TooLarge:
		default:
			counters = append(counters, m.signatures.WithLabelValues(provider, name, string(reason)))
		}
		s.byReason[reason] = counters
	}
	return s
}

// Report counts a request and logs it.
func (s *SourceReporter) Report(ctx context.Context, r *Request) {
	s.total.Inc()
	level, kind := slog.LevelInfo, string(r.Result)
	switch r.Result {
	case Verified:
		s.byKey[r.KeyID].Inc()
	case Duplicate, Replay:
		s.repeats[r.Result].Inc()
	case TestNotice:
	case Rejected:
		if level = slog.LevelWarn; r.Reason != "" {
			kind = string(r.Reason)
		}
		for _, counter := range s.byReason[r.Reason] {
			counter.Inc()
		}
	case Failed:
		level = slog.LevelError
		s.errors.Inc()
	}
	now := time.Now()
	if level == slog.LevelInfo {
		s.ack.Observe(now.Sub(r.ReceivedAt).Seconds())
	}
	if r.Suspect {
		s.suspects.Inc()
		level = slog.LevelWarn
		r.Detail = `it differs from the stored event, so it may be another one; it is kept: see "postern events list --suspects"`
	}
	// Spans are thinned too, or a flood would push those of real events out of their queue.
	if r.Result != Verified && !s.samplers[kind].allow() {
		return
	}
	if s.tracer != nil {
		s.tracer.Received(s.provider, s.name, *r)
	}
	if !s.log.Enabled(ctx, level) {
		return
	}

	attrs := append(make([]slog.Attr, 0, 18),
		slog.String("webhook_id", shorten(r.WebhookID)),
		slog.String("key_id", r.KeyID),
		slog.String("timestamp", shorten(r.Timestamp)),
		slog.Time("request_received_at", r.ReceivedAt),
		slog.String("signature_prefix", r.SignaturePrefix),
		slog.String("verification_result", string(r.Result)),
		slog.String("reject_reason", string(r.Reason)),
		slog.String("remote_addr", r.RemoteAddr),
		slog.String("trace_id", r.TraceID),
		slog.String("body_sha256", hex.EncodeToString(r.BodyDigest)),
		slog.Int("body_bytes", r.BodyBytes),
		slog.Int("http_status", r.HTTPStatus),
	)
	for _, extra := range [...][2]string{{"id", r.ID}, {"event_type", r.Type}, {"object_id", r.Object}, {"status", r.Status}, {"detail", r.Detail}} {
		if extra[1] != "" {
			attrs = append(attrs, slog.String(extra[0], shorten(extra[1])))
		}
	}
	// Straight to the handler: the logger would walk the stack for each line.
	record := slog.NewRecord(now, level, RequestMessage, 0)
	record.AddAttrs(attrs...)
	_ = s.log.Handler().Handle(ctx, record) // There is nowhere else to report a failure.
}
