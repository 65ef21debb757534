// Package telemetry turns what the gateway does into log lines and Prometheus metrics. Nothing here can delay an
// answer, and no metric label comes from a request.
package telemetry

import (
	"log/slog"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/safetext"
)

// Telemetry is one gateway's log and metrics.
type Telemetry struct {
	Log *slog.Logger
	// Tracer is nil for no traces. It must be set before any reporter is made.
	Tracer Tracer
	Gauges Gauges

	registry *prometheus.Registry
	metrics

	mu       sync.Mutex
	samplers map[sampleKey]*sampler
}

type sampleKey struct{ source, kind string }

// New returns telemetry with a registry of its own.
func New(log *slog.Logger) *Telemetry {
	registry := prometheus.NewRegistry()
	return &Telemetry{
		Log: log, Gauges: newGauges(registry), registry: registry, metrics: newMetrics(registry),
		samplers: map[sampleKey]*sampler{},
	}
}

// Handler serves the metrics.
func (t *Telemetry) Handler() http.Handler {
	options := promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 4}
	return promhttp.HandlerFor(t.registry, options)
}

func (t *Telemetry) sampler(source, kind string) *sampler {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := sampleKey{source, kind}
	if t.samplers[key] == nil {
		t.samplers[key] = &sampler{report: func(leftOut int) {
			t.Log.Warn("log lines left out", "source", source, "kind", kind, "left_out", leftOut)
		}}
	}
	return t.samplers[key]
}

// Flush logs the counts of left-out lines that have not been logged yet.
func (t *Telemetry) Flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.samplers {
		s.flush()
	}
}

// Unrouted reports a request that matched no source. The hint may be empty.
func (t *Telemetry) Unrouted(path, remoteAddr, hint string) {
	t.unrouted.Inc()
	if !t.sampler("", "unrouted").allow() {
		return
	}
	log := t.Log
	if hint != "" {
		log = log.With("detail", hint)
	}
	log.Warn("no such source", "path", shorten(path), "remote_addr", remoteAddr, "http_status", http.StatusNotFound)
}

// Reloaded reports the result of a reload.
func (t *Telemetry) Reloaded(err error) {
	if err != nil {
		t.reloads.WithLabelValues("failed").Inc()
		t.Log.Error("reload failed; the old configuration is still running", "error", err)
		return
	}
	t.reloads.WithLabelValues("ok").Inc()
	t.Log.Info("configuration reloaded")
}

// shorten makes a sender's text short and printable, so that it is safe to log.
func shorten(text string) string { return safetext.Line(text[:min(len(text), 200)]) }

// A Tracer joins an event's request and its attempts into one trace, using only the trace id. It must not block.
type Tracer interface {
	// Received records a request that has just been answered.
	Received(provider, source string, r Request)
	// Attempt starts an attempt's span, and returns the function that ends it.
	Attempt(d *inbox.Delivery) (traceparent string, end func(result string, a model.Attempt))
}
