// Package delivery leases deliveries from the store and makes the attempts. It decides when to retry, to give up, or to
// wait. Each kind of destination is a [Sender] in a package below this one. Start at [Dispatcher.Run].
// Consumers that fetch their events themselves are served by a [Puller].
package delivery

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

// A Queue leases deliveries.
type Queue interface {
	// Exchange records outcomes and takes new leases, in one commit. After an error, the outcomes may be given again.
	Exchange(ctx context.Context, outcomes []model.Outcome, request model.LeaseRequest) (model.LeaseBatch, error)
	Wakeups(id model.DestinationID) <-chan struct{}
}

// A Sender makes one attempt. It must return soon after ctx ends.
type Sender interface {
	Send(ctx context.Context, l *model.Lease) Result
}

// A Result is what a sender reports about one attempt.
type Result struct {
	// Err is nil only if the destination has taken the event.
	Err error
	// Refused is set if the destination is working, and refused only this event.
	Refused bool
	// Final makes the delivery a dead letter at once.
	Final bool
	// Gone is set if the destination asks to get nothing more. It is put on hold until an operator resumes it.
	Gone bool
	// Unsent is set if the store kept the attempt from starting. It uses up no retry.
	Unsent bool
	// Preparing is set if the attempt failed before the destination was called. Err then also explains a timeout.
	Preparing bool
	// RetryAfter is the minimum wait that the destination asked for.
	RetryAfter time.Duration

	HTTPStatus int
	Response   string
}

// A Target is a destination together with its sender. A pull destination has no sender.
type Target struct {
	*spec.Destination
	ID       model.DestinationID
	Route    model.Route
	Sender   Sender
	Reporter *telemetry.DestinationReporter
	// Reports reads the money in an event. It is nil if the source describes no payments.
	Reports func(body []byte) []payment.Report

	observe Observer
	// share is how many bytes of bodies the target may hold without waiting for the others.
	share int
}

// These limit the bodies that are in memory for delivery. The destinations divide sharedBytes among them. A body that
// is larger than its destination's share is sent alone, once it has reserved part of largeBytes.
const (
	sharedBytes  = 32 << 20
	largestShare = 16 << 20
	largeBytes   = 32 << 20
)

// A Dispatcher runs a worker for each target. Workers share only the store and largeBytes, so none can starve another.
type Dispatcher struct {
	queue          Queue
	observe        Observer
	configurations chan configuration
	// pullers has every puller that was ever made. Only Configure uses it.
	pullers map[model.DestinationID]*Puller
	// pulled has the puller of each current target that has one.
	pulled atomic.Pointer[map[model.Route]*Puller]
	// large is the memory for bodies that exceed their destination's share.
	large *semaphore.Weighted
	// gates has the gate of each current target. It is nil until there are targets.
	gates atomic.Pointer[map[model.Route]*gate]
}

// A configuration is what Configure passes to Run.
type configuration struct {
	pushed  map[model.DestinationID]*Target
	pullers []*Puller
}

// An Observer is told whether each attempt succeeded.
type Observer func(route model.Route, delivered bool)

// New returns a dispatcher that has no targets yet.
func New(queue Queue, observe Observer) *Dispatcher {
	d := &Dispatcher{queue: queue, observe: observe, large: semaphore.NewWeighted(largeBytes)}
	d.configurations, d.pullers = make(chan configuration, 1), map[model.DestinationID]*Puller{}
	d.pulled.Store(&map[model.Route]*Puller{})
	return d
}

// Configure replaces the targets. Attempts in progress finish with the old ones. Calls must not overlap.
func (d *Dispatcher) Configure(targets []Target) {
	pushed, pulled := map[model.DestinationID]*Target{}, map[model.DestinationID]*Target{}
	byRoute := map[model.Route]*Puller{}
	for _, t := range targets {
		t.observe = d.observe
		t.share = min(sharedBytes/len(targets), largestShare)
		if t.Pull == nil {
			pushed[t.ID] = &t
			continue
		}
		if d.pullers[t.ID] == nil {
			d.pullers[t.ID] = newPuller(d.queue, d.large, &t)
		}
		pulled[t.ID], byRoute[t.Route] = &t, d.pullers[t.ID]
	}
	for id, p := range d.pullers {
		replace(p.updates, pulled[id])
	}
	d.pulled.Store(&byRoute)
	replace(d.configurations, configuration{pushed, slices.Collect(maps.Values(d.pullers))})
}

// Puller returns the puller of a route, or nil if that is not a pull destination.
func (d *Dispatcher) Puller(route model.Route) *Puller { return (*d.pulled.Load())[route] }

// OpenBreakers returns the routes whose breakers hold back attempts, as text and sorted.
func (d *Dispatcher) OpenBreakers() (routes []string) {
	gates := d.gates.Load()
	if gates == nil {
		return nil
	}
	for route, g := range *gates {
		if g.isOpen.Load() {
			routes = append(routes, route.String())
		}
	}
	slices.Sort(routes)
	return routes
}

// replace leaves value as the only one in a channel that has one sender.
func replace[T any](latest chan T, value T) {
	select {
	case <-latest:
	default:
	}
	latest <- value
}

// Run delivers until stop ends. Attempts in progress may then finish until abort ends. An aborted attempt is due again
// at once, and uses up no retry.
func (d *Dispatcher) Run(stop, abort context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	workers, started := map[model.DestinationID]*worker{}, map[*Puller]bool{}
	for {
		select {
		case <-stop.Done():
			return
		case c := <-d.configurations:
			gates := map[model.Route]*gate{}
			for id, t := range c.pushed {
				if workers[id] == nil {
					w := newWorker(d.queue, d.large, t)
					workers[id] = w
					running.Go(func() { w.run(stop, abort) })
				}
				gates[t.Route] = &workers[id].gate
			}
			d.gates.Store(&gates)
			for id, w := range workers {
				replace(w.updates, c.pushed[id])
			}
			for _, p := range c.pullers {
				if !started[p] {
					started[p] = true
					running.Go(func() { p.run(stop, abort) })
				}
			}
		}
	}
}
