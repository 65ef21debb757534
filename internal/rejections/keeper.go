// Package rejections keeps the requests that failed verification. After the configuration is fixed, the genuine ones
// can be explained and recovered.
//
// Anyone can send such requests, so everything has a limit: the memory that they wait in, the time spent writing them,
// and the size and age of what is kept. Each source has its own share, so a flood on one source harms no other.
package rejections

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

// A Store stores rejections.
type Store interface {
	KeepRejections(ctx context.Context, source string, all []model.Rejection) (kept int, err error)
	RejectionBytes(ctx context.Context, source string) (int, error)
	RejectionSizes(ctx context.Context, source string) ([]model.Rejection, error)
	DropRejections(ctx context.Context, ids []int64) error
	RejectionIDs(ctx context.Context, f model.RejectionFilter) ([]int64, error)
	Rejection(ctx context.Context, id int64) (model.Rejection, error)
}

// Events stores recovered requests as events.
type Events interface {
	NewRecovery(ctx context.Context, source, terms string, dryRun bool) model.Recovery
}

// rowBytes is about what a row and its index entry add to a request.
const rowBytes = 512

// A Keeper queues one node's rejections, writes them to the store, and recovers them.
type Keeper struct {
	store     Store
	events    Events
	saveHint  ingress.HintSaver
	sources   func() map[string]*spec.Source
	telemetry *telemetry.Telemetry
	queue     queue
	// added wakes Run when a request has been queued.
	added chan struct{}

	mu    sync.Mutex
	locks map[string]*writeLock
}

// New returns a keeper. Sources returns the current sources by name.
func New(store Store, events Events, saveHint ingress.HintSaver, sources func() map[string]*spec.Source, t *telemetry.Telemetry) *Keeper {
	return &Keeper{
		store: store, events: events, saveHint: saveHint, sources: sources, telemetry: t,
		added: make(chan struct{}, 1), locks: map[string]*writeLock{},
	}
}

// Keep queues a request for writing, or counts it as dropped. It does not block.
func (k *Keeper) Keep(r ingress.Rejected) {
	if r.Source.Rejections.Bytes == 0 {
		return
	}
	source, body := r.Source.Name, scrubQuery(r, r.Request.Body)
	if r.Request.Compressed != nil {
		body = r.Request.Compressed
	}
	cost := rowBytes + len(body) + len(r.Request.URL)
	for name, values := range r.Request.Header {
		for _, value := range values {
			cost += len(name) + len(value) + len(": \r\n")
		}
	}
	if !k.queue.reserve(source, allowanceOf(r.Source.MaxBody, len(k.sources())), r.Sender, cost) {
		k.telemetry.RejectionsDropped(source, 1)
		return
	}
	kept := scrub(r)
	kept.Body, kept.Bytes = body, cost
	if cap(body)-len(body) > rowBytes {
		// The unused part of its buffer would be held without being counted.
		kept.Body = slices.Clone(body)
	}
	k.queue.add(source, kept)
	select {
	case k.added <- struct{}{}:
	default:
	}
}

// PruneEvery returns how often Prune should be called.
func (k *Keeper) PruneEvery() time.Duration {
	every := time.Minute
	for _, s := range k.sources() {
		every = min(every, s.Rejections.Age/10)
	}
	return every
}

// Prune deletes what is too old, or over a limit that has been lowered.
func (k *Keeper) Prune(ctx context.Context) error {
	// This also covers the sources that are no longer configured.
	if err := k.expire(ctx, "", spec.FingerprintMargin); err != nil {
		return err
	}
	for source, s := range k.sources() {
		if err := k.expire(ctx, source, s.Rejections.Age); err != nil {
			return err
		}
		w := k.lock(source)
		_, err := k.makeRoom(ctx, source, nil)
		w.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// expire deletes the requests of one source, or of all, that are older than age.
func (k *Keeper) expire(ctx context.Context, source string, age time.Duration) error {
	ids, err := k.store.RejectionIDs(ctx, model.RejectionFilter{Source: source, Until: time.Now().Add(-age)})
	return errors.Join(err, k.store.DropRejections(ctx, ids))
}
