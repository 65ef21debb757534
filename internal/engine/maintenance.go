package engine

import (
	"context"
	"time"
)

// Sweeping marks reads them all, so it is done seldom. Unless identities expire
// within days, it is not done at once on starting.
const (
	sweepEvery = 24 * time.Hour
	firstSweep = time.Hour
)

// keepHouse prunes and sweeps until ctx ends. Of several nodes, one does each job.
func (c *Engine) keepHouse(ctx context.Context) {
	triedAt := map[string]time.Time{"sweep marks": time.Now().Add(firstSweep - sweepEvery)}
	duty := func(name string, every time.Duration, run func(context.Context) error) {
		if time.Since(triedAt[name]) < every {
			return
		}
		triedAt[name] = time.Now()
		if err := c.store.RunSingleton(ctx, name, every, run); err != nil && ctx.Err() == nil {
			c.Log().Error("a periodic job failed and will be tried again", "job", name, "error", err)
		}
	}
	everySecond(ctx, func() {
		plan := c.running.Load()
		_ = c.store.FileMarks(ctx) // Commits do it if this does not, and a failing store is reported elsewhere.
		duty("prune events", min(plan.Retention/10, time.Minute), func(ctx context.Context) error {
			pruned, err := c.store.PruneEvents(ctx, time.Now().Add(-plan.Retention))
			if pruned > 0 {
				c.Log().Info("pruned settled events", "events", pruned)
			}
			return err
		})
		duty("prune rejections", c.Rejections.PruneEvery(), c.Rejections.Prune)
		duty("prune counts", 10*time.Minute, c.store.PruneHistory)
		duty("resume stalled deliveries", 10*time.Minute, func(ctx context.Context) error {
			resumed, err := c.store.ResumeStalled(ctx)
			if resumed > 0 {
				c.Log().Warn("deliveries that nothing would have started are due again", "deliveries", resumed)
			}
			return err
		})
		if plan.PruneNonces {
			duty("prune nonces", 10*time.Second, c.store.PruneNonces)
		}
		every, before := sweepEvery, time.Time{}
		if plan.IdentityRetention > 0 {
			every, before = min(every, plan.IdentityRetention/10), time.Now().Add(-plan.IdentityRetention)
		}
		duty("sweep marks", every, func(ctx context.Context) error { return c.store.PruneDedupeKeys(ctx, before) })
	})
}

func everySecond(ctx context.Context, run func()) {
	for ticker := time.Tick(time.Second); ; run() {
		select {
		case <-ctx.Done():
			return
		case <-ticker:
		}
	}
}
