package telemetry

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/postern/postern/internal/model"
)

// metrics holds the counters and histograms. Their names and labels are a promise to users.
type metrics struct {
	requests, verified, repeats, signatureFailures, timestampRejections *prometheus.CounterVec
	rejections, rejectionsDropped, unavailable, suspects, attempts      *prometheus.CounterVec
	apiRequests, apiAdmitted, apiRejections, apiUpstreamFailures        *prometheus.CounterVec
	notifications, reconciliations, reloads, paymentChanges, lookups    *prometheus.CounterVec
	filtered                                                            *prometheus.CounterVec

	pullRefusals *prometheus.CounterVec

	ackDuration, attemptDuration, apiDuration *prometheus.HistogramVec
	breakerOpen, pullWaiting                  *prometheus.GaugeVec
	unrouted                                  prometheus.Counter

	// RestartNeeded counts the changed settings that wait for a restart.
	RestartNeeded prometheus.Gauge
}

func newMetrics(r *prometheus.Registry) (m metrics) {
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	bySource := func(name, help string, labels ...string) *prometheus.CounterVec {
		return counter(r, name, help, append([]string{"provider", "source"}, labels...)...)
	}
	m.requests = bySource("webhook_requests_total", "Requests to a source.")
	m.verified = bySource("webhook_verified_total", "New events, verified and stored.", "key_id")
	m.repeats = bySource("webhook_replay_reject_total", "Genuine repeats, acknowledged and not delivered.", "kind")
	m.signatureFailures = bySource("webhook_signature_failures_total",
		"Requests answered 401 for any reason but their time.", "reason")
	m.timestampRejections = bySource("webhook_timestamp_reject_total", "Genuine requests outside the time window.")
	m.rejections = bySource("postern_rejections_total", "Refused requests, for every reason.", "reason")
	m.unavailable = bySource("postern_unavailable_total", "Requests answered 503.")
	m.suspects = bySource("postern_suspect_duplicates_total",
		"Duplicates that may be other events, as they differ in more than what varies.")
	m.ackDuration = histogram(r, "webhook_ack_duration_seconds",
		"Time from a request's headers to its acknowledgement.", "provider", "source")
	m.rejectionsDropped = counter(r, "postern_rejections_dropped_total",
		"Rejected requests that were evicted, or found no room.", "source")
	m.unrouted = counter(r, "postern_unrouted_requests_total",
		"Requests for a path that no source has.").WithLabelValues()

	m.filtered = counter(r, "postern_filtered_total",
		"New events and payment messages that a destination's types or where left out.", "source", "destination", "cause")
	m.attempts = counter(r, "postern_delivery_attempts_total",
		"Attempts at delivery.", "source", "destination", "result")
	m.attemptDuration = histogram(r, "postern_delivery_duration_seconds",
		"Time that an attempt took.", "source", "destination")
	m.breakerOpen = promauto.With(r).NewGaugeVec(prometheus.GaugeOpts{
		Name: "postern_breaker_open", Help: "1 while a destination's circuit breaker holds back attempts.",
	}, []string{"source", "destination"})
	m.pullWaiting = promauto.With(r).NewGaugeVec(prometheus.GaugeOpts{
		Name: "postern_pull_waiting", Help: "Consumers that are waiting for an event on this node.",
	}, []string{"source", "destination"})
	m.pullRefusals = counter(r, "postern_pull_refusals_total", "Requests of consumers that were refused.", "reason")

	m.apiRequests = counter(r, "postern_api_requests_total", "Requests to an API.", "api")
	m.apiAdmitted = counter(r, "postern_api_admitted_total",
		"Requests passed on to the upstream.", "api", "client", "key_id")
	m.apiRejections = counter(r, "postern_api_rejections_total", "Requests not passed on.", "api", "reason")
	m.apiUpstreamFailures = counter(r, "postern_api_upstream_failures_total",
		"Admitted requests that the upstream did not answer.", "api")
	m.apiDuration = histogram(r, "postern_api_check_duration_seconds",
		"Time from a request's headers to its admission.", "api")

	m.notifications = counter(r, "postern_alert_notices_total",
		"Attempts to tell a channel of an alert.", "channel", "result")
	m.reconciliations = counter(r, "postern_reconciliations_total",
		"Attempts to learn a stuck payment's status.", "source", "result")
	m.lookups = counter(r, "postern_lookups_total", "Questions to a provider's API.", "source", "result")
	m.paymentChanges = counter(r, "postern_payment_changes_total",
		"Changes of payments, by the type of their message.", "source", "type")
	m.reloads = counter(r, "postern_config_reloads_total", "Reloads of the configuration.", "result")
	m.reloads.WithLabelValues("ok")
	m.reloads.WithLabelValues("failed")
	m.RestartNeeded = promauto.With(r).NewGauge(prometheus.GaugeOpts{
		Name: "postern_config_restart_needed", Help: "Changed settings that wait for a restart.",
	})
	return m
}

