package telemetry

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/postern/postern/internal/model"
)

// A Gauge is a metric whose series are replaced all at once.
type Gauge struct {
	desc    *prometheus.Desc
	samples atomic.Pointer[[]Sample]
}

// A Sample is one series. Its labels are in the order of the gauge's.
type Sample struct {
	Value  float64
	Labels []string
}

// Replace sets the gauge's series, which must have distinct labels.
func (g *Gauge) Replace(samples []Sample) { g.samples.Store(&samples) }

// Describe makes a gauge a collector.
func (g *Gauge) Describe(out chan<- *prometheus.Desc) { out <- g.desc }

// Collect makes a gauge a collector.
func (g *Gauge) Collect(out chan<- prometheus.Metric) {
	for _, s := range *g.samples.Load() {
		out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, s.Value, s.Labels...)
	}
}

// Gauges are the results of the gateway's watch on itself.
type Gauges struct {
	Alerts, Held, Stuck, KeyExpiry, RejectionBytes, ClockOffset, SourceOffset *Gauge
}

func (t *Telemetry) newGauges() Gauges {
	gauge := func(name, help string, labels ...string) *Gauge {
		g := &Gauge{desc: prometheus.NewDesc(name, help, labels, nil)}
		g.Replace(nil)
		t.registry.MustRegister(g)
		return g
	}
	return Gauges{
		Alerts:         gauge("postern_alerts_firing", "Alerts that are firing.", "alert", "severity", "source"),
		Held:           gauge("postern_source_held", "1 while an operator, a burst of replays or a 410 holds delivery.", "source", "kind"),
		Stuck:          gauge("postern_stuck_payments", "Payments that have had no final status in time.", "source"),
		KeyExpiry:      gauge("postern_key_expiry_timestamp_seconds", "When an active key ends.", "source", "api", "client", "key_id"),
		RejectionBytes: gauge("postern_rejections_kept_bytes", "What kept rejections count against their limit.", "source"),
		ClockOffset:    gauge("postern_clock_offset_seconds", "How far this node's clock is ahead of the store's."),
		SourceOffset:   gauge("postern_source_clock_offset_seconds", "How far this node's clock is ahead of a source's signed times.", "source"),
	}
}

type watchMetrics struct {
	notices, inquiries, dropped *prometheus.CounterVec
}

func (t *Telemetry) newWatchMetrics() watchMetrics {
	return watchMetrics{
		notices:   t.counter("postern_alert_notices_total", "Attempts to tell a channel of an alert.", "channel", "result"),
		inquiries: t.counter("postern_reconciliations_total", "Attempts to learn a stuck payment's status.", "source", "result"),
		dropped:   t.counter("postern_rejections_dropped_total", "Rejected requests that were evicted, or found no room.", "source"),
	}
}

// RejectionsDropped counts rejected requests that can no longer be recovered.
func (t *Telemetry) RejectionsDropped(source string, n int) {
	t.watch.dropped.WithLabelValues(source).Add(float64(n))
}

// InitChannel starts the series of an alert channel at zero.
func (t *Telemetry) InitChannel(channel string) {
	for _, result := range []string{"sent", "failed", "abandoned"} {
		t.watch.notices.WithLabelValues(channel, result)
	}
}

// AlertMessage is the message of the log line for each alert that fires or resolves.
const AlertMessage = "alert"

// Alerted logs an alert's change of state.
func (t *Telemetry) Alerted(ctx context.Context, a model.Alert) {
	level, attrs := slog.LevelInfo, []slog.Attr{
		slog.String("alert", a.Name), slog.String("state", a.State), slog.String("severity", a.Severity),
		slog.String("subject", a.Subject), slog.String("source", a.Source), slog.String("id", a.ID), slog.String("summary", a.Summary),
	}
	if a.ResolvedAt.IsZero() {
		if level, attrs = slog.LevelWarn, append(attrs, slog.String("next_step", a.NextStep)); a.Severity == "critical" {
			level = slog.LevelError
		}
	}
	t.Log.LogAttrs(ctx, level, AlertMessage, attrs...)
}

// Notified reports an attempt at a notice. One that failed has been abandoned
// unless it will be tried again.
func (t *Telemetry) Notified(n *model.Notification, err error, again bool) {
	result := "sent"
	switch {
	case err == nil:
	case again:
		result = "failed"
		t.Log.Warn("an alert could not be sent, and will be tried again", "channel", n.Channel, "id", n.ID, "attempt", n.Attempt, "error", shorten(err.Error()))
	default:
		result = "abandoned"
		t.Log.Error("an alert could not be sent, and was given up", "channel", n.Channel, "id", n.ID, "attempt", n.Attempt, "error", shorten(err.Error()))
	}
	t.watch.notices.WithLabelValues(n.Channel, result).Inc()
}

// Reconciled reports an attempt to learn a stuck payment's status.
func (t *Telemetry) Reconciled(ctx context.Context, source string, q model.ReconcileLease, f model.ReconcileResult) {
	level, result := slog.LevelInfo, "open"
	if f.Final {
		result = "settled"
	} else if f.Error != "" {
		level, result = slog.LevelWarn, "failed"
	}
	t.watch.inquiries.WithLabelValues(source, result).Inc()
	t.Log.Log(ctx, level, "reconciliation", "source", source, "object_id", shorten(q.Name), "attempt", q.Attempt,
		"result", result, "status", shorten(f.Status), "error", shorten(f.Error))
}
