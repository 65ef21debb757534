package telemetry

import (
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
)

// A Cache reports for the replay cache. Its methods are for one goroutine.
type Cache struct {
	Hits, Misses, Bypassed prometheus.Counter

	log     *slog.Logger
	failing bool
}

// Cache may be called once.
func (t *Telemetry) Cache() *Cache {
	lookups := t.counter("postern_replay_cache_lookups_total", "Verified requests, by what the replay cache said of them.", "result")
	return &Cache{Hits: lookups.WithLabelValues("hit"), Misses: lookups.WithLabelValues("miss"), Bypassed: lookups.WithLabelValues("bypassed"), log: t.Log}
}

// Failed logs the first of a run of failures.
func (c *Cache) Failed(err error) {
	if !c.failing {
		c.log.Warn("the replay cache cannot be used, so the store answers every repeat", "error", err)
	}
	c.failing = true
}

// Worked ends a run of failures.
func (c *Cache) Worked() {
	if c.failing {
		c.log.Info("the replay cache answers again")
	}
	c.failing = false
}
