// Package delivery takes leases from the inbox and makes the attempts. It
// decides when to retry, give up or hold back; each kind of destination is a
// [Sender] in a package below this one.
package delivery

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

// A Queue leases deliveries.
type Queue interface {
	// Exchange records outcomes and leases more, in one commit. After an
	// error the outcomes may be given again.
	Exchange(ctx context.Context, outcomes []model.Outcome, demand model.LeaseRequest) (model.LeaseBatch, error)
	Wakeups(id model.DestinationID) <-chan struct{}
}

// A Sender makes one attempt. It must return soon after ctx ends.
type Sender interface {
	Send(ctx context.Context, l *model.Lease) Result
}

// A Result is how an attempt went.
type Result struct {
	// Err is nil only if the destination has taken the event.
	Err error
	// Refused is set if the destination is working and turned down this one
	// event, which says nothing against the others.
	Refused bool
	// Final makes the delivery a dead letter at once.
	Final bool
	// Gone is set if the destination asks to get nothing more. It is held until an
	// operator resumes it.
	Gone bool
	// Unsent is set if the store kept the attempt from starting. It uses up no retry.
	Unsent bool
	// RetryAfter is the least wait that the destination asked for.
	RetryAfter time.Duration

	HTTPStatus int
	Response   string
}

// A Target is a destination together with its sender.
type Target struct {
	*spec.Destination
	ID       model.DestinationID
	Route    model.Route
	Sender   Sender
	Reporter *telemetry.DestinationReporter

	observe Observer
	// share is how many bytes of bodies the target may hold without waiting for the others.
	share int
}

// These bound the bodies that are in memory for delivery. SharedBytes are divided
// among the destinations. A body that is larger than its destination's share is
// sent alone, and waits its turn for some of largeBytes.
const (
	sharedBytes  = 32 << 20
	largestShare = 16 << 20
	largeBytes   = 32 << 20
)

// A Dispatcher runs a worker for each target. They share only the store
// and the room for very large bodies, so a slow one starves no other.
type Dispatcher struct {
	queue   Queue
	observe Observer
	targets chan []Target
	// large is the room for bodies that exceed their destination's share.
	large *semaphore.Weighted
}

// An Observer is told whether each attempt succeeded.
type Observer func(route model.Route, delivered bool)

// New returns a dispatcher that has no targets yet.
func New(queue Queue, observe Observer) *Dispatcher {
	large := semaphore.NewWeighted(largeBytes)
	return &Dispatcher{queue: queue, observe: observe, targets: make(chan []Target, 1), large: large}
}

// Configure replaces the targets. Attempts under way finish as they began.
// Calls must not overlap.
func (d *Dispatcher) Configure(targets []Target) { replace(d.targets, targets) }

// replace leaves value as the only one in a channel that has one sender.
func replace[T any](latest chan T, value T) {
	select {
	case <-latest:
	default:
	}
	latest <- value
}

// Run delivers until stop ends, then lets the attempts under way finish until
// abort ends. Those cut short are due again at once and use up no retry.
func (d *Dispatcher) Run(stop, abort context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	workers := map[model.DestinationID]*worker{}
	for {
		select {
		case <-stop.Done():
			return
		case targets := <-d.targets:
			next := map[model.DestinationID]*Target{}
			for _, t := range targets {
				t.observe = d.observe
				t.share = min(sharedBytes/len(targets), largestShare)
				next[t.ID] = &t
				if workers[t.ID] == nil {
					w := newWorker(d.queue, d.large, &t)
					workers[t.ID] = w
					running.Go(func() { w.run(stop, abort) })
				}
			}
			for id, w := range workers {
				replace(w.updates, next[id])
			}
		}
	}
}
