package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// fingerprintMargin keeps a fingerprint well past its window, in case the
// window is widened or the clock is set back.
const fingerprintMargin = 7 * 24 * time.Hour

// keepHouse prunes, and repeats its warnings, until ctx ends.
func (g *Gateway) keepHouse(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var prunedAt, sweptAt time.Time
	reportedAt := time.Now()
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
			err = g.prune(ctx)
		}
		if c.IdentityRetention > 0 && due(&sweptAt, min(c.IdentityRetention/10, 24*time.Hour)) {
			err = errors.Join(err, g.store.PruneIdentities(ctx, time.Now().Add(-c.IdentityRetention)))
		}
		if err != nil && ctx.Err() == nil {
			g.telemetry.Log.Error("pruning failed and will be tried again", "error", err)
		}
		if due(&reportedAt, time.Hour) {
			g.reportUnconfigured(ctx)
		}
	}
}

func (g *Gateway) prune(ctx context.Context) error {
	c := g.Config()
	pruned, err := g.store.PruneEvents(ctx, time.Now().Add(-c.Retention))
	if pruned > 0 {
		g.telemetry.Log.Info("pruned settled events", "events", pruned)
	}
	for _, source := range c.Sources {
		// Without a window, only its fingerprint keeps an old request out.
		if window := source.Verifier.Tolerance(); err == nil && window > 0 {
			err = g.store.PruneFingerprints(ctx, source.Name, time.Now().Add(-window-fingerprintMargin))
		}
	}
	return err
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
