package engine

import (
	"context"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/sqlstore"
)

// keepRechecking notices a store that has lost commits or whose clock was set
// back, and mends what this node can. A failing store is reported elsewhere.
func (c *Engine) keepRechecking(ctx context.Context) {
	var renewals int64
	var clock sqlstore.ClockWatch
	everySecond(ctx, func() {
		if c.store.Recheck(ctx) != nil {
			return
		}
		if latest := c.store.Renewals(); latest != renewals && c.catchUp(ctx) == nil {
			renewals = latest
		}
		if moved, _ := c.store.FollowClock(ctx, &clock); moved > 0 {
			c.Log().Warn("the store's clock was set back, so the waits of queued deliveries were corrected", "deliveries", moved)
		}
	})
}

// catchUp follows the loss of this node's registration. The store has already
// recorded the sources and destinations again, perhaps under other ids.
func (c *Engine) catchUp(ctx context.Context) error {
	since, err := c.reconfigure(ctx)
	if err != nil {
		return err
	}
	// A node with another file may have accepted events while the store lacked
	// one of our destinations.
	missed := 0
	for route := range c.running.Load().ids {
		queued, err := c.store.Redeliver(ctx, model.EventFilter{Source: route.Source, Destination: route.Destination, Since: since},
			model.RedeliverOptions{OnlyMissed: true, Subject: route.String()})
		if err != nil {
			return err
		}
		missed += queued.Deliveries
	}
	c.Log().Warn("the store had lost this node's configuration, which is recorded again", "missed_deliveries_queued", missed)
	return nil
}

// reconfigure puts the running plan in force again, and returns since when it has been.
func (c *Engine) reconfigure(ctx context.Context) (since time.Time, err error) {
	c.configuring.Lock()
	defer c.configuring.Unlock()
	next := *c.running.Load()
	// There is no other plan to fall back on, and an unusable key raises an alert.
	next.StrictKeys = false
	if next.ids, err = c.register(ctx, next.Plan); err != nil {
		return since, err
	}
	c.deliverBy(ctx, &next)
	return next.since, nil
}
