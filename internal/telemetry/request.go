package telemetry

import (
	"context"
	"encoding/hex"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
)

// A Result is the outcome of a request.
type Result string

// Failed means a failure of ours, after which the sender should try again.
// TestNotice is a provider's test of its URL, which is acknowledged and not stored.
// Hint is a callback that only names a payment to look up.
const (
	Verified   Result = "verified"
	Duplicate  Result = "duplicate"
	Replay     Result = "replay"
	TestNotice Result = "test_notice"
	Hint       Result = "hint"
	Rejected   Result = "rejected"
	Failed     Result = "error"
)

// RequestMessage is the message of the one log line that a request gets.
const RequestMessage = "request"

// A Request holds the facts that are logged about one request to a source.
type Request struct {
	ReceivedAt time.Time
	RemoteAddr string
	TraceID    string

	Result     Result
	Reason     scheme.Reason
	Detail     string
	HTTPStatus int

	KeyID, Timestamp, SignaturePrefix string
	// WebhookID is the sender's id for the request, and ID is our id for the event.
	WebhookID, ID        string
	Type, Object, Status string
	// BodyDigest is nil if the body was not read.
	BodyDigest []byte
	BodyBytes  int
	// Suspect marks a duplicate that may really be another event.
	Suspect bool
	// Filtered lists the destinations that have left a new event out.
	Filtered []model.Filtering
}

// A SourceReporter reports the requests of one source. It looks up its metric series once, in advance.
type SourceReporter struct {
	telemetry      *Telemetry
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
	s := &SourceReporter{
		telemetry: t,
		log:       t.Log.With("provider", provider, "source", name),
		tracer:    t.Tracer, provider: provider, name: name,
		total:    t.requests.WithLabelValues(provider, name),
		errors:   t.unavailable.WithLabelValues(provider, name),
		suspects: t.suspects.WithLabelValues(provider, name),
		ack:      t.ackDuration.WithLabelValues(provider, name),
		byKey:    map[string]prometheus.Counter{},
		repeats:  map[Result]prometheus.Counter{},
		byReason: map[scheme.Reason][]prometheus.Counter{},
		samplers: map[string]*sampler{},
	}
	t.rejectionsDropped.WithLabelValues(name)
	for _, result := range []string{"settled", "open", "failed"} {
		t.reconciliations.WithLabelValues(name, result)
	}
	for _, id := range keyIDs {
		s.byKey[id] = t.verified.WithLabelValues(provider, name, id)
	}
	for _, kind := range []Result{Duplicate, Replay} {
		s.repeats[kind] = t.repeats.WithLabelValues(provider, name, string(kind))
	}
	for _, result := range []Result{Duplicate, Replay, TestNotice, Hint, Rejected, Failed} {
		s.samplers[string(result)] = t.sampler(name, string(result))
	}
	for _, reason := range scheme.Reasons() {
		// Each reason has its own allowance, so a flood of one hides no other.
		s.samplers[string(reason)] = t.sampler(name, string(reason))
		counters := []prometheus.Counter{t.rejections.WithLabelValues(provider, name, string(reason))}
		switch reason {
		case scheme.StaleTimestamp, scheme.FutureTimestamp:
			counters = append(counters, t.timestampRejections.WithLabelValues(provider, name))
		case scheme.IPDenied, scheme.TooLarge:
		default:
			counters = append(counters, t.signatureFailures.WithLabelValues(provider, name, string(reason)))
		}
		s.byReason[reason] = counters
	}
	return s
}

// Report counts a request and logs it.
func (s *SourceReporter) Report(ctx context.Context, r *Request) {
	s.report(ctx, r)
	if len(r.Filtered) > 0 {
		s.telemetry.Filtered(ctx, s.name, r.Filtered, slog.String("id", r.ID), slog.String("trace_id", r.TraceID))
	}
}

func (s *SourceReporter) report(ctx context.Context, r *Request) {
	s.total.Inc()
	level, kind := slog.LevelInfo, string(r.Result)
	switch r.Result {
	case Verified:
		s.byKey[r.KeyID].Inc()
	case Duplicate, Replay:
		s.repeats[r.Result].Inc()
	case TestNotice, Hint:
	case Rejected:
		level = slog.LevelWarn
		if r.Reason != "" {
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
		r.Detail = "it differs from the stored event, so it may be another one; " +
			`it is kept: see "postern events list --suspects"`
	}
	// Spans are sampled too, or a flood would push those of real events out of their queue.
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
	for _, extra := range [...][2]string{
		{"id", r.ID}, {"event_type", r.Type}, {"object_id", r.Object}, {"status", r.Status}, {"detail", r.Detail},
	} {
		if extra[1] != "" {
			attrs = append(attrs, slog.String(extra[0], shorten(extra[1])))
		}
	}
	// The handler is called directly, because the logger would walk the stack for each line.
	record := slog.NewRecord(now, level, RequestMessage, 0)
	record.AddAttrs(attrs...)
	_ = s.log.Handler().Handle(ctx, record) // There is nowhere else to report a failure.
}
