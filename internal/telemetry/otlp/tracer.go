package otlp

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/telemetry"
)

// A Tracer is a [telemetry.Tracer].
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// Close sends the spans that wait, until ctx ends.
func (t *Tracer) Close(ctx context.Context) error { return t.provider.Shutdown(ctx) }

// chosenIDs gives a request's span the event's trace id, and a span id that is derived from it. So an attempt on any
// node, days later, can name its parent.
type chosenIDs struct{}

type traceKey struct{}

func (chosenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	id, _ := ctx.Value(traceKey{}).(trace.TraceID)
	return id, trace.SpanID(id[:8])
}

func (chosenIDs) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], rand.Uint64()|1)
	return id
}

func (t *Tracer) requestSpan(traceID, source string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	id, _ := trace.TraceIDFromHex(traceID) // It is our own.
	ctx := context.WithValue(context.Background(), traceKey{}, id)
	return t.tracer.Start(ctx, "receive "+source, append(options, trace.WithSpanKind(trace.SpanKindServer))...)
}

// text makes a sender's bytes valid text. Invalid text would fail the whole batch of spans.
func text(key, value string) attribute.KeyValue {
	return attribute.String(key, safetext.Line(value[:min(len(value), 256)]))
}

// Received implements [telemetry.Tracer].
func (t *Tracer) Received(provider, source string, r telemetry.Request) {
	_, span := t.requestSpan(r.TraceID, source, trace.WithTimestamp(r.ReceivedAt))
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(text("postern.source", source), text("postern.provider", provider),
		text("postern.result", string(r.Result)), text("client.address", r.RemoteAddr),
		attribute.Int("http.response.status_code", r.HTTPStatus), attribute.Int("http.request.body.size", r.BodyBytes))
	for _, fact := range [...][2]string{
		{"postern.id", r.ID}, {"postern.key_id", r.KeyID}, {"postern.event_type", r.Type},
		{"postern.object_id", r.Object}, {"postern.status", r.Status}, {"postern.reject_reason", string(r.Reason)},
	} {
		if fact[1] != "" {
			span.SetAttributes(text(fact[0], fact[1]))
		}
	}
	if r.Result == telemetry.Failed {
		span.SetStatus(codes.Error, safetext.Line(r.Detail))
	}
	span.End()
}

// Attempt implements [telemetry.Tracer].
func (t *Tracer) Attempt(d *inbox.Delivery) (string, func(string, model.Attempt)) {
	// The request's span is started again and never ended. This repeats the sampler's decision, which is not stored.
	parent, _ := t.requestSpan(d.TraceID, d.Source)
	attributes := trace.WithAttributes(
		text("postern.source", d.Source), text("postern.destination", d.Destination), text("postern.id", d.ID),
		attribute.Int("postern.attempt", d.Attempt), attribute.Bool("postern.stale", d.Stale))
	_, span := t.tracer.Start(parent, "deliver "+d.Destination, trace.WithSpanKind(trace.SpanKindClient), attributes)
	own := span.SpanContext()
	traceparent := fmt.Sprintf("00-%s-%s-%s", own.TraceID(), own.SpanID(), own.TraceFlags()&trace.FlagsSampled)
	return traceparent, func(result string, a model.Attempt) {
		span.SetAttributes(text("postern.result", result))
		if a.HTTPStatus != 0 {
			span.SetAttributes(attribute.Int("http.response.status_code", a.HTTPStatus))
		}
		if result == "failed" || result == "dead" {
			span.SetStatus(codes.Error, safetext.Line(a.Error))
		}
		span.End()
	}
}
