package telemetry

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/postern/postern/internal/model"
)

// AttemptMessage is the message of the log line that each attempt gets.
const AttemptMessage = "attempt"

// An attempt's result, as logged and counted.
const (
	attemptDelivered   = "delivered"
	attemptFailed      = "failed"
	attemptDead        = "dead"
	attemptSkipped     = "skipped"
	attemptInterrupted = "interrupted"
)

// A DestinationReporter reports the attempts at one destination.
type DestinationReporter struct {
	// Log carries the source and destination.
	Log      *slog.Logger
	tracer   Tracer
	byResult map[string]prometheus.Counter
	duration prometheus.Observer
	breaker  prometheus.Gauge
	// waiting makes its series only when it is called, so that only pull destinations have one.
	waiting func() prometheus.Gauge
}

// Destination returns the reporter for a route, and starts its series at zero.
func (t *Telemetry) Destination(route model.Route) *DestinationReporter {
	d := &DestinationReporter{
		Log:      t.Log.With("source", route.Source, "destination", route.Destination),
		tracer:   t.Tracer,
		byResult: map[string]prometheus.Counter{},
		duration: t.attemptDuration.WithLabelValues(route.Source, route.Destination),
		breaker:  t.breakerOpen.WithLabelValues(route.Source, route.Destination),
		waiting:  sync.OnceValue(func() prometheus.Gauge { return t.pullWaiting.WithLabelValues(route.Source, route.Destination) }),
	}
	for _, result := range []string{attemptDelivered, attemptFailed, attemptDead, attemptSkipped, attemptInterrupted} {
		d.byResult[result] = t.attempts.WithLabelValues(route.Source, route.Destination, result)
	}
	return d
}

// Begin gives a lease its traceparent, and returns the function that counts, logs and traces the attempt's result.
func (d *DestinationReporter) Begin(l *model.Lease) func(ctx context.Context, o model.Outcome, took time.Duration) {
	end := d.startSpan(l)
	return func(ctx context.Context, o model.Outcome, took time.Duration) {
		end(d.report(ctx, o, took), o.Attempt)
	}
}

// startSpan gives a lease its traceparent.
func (d *DestinationReporter) startSpan(l *model.Lease) (end func(result string, a model.Attempt)) {
	if d.tracer == nil {
		l.Traceparent = fmt.Sprintf("00-%s-%016x-01", l.TraceID, rand.Uint64()|1)
		return func(string, model.Attempt) {}
	}
	l.Traceparent, end = d.tracer.Attempt(&l.Delivery)
	return end
}

func (d *DestinationReporter) report(ctx context.Context, o model.Outcome, took time.Duration) (result string) {
	level, result := slog.LevelInfo, attemptDelivered
	attrs := append(make([]slog.Attr, 0, 10),
		slog.String("id", o.Lease.ID), slog.String("trace_id", o.Lease.TraceID), slog.Int("attempt", o.Lease.Attempt),
		slog.Int("http_status", o.Attempt.HTTPStatus), slog.Int64("duration_ms", o.Attempt.DurationMS))
	switch {
	case o.State == model.Skipped:
		result = attemptSkipped
	case o.State == model.Dead:
		level, result = slog.LevelError, attemptDead
	case o.Failed || o.RetryIn > 0:
		level, result = slog.LevelWarn, attemptFailed
		attrs = append(attrs, slog.String("retry_in", o.RetryIn.Round(time.Millisecond).String()))
	case o.State == model.Pending:
		level, result = slog.LevelWarn, attemptInterrupted
	}
	if o.Attempt.Error != "" {
		attrs = append(attrs, slog.String("error", shorten(o.Attempt.Error)))
	}
	if o.Lease.Stale {
		attrs = append(attrs, slog.Bool("stale", true))
	}
	d.byResult[result].Inc()
	d.duration.Observe(took.Seconds())
	d.Log.LogAttrs(ctx, level, AttemptMessage, append(attrs, slog.String("result", result))...)
	return result
}

// BreakerOpened reports that attempts are being held back.
func (d *DestinationReporter) BreakerOpened() {
	d.breaker.Set(1)
	d.Log.Warn("the destination is failing; its breaker is open, and holds back deliveries until a trial succeeds")
}

// BreakerClosed reports that attempts are made again.
func (d *DestinationReporter) BreakerClosed() {
	d.breaker.Set(0)
	d.Log.Info("the destination's breaker is closed again")
}
