package telemetry

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/postern/postern/internal/model"
)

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
