package engine

import (
	"context"
	"time"

	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/sqlstore"
)

// runStoreChecks notices a store that has lost commits or whose clock was set back, and repairs what this node can.
// A failing store is reported elsewhere.
func (e *Engine) runStoreChecks(ctx context.Context) {
	var renewals int64
	var clock sqlstore.ClockWatch
	job.Sleep(ctx, time.Second)
	job.EverySecond(ctx, func() {
		if e.store.Recheck(ctx) != nil {
			return
		}
		if latest := e.store.Renewals(); latest != renewals && e.recoverRegistration(ctx) == nil {
			renewals = latest
		}
		if moved, _ := e.store.FollowClock(ctx, &clock); moved > 0 {
			e.log.Warn("the store's clock was set back, so the waits of queued deliveries were corrected",
				"deliveries", moved)
		}
	})
}

// recoverRegistration runs after the store has lost this node's configuration. The store has already recorded the
// sources and destinations again, perhaps under other ids.
func (e *Engine) recoverRegistration(ctx context.Context) error {
	next, err := e.registerAgain(ctx)
	if err != nil {
		return err
	}
	// A node with another configuration may have accepted events while the store lacked one of our destinations.
	missed := 0
	for route := range next.ids {
		filter := model.EventFilter{Source: route.Source, Destination: route.Destination, Since: next.since}
		queued, err := e.store.Redeliver(ctx, filter, model.RedeliverOptions{OnlyMissed: true, Subject: route.String()})
		if err != nil {
			return err
		}
		missed += queued.Deliveries
	}
	e.log.Warn("the store had lost this node's configuration, which is recorded again",
		"missed_deliveries_queued", missed)
	return nil
}

func (e *Engine) registerAgain(ctx context.Context) (*running, error) {
	e.configuring.Lock()
	defer e.configuring.Unlock()
	next := new(*e.running.Load())
	// An unusable key only raises an alert here, because there is no other configuration to fall back on.
	if err := e.register(ctx, next, false); err != nil {
		return nil, err
	}
	e.activate(ctx, next)
	return next, nil
}
