package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Sweeping marks reads them all, so it is done seldom, and not at once on starting.
const (
	sweepEvery = 24 * time.Hour
	firstSweep = time.Hour
)

// keepHouse prunes, and repeats its warnings, until ctx ends.
func (g *Gateway) keepHouse(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var prunedAt, noncesAt time.Time
	sweptAt, reportedAt := time.Now().Add(firstSweep-sweepEvery), time.Now()
	due := func(last *time.Time, every time.Duration) bool {
		if time.Since(*last) < every {
			return false
		}
		*last = time.Now()
		return true
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		c := g.Config()
		var err error
		if due(&prunedAt, min(c.Retention/10, time.Minute)) {
			var pruned int
			if pruned, err = g.store.PruneEvents(ctx, time.Now().Add(-c.Retention)); pruned > 0 {
				g.telemetry.Log.Info("pruned settled events", "events", pruned)
			}
		}
		if due(&noncesAt, 10*time.Second) && len(c.APIs) > 0 {
			err = errors.Join(err, g.store.PruneNonces(ctx))
		}
		every, before := sweepEvery, time.Time{}
		if c.IdentityRetention > 0 {
			every, before = min(every, c.IdentityRetention/10), time.Now().Add(-c.IdentityRetention)
		}
		if due(&sweptAt, every) {
			err = errors.Join(err, g.store.PruneMarks(ctx, before))
		}
		if err != nil && ctx.Err() == nil {
			g.telemetry.Log.Error("pruning failed and will be tried again", "error", err)
		}
		if due(&reportedAt, time.Hour) {
			g.reportUnconfigured(ctx)
		}
	}
}

// reportUnconfigured names the queues that nothing is serving.
func (g *Gateway) reportUnconfigured(ctx context.Context) {
	backlogs, err := g.store.Backlogs(ctx)
	if err != nil && ctx.Err() == nil {
		g.telemetry.Log.Error("cannot read the backlog", "error", err)
	}
	for _, b := range backlogs {
		stillFilling := g.Config().Source(b.Source) != nil
		if g.Condition(b.Route) == "" && (stillFilling || b.Pending+b.Dead > 0) {
			g.telemetry.Log.Warn("a destination is missing from the configuration, and its deliveries are being kept",
				"source", b.Source, "destination", b.Destination, "pending", b.Pending, "dead", b.Dead,
				"hint", fmt.Sprintf("configure it again, or end its queue with: postern destinations remove --source %s %s", b.Source, b.Destination))
		}
	}
}
