package engine

import (
	"context"
	"time"

	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/model"
)

// running is the plan in force.
type running struct {
	Plan
	ids   map[model.Route]model.DestinationID
	since time.Time
	// senders is what the plan's Senders returned.
	senders []delivery.Sender
}

// Configure puts a plan in force, whole or not at all. A plan that is refused
// changes nothing in the store.
func (c *Engine) Configure(ctx context.Context, plan Plan) error {
	c.configuring.Lock()
	defer c.configuring.Unlock()
	ids, err := c.register(ctx, plan)
	if err != nil {
		return err
	}
	next := &running{Plan: plan, ids: ids, since: time.Now()}
	if plan.Senders != nil {
		next.senders = plan.Senders()
	}
	c.Rejections.Configure(plan.rejectionLimits())
	c.deliverBy(ctx, next)
	c.Watch.Configure(ctx, plan.watching())
	c.reportUnconfigured(ctx)
	return nil
}

// register checks a plan against the store and records it, in one commit. Only
// then do its sources receive, so the store knows every destination of an event.
func (c *Engine) register(ctx context.Context, plan Plan) (ids map[model.Route]model.DestinationID, err error) {
	err = c.Watch.Keys.Configure(c.keyPlan(plan), func(keys model.KeyCheck) (err error) {
		ids, err = c.store.Configure(ctx, model.Registration{Gateway: c.id, Sources: plan.registration(), Keys: keys})
		return err
	})
	return ids, err
}

func (c *Engine) deliverBy(ctx context.Context, next *running) {
	c.running.Store(next)
	c.dispatcher.Configure(c.targets(next))
	c.vouch(ctx)
}

func (c *Engine) targets(plan *running) (targets []delivery.Target) {
	if plan.Senders == nil {
		return nil
	}
	for _, source := range plan.Sources {
		for _, d := range source.Destinations {
			route := model.Route{Source: source.Name, Destination: d.Name}
			targets = append(targets, delivery.Target{
				Policy: d, ID: plan.ids[route], Route: route, Sender: plan.senders[len(targets)],
				Reporter: c.telemetry.Destination(route), Observe: c.Watch.Attempted(route),
			})
		}
	}
	return targets
}
