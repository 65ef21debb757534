package telemetry

import (
	"log/slog"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/postern/postern/internal/safetext"
)

// Telemetry is one gateway's log and metrics.
type Telemetry struct {
	Log *slog.Logger
	// Tracer is nil for no traces. It must be set before any reporter is made.
	Tracer Tracer
	Gauges Gauges

	registry *prometheus.Registry
	factory  promauto.Factory

	requests requestMetrics
	attempts attemptMetrics
	apis     apiMetrics
	watch    watchMetrics
	reloads  *prometheus.CounterVec
	unrouted prometheus.Counter

	mu       sync.Mutex
	samplers map[sampleKey]*sampler
}

type sampleKey struct{ source, kind string }

// New returns telemetry with a registry of its own.
func New(log *slog.Logger) *Telemetry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	t := &Telemetry{Log: log, registry: registry, factory: promauto.With(registry), samplers: map[sampleKey]*sampler{}}
	t.requests, t.attempts, t.apis = t.newRequestMetrics(), t.newAttemptMetrics(), t.newAPIMetrics()
	t.watch, t.Gauges = t.newWatchMetrics(), t.newGauges()
	t.unrouted = t.counter("postern_unrouted_requests_total", "Requests for a path that no source has.").WithLabelValues()
	t.reloads = t.counter("postern_config_reloads_total", "Reloads of the configuration.", "result")
	t.reloads.WithLabelValues("ok")
	t.reloads.WithLabelValues("failed")
	return t
}

func (t *Telemetry) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return t.factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func (t *Telemetry) histogram(name, help string, labels ...string) *prometheus.HistogramVec {
	buckets := []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15}
	return t.factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
}

// Handler serves the metrics.
func (t *Telemetry) Handler() http.Handler {
	return promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 4})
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

// Flush logs the counts of left-out lines that are still owed.
func (t *Telemetry) Flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.samplers {
		s.flush()
	}
}

// Unrouted reports a request that matched no source.
func (t *Telemetry) Unrouted(path, remoteAddr string) {
	t.unrouted.Inc()
	if t.sampler("", "unrouted").allow() {
		t.Log.Warn("no such source", "path", shorten(path), "remote_addr", remoteAddr, "http_status", http.StatusNotFound)
	}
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

// shorten makes a sender's text fit for a log.
func shorten(text string) string { return safetext.Line(text[:min(len(text), 200)]) }
