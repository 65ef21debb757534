package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/model"
)

// Pruning dedupe keys reads all of them, so it runs daily, and first an hour after the start. It runs sooner only if
// identity_retention is a few days or less.
const (
	sweepJob               = "sweep marks"
	sweepEvery, firstSweep = 24 * time.Hour, time.Hour
)

// runMaintenance runs the singleton jobs until ctx ends. Of several nodes, one runs each job. Their names are stored.
func (e *Engine) runMaintenance(ctx context.Context) {
	triedAt := map[string]time.Time{sweepJob: time.Now().Add(firstSweep - sweepEvery)}
	singleton := func(name string, every time.Duration, run func(context.Context) error) {
		if time.Since(triedAt[name]) < every {
			return
		}
		triedAt[name] = time.Now()
		if err := e.store.Cluster.RunSingleton(ctx, name, every, run); err != nil && ctx.Err() == nil {
			e.log.Error("a periodic job failed and will be tried again", "job", name, "error", err)
		}
	}
	job.Sleep(ctx, time.Second)
	job.EverySecond(ctx, func() {
		g := e.Spec()
		singleton("prune events", min(g.Retention/10, time.Minute), e.pruneEvents)
		singleton("prune rejections", e.Rejections.PruneEvery(), e.Rejections.Prune)
		singleton("prune counts", 10*time.Minute, e.store.PruneHistory)
		singleton("resume stalled deliveries", 10*time.Minute, e.resumeStalled)
		if len(g.APIs) > 0 {
			singleton("prune nonces", 10*time.Second, e.store.Nonces.PruneNonces)
		}
		every, before := sweepEvery, time.Time{}
		if g.IdentityRetention > 0 {
			every, before = min(every, g.IdentityRetention/10), time.Now().Add(-g.IdentityRetention)
		}
		sweep := func(ctx context.Context) error { return e.store.Retention.PruneDedupeKeys(ctx, before) }
		singleton(sweepJob, every, sweep)
	})
}

func (e *Engine) pruneEvents(ctx context.Context) error {
	pruned, err := e.store.Retention.PruneEvents(ctx, time.Now().Add(-e.Spec().Retention))
	if pruned > 0 {
		e.log.Info("pruned settled events", "events", pruned)
	}
	return err
}

func (e *Engine) resumeStalled(ctx context.Context) error {
	resumed, err := e.store.Queue.ResumeStalled(ctx)
	if resumed > 0 {
		e.log.Warn("deliveries that nothing would have started are due again", "deliveries", resumed)
	}
	return err
}

// runHeartbeats tells the other nodes which destinations this one has, and warns hourly of those that no node has.
func (e *Engine) runHeartbeats(ctx context.Context) {
	sentAt, warnedAt := time.Now(), time.Now()
	job.EverySecond(ctx, func() {
		if time.Since(sentAt) >= model.HeartbeatTTL/3 {
			sentAt = time.Now()
			e.heartbeat(ctx)
		}
		// If a reload has dropped a destination, this node's own last heartbeat for it expires at this time.
		expiry := e.running.Load().since.Add(model.HeartbeatTTL + time.Second)
		justExpired := e.store.Cluster.Shared() && warnedAt.Before(expiry) && time.Now().After(expiry)
		if justExpired || time.Since(warnedAt) >= time.Hour {
			warnedAt = time.Now()
			e.warnOfUnconfigured(ctx)
		}
	})
}

func (e *Engine) heartbeat(ctx context.Context) {
	ids := slices.Collect(maps.Values(e.running.Load().ids))
	_ = e.store.Cluster.Heartbeat(ctx, ids) // A failing store is reported elsewhere.
}

// warnOfUnconfigured logs the queues that no node delivers from.
func (e *Engine) warnOfUnconfigured(ctx context.Context) {
	backlogs, err := e.store.Query.Backlogs(ctx)
	if err != nil && ctx.Err() == nil {
		e.log.Error("cannot read the backlog", "error", err)
	}
	g := e.Spec()
	for _, b := range backlogs {
		stillFilling := g.Source(b.Source) != nil
		if g.Destination(b.Route) == nil && !b.HasNode && (stillFilling || b.Pending+b.Dead > 0) {
			command := "postern destinations remove --source " + b.Source + " " + b.Destination
			e.log.Warn("a destination is missing from the configuration, and its deliveries are being kept",
				"source", b.Source, "destination", b.Destination, "pending", b.Pending, "dead", b.Dead,
				"hint", "configure it again, or end its queue with: "+command)
		}
	}
}
