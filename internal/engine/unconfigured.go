package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
)

// keepVouching tells other nodes which destinations this one has, and repeats
// the report of those that none has.
func (c *Engine) keepVouching(ctx context.Context) {
	vouchedAt, reportedAt := time.Now(), time.Now()
	everySecond(ctx, func() {
		if time.Since(vouchedAt) >= model.HeartbeatTTL/3 {
			vouchedAt = time.Now()
			c.vouch(ctx)
		}
		// By then our own word for a destination that a reload dropped has lapsed.
		lapsed := c.running.Load().since.Add(model.HeartbeatTTL + time.Second)
		if time.Since(reportedAt) >= time.Hour || c.store.Shared() && reportedAt.Before(lapsed) && time.Now().After(lapsed) {
			reportedAt = time.Now()
			c.reportUnconfigured(ctx)
		}
	})
}

func (c *Engine) vouch(ctx context.Context) {
	_ = c.store.Heartbeat(ctx, slices.Collect(maps.Values(c.running.Load().ids))) // An absent database is reported elsewhere.
}

// reportUnconfigured names the queues that nothing is serving.
func (c *Engine) reportUnconfigured(ctx context.Context) {
	backlogs, err := c.store.Backlogs(ctx)
	if err != nil && ctx.Err() == nil {
		c.Log().Error("cannot read the backlog", "error", err)
	}
	for _, b := range backlogs {
		stillFilling := slices.ContainsFunc(c.running.Load().Sources, func(s Source) bool { return s.Name == b.Source })
		if c.running.Load().condition(b.Route) == "" && !b.HasNode && (stillFilling || b.Pending+b.Dead > 0) {
			c.Log().Warn("a destination is missing from the configuration, and its deliveries are being kept",
				"source", b.Source, "destination", b.Destination, "pending", b.Pending, "dead", b.Dead,
				"hint", fmt.Sprintf("configure it again, or end its queue with: postern destinations remove --source %s %s", b.Source, b.Destination))
		}
	}
}