func counter(r *prometheus.Registry, name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(r).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func histogram(r *prometheus.Registry, name, help string, labels ...string) *prometheus.HistogramVec {
	buckets := []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15}
	return promauto.With(r).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
}

// Gauges are the metrics that background jobs compute.
type Gauges struct {
	Alerts, Held, Stuck, KeyExpiry, RejectionBytes, ClockOffset, SourceOffset *Gauge
	InReview, Conflicts, Unread, Unconfirmed, Hints                           *Gauge
}

func newGauges(r *prometheus.Registry) Gauges {
	gauge := func(name, help string, labels ...string) *Gauge {
		g := &Gauge{desc: prometheus.NewDesc(name, help, labels, nil)}
		g.Replace(nil)
		r.MustRegister(g)
		return g
	}
	return Gauges{
		Alerts: gauge("postern_alerts_firing", "Alerts that are firing.", "alert", "severity", "source"),
		Held: gauge("postern_source_held",
			"1 while an operator, a burst of replays or a 410 holds delivery.", "source", "kind"),
		Stuck:     gauge("postern_stuck_payments", "Payments that have had no final status in time.", "source"),
		InReview:  gauge("postern_payments_in_review", "Paid payments that have failed a check.", "source", "reason"),
		Conflicts: gauge("postern_payment_conflicts", "Payments whose reports contradict each other.", "source"),
		Unread: gauge("postern_payments_behind_seconds",
			"How long the oldest new event has waited to be read into its payment.", "source"),
		Unconfirmed: gauge("postern_payments_awaiting_lookup", "Paid payments that wait for the provider's API to answer.", "source"),
		Hints:       gauge("postern_hints_waiting", "Hints that wait for their first answer from the provider's API.", "source"),
		KeyExpiry: gauge("postern_key_expiry_timestamp_seconds",
			"When an active key ends.", "source", "api", "client", "key_id"),
		RejectionBytes: gauge("postern_rejections_kept_bytes",
			"What kept rejections count against their limit.", "source"),
		ClockOffset: gauge("postern_clock_offset_seconds", "How far this node's clock is ahead of the store's."),
		SourceOffset: gauge("postern_source_clock_offset_seconds",
			"How far this node's clock is ahead of a source's signed times.", "source"),
	}
}

// A Gauge is a metric whose series are replaced all at once.
type Gauge struct {
	desc    *prometheus.Desc
	samples atomic.Pointer[[]Sample]
}

// A Sample is one series. Its labels are in the same order as the gauge's.
type Sample struct {
	Value  float64
	Labels []string
}

// Replace sets the gauge's series, which must have distinct labels.
func (g *Gauge) Replace(samples []Sample) { g.samples.Store(&samples) }

// Describe implements [prometheus.Collector].
func (g *Gauge) Describe(out chan<- *prometheus.Desc) { out <- g.desc }

// Collect implements [prometheus.Collector].
func (g *Gauge) Collect(out chan<- prometheus.Metric) {
	for _, s := range *g.samples.Load() {
		out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, s.Value, s.Labels...)
	}
}

// WatchBacklog adds the queue's gauges, which are read at each scrape.
func (t *Telemetry) WatchBacklog(read func(context.Context) ([]model.Backlog, error)) {
	desc := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, []string{"source", "destination"}, nil)
	}
	t.registry.MustRegister(backlogCollector{
		read:    read,
		pending: desc("postern_delivery_backlog", "Deliveries that are pending."),
		oldest:  desc("postern_delivery_oldest_pending_seconds", "Time since the oldest pending event was received."),
		dead:    desc("postern_dead_letters", "Deliveries that used up their retries and wait for an operator."),
	})
}

type backlogCollector struct {
	read                  func(context.Context) ([]model.Backlog, error)
	pending, oldest, dead *prometheus.Desc
}

func (c backlogCollector) Describe(out chan<- *prometheus.Desc) {
	out <- c.pending
	out <- c.oldest
	out <- c.dead
}

func (c backlogCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	backlogs, err := c.read(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(c.pending, err)
	}
	for _, b := range backlogs {
		var age float64
		if b.Pending > 0 {
			age = time.Since(b.Oldest).Seconds()
		}
		values := map[*prometheus.Desc]float64{c.pending: float64(b.Pending), c.oldest: age, c.dead: float64(b.Dead)}
		for desc, value := range values {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, b.Source, b.Destination)
		}
	}
}
