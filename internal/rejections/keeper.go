// Package rejections keeps the requests that verification refused, so that the
// genuine ones can be explained and admitted once the configuration is mended.
//
// Strangers decide what comes here, so everything is bounded: the memory that
// waits, the share of time spent writing, and the bytes and age of what is kept.
// Each source has its own share of these, so that a flood costs no other source.
package rejections

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/sqlstore"
	"github.com/postern/postern/internal/telemetry"
)

// Limits bound what is kept of one source. With no Bytes, nothing is.
type Limits struct {
	Bytes int
	Age   time.Duration
}

const (
	// MaxAge is as long as fingerprints are sure to be kept. A request that was
	// kept longer could be a replay that nothing recognises.
	MaxAge = ingress.FingerprintMargin
	// MaxBytes bounds the rows that one eviction weighs.
	MaxBytes = 256 << 20
)

// DefaultLimits hold about 15,000 requests of 1 KiB.
func DefaultLimits() Limits { return Limits{Bytes: 32 << 20, Age: MaxAge} }

// rowBytes is about what a row and its index entry add to a request.
const rowBytes = 512

// A Keeper holds one node's share of the work.
type Keeper struct {
	store     *sqlstore.Store
	sources   func() map[string]*ingress.Source
	telemetry *telemetry.Telemetry
	limits    atomic.Pointer[map[string]Limits]
	news      chan struct{}
	queue     queue

	mu       sync.Mutex
	writings map[string]*writing
}

// New returns a keeper for the sources in force.
func New(store *sqlstore.Store, sources func() map[string]*ingress.Source, t *telemetry.Telemetry) *Keeper {
	k := &Keeper{store: store, sources: sources, telemetry: t, news: make(chan struct{}, 1), writings: map[string]*writing{}}
	k.Configure(nil)
	return k
}

// Configure replaces the limits, which are by source.
func (k *Keeper) Configure(limits map[string]Limits) { k.limits.Store(&limits) }

// Keep notes a request for writing, or counts it as dropped. It does not block.
func (k *Keeper) Keep(r ingress.Refusal) {
	source, limits := r.Source.Name, *k.limits.Load()
	if limits[source].Bytes == 0 {
		return
	}
	body := r.Request.Body
	if r.Request.Compressed != nil {
		body = r.Request.Compressed
	}
	cost := rowBytes + len(body) + len(r.Request.URL)
	for name, values := range r.Request.Header {
		for _, value := range values {
			cost += len(name) + len(value) + len(": \r\n")
		}
	}
	if !k.queue.reserve(source, allowanceOf(r.Source.MaxBody, len(limits)), r.Sender, cost) {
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
	case k.news <- struct{}{}:
	default:
	}
}

// PruneEvery returns how often Prune should be called.
func (k *Keeper) PruneEvery() time.Duration {
	every := time.Minute
	for limits := range maps.Values(*k.limits.Load()) {
		every = min(every, limits.Age/10)
	}
	return every
}

// Prune deletes what is too old, or over a limit that has been lowered.
func (k *Keeper) Prune(ctx context.Context) error {
	// This reaches the sources that are no longer configured.
	if err := k.expire(ctx, "", MaxAge); err != nil {
		return err
	}
	for source, limits := range *k.limits.Load() {
		if err := k.expire(ctx, source, limits.Age); err != nil {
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
