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

// Cache returns the reporter for the replay cache. It may be called once.
func (t *Telemetry) Cache() *Cache {
	lookups := counter(t.registry, "postern_replay_cache_lookups_total",
		"Verified requests, by what the replay cache said of them.", "result").WithLabelValues
	return &Cache{Hits: lookups("hit"), Misses: lookups("miss"), Bypassed: lookups("bypassed"), log: t.Log}
}

// Failed logs the first of several failures in a row.
func (c *Cache) Failed(err error) {
	if !c.failing {
		c.log.Warn("the replay cache cannot be used, so the store answers every repeat", "error", err)
	}
	c.failing = true
}

// Worked logs that the cache works again, if it was failing.
func (c *Cache) Worked() {
	if c.failing {
		c.log.Info("the replay cache answers again")
	}
	c.failing = false
}
