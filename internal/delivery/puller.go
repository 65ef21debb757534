package delivery

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/keyring"
)

// A Puller serves the consumers of one pull destination on this node. It is safe for concurrent use.
//
// Only its own goroutine talks to the store. So however many consumers there are, they use one connection at a time, and
// those that wait use none.
type Puller struct {
	queue Queue
	large *semaphore.Weighted
	// first holds the settings to start with.
	first *Target
	// updates brings new settings, or nil if the destination is gone.
	updates  chan *Target
	arrivals chan *consumer
	verdicts chan *verdictCall
	returns  chan handedOver
	// nudges gets a value when a consumer's wait has ended.
	nudges  chan struct{}
	stopped chan struct{}
}

func newPuller(queue Queue, large *semaphore.Weighted, target *Target) *Puller {
	return &Puller{
		queue: queue, large: large, first: target, updates: make(chan *Target, 1), arrivals: make(chan *consumer),
		verdicts: make(chan *verdictCall), returns: make(chan handedOver), nudges: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
}

var errStopped = errors.New("the gateway is shutting down")

// LeaseOptions say what a consumer asks for.
type LeaseOptions struct {
	// Token is the one that the consumer has shown. If a reload withdraws it, the wait ends with no leases.
	Token keyring.Secret
	Max   int
	// Wait is how long to wait for the first delivery. Duration is the length of the leases.
	Wait, Duration time.Duration
}

// A Batch is what one consumer gets. It may have no leases.
type Batch struct {
	// Target is nil if there are no leases.
	Target *Target
	Leases []*model.Lease
	// Held is set if the destination is paused or on hold.
	Held bool
}

// A consumer is one call of Lease.
type consumer struct {
	LeaseOptions
	// connected ends when the consumer hangs up, and waiting also when its Wait is over.
	connected, waiting context.Context
	answer             chan leaseResult
}

type leaseResult struct {
	Batch
	memory memory
	err    error
}

// handedOver gives back the memory of a batch, and the leases that never reached the consumer.
type handedOver struct {
	memory memory
	unsent []*model.Lease
}

// Lease waits for due deliveries, and gives them to hand. If hand fails, the deliveries are due again at once and use up no
// retry. Lease returns an error only if it has not called hand.
func (p *Puller) Lease(ctx context.Context, options LeaseOptions, hand func(Batch) error) error {
	waiting, cancel := context.WithTimeout(ctx, options.Wait)
	defer cancel()
	c := &consumer{LeaseOptions: options, connected: ctx, waiting: waiting, answer: make(chan leaseResult, 1)}
	if err := send(ctx, p, p.arrivals, c); err != nil {
		return err
	}
	stopNudging := context.AfterFunc(waiting, func() {
		select {
		case p.nudges <- struct{}{}:
		default:
		}
	})
	g := <-c.answer
	stopNudging()
	if g.err != nil {
		return g.err
	}
	back := handedOver{memory: g.memory, unsent: g.Leases}
	if len(g.Leases) > 0 {
		// If the puller has stopped, the leases run out.
		defer func() { _ = send(context.WithoutCancel(ctx), p, p.returns, back) }()
	}
	if ctx.Err() == nil && hand(g.Batch) == nil {
		back.unsent = nil
	}
	return nil
}

// A Verdict is what a consumer reports about some of its leases.
type Verdict struct {
	Receipts []string
	// Result has no Err if the consumer has taken the events.
	Result
}

// A verdictCall is one call of Settle. Its results are set before done is closed.
type verdictCall struct {
	Verdict
	expired []string
	err     error
	done    chan struct{}
}

// Settle ends leases, whichever node gave them, and returns once that is committed. Expired lists the receipts that are
// unknown, or whose leases had ended before.
func (p *Puller) Settle(ctx context.Context, v Verdict) (expired []string, err error) {
	call := &verdictCall{Verdict: v, done: make(chan struct{})}
	// The consumer's work is done, so it is recorded even if the consumer hangs up.
	if err := send(context.WithoutCancel(ctx), p, p.verdicts, call); err != nil {
		return nil, err
	}
	<-call.done
	return call.expired, call.err
}

func send[T any](ctx context.Context, p *Puller, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-p.stopped:
		return errStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}
