// Package watch is the gateway's watch on itself: it counts what passes, raises
// and resolves alerts, quarantines sources, asks about stuck payments, and
// compares clocks.
//
// What it judges by is in the store, so nodes agree and a restart forgets
// nothing. Every node does all of the work; the store lets one of them win.
package watch

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/sqlstore"
	"github.com/postern/postern/internal/telemetry"
)

// A Watch is one node's. It is safe for concurrent use.
type Watch struct {
	// Keys are the node's keys, which it keeps up with the store's.
	Keys *keys.Ring

	store     *sqlstore.Store
	telemetry *telemetry.Telemetry
	id        string
	startedAt time.Time
	plan      atomic.Pointer[Plan]
	meter     meter
	clocks    clocks
	// flushing keeps tallies in order.
	flushing sync.Mutex
}

// New returns a watch that has no plan yet.
func New(store *sqlstore.Store, t *telemetry.Telemetry) *Watch {
	w := &Watch{store: store, telemetry: t, id: rand.Text(), startedAt: time.Now()}
	w.Keys = keys.New(store, func(ctx context.Context) ([]model.Node, error) { return store.OtherNodes(ctx, w.id) }, t.Log)
	w.meter.take()
	return w
}

// Configure puts a plan in force, and tells the other nodes.
func (w *Watch) Configure(ctx context.Context, p Plan) {
	w.plan.Store(&p)
	var sources, channels []string
	for _, s := range p.Sources {
		// Silence is counted from when a source is first watched.
		sources = append(sources, s.Name)
		w.meter.streak(s.Name, 0)
	}
	for _, c := range p.Channels {
		channels = append(channels, c.Name)
	}
	w.telemetry.Watching(sources, channels)
	_ = w.report(ctx) // It is tried again, and an absent database is reported elsewhere.
}

// Run watches until ctx ends. Call Close once nothing more is observed.
func (w *Watch) Run(ctx context.Context) {
	var parts sync.WaitGroup
	defer parts.Wait()
	for what, run := range map[string]func(context.Context) error{
		"keeping in step with the other nodes": w.newPulse(),
		"recording traffic":                    w.Flush,
		"judging alerts":                       newJudge(w).round,
		"sending alerts":                       newCourier(w, &parts).round,
		"reconciling payments":                 newReconciler(w, &parts).round,
	} {
		parts.Go(func() { w.repeat(ctx, what, run) })
	}
}

// repeat runs a job each second, and logs the first of a run of failures.
func (w *Watch) repeat(ctx context.Context, what string, run func(context.Context) error) {
	for ticker, failing := time.Tick(time.Second), false; ctx.Err() == nil; {
		err := run(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			w.telemetry.Log.Error(what+" failed, and will be tried again", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-ticker:
		}
	}
}

// Close records what has been observed, and tells the other nodes that this one
// has stopped. Neither is needed for an event's safety.
func (w *Watch) Close(ctx context.Context) {
	if w.Flush(ctx) == nil {
		_ = w.store.RemoveNode(ctx, w.id)
	}
}

// busy runs at most one job of each name at a time, beside its caller.
type busy struct {
	parts   *sync.WaitGroup
	running sync.Map
}

func (b *busy) start(name string, run func()) {
	if _, running := b.running.LoadOrStore(name, true); !running {
		b.parts.Go(func() {
			defer b.running.Delete(name)
			run()
		})
	}
}

// doubling returns the wait after an attempt, from first up to most.
func doubling(first, most time.Duration, attempt int) time.Duration {
	return min(first<<min(attempt-1, 20), most)
}

// lastWrite outlives a shutdown just long enough to record what has been done.
func lastWrite(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 4*time.Second)
}
