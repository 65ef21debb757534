package rejections

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
)

const (
	writeTimeout = 10 * time.Second
	// retryFor is how long requests wait for a store that fails to take them.
	retryFor = time.Minute
	// A source counts as flooded while more than floodBytes of its requests are waiting.
	floodBytes = 2 << 20
)

// A writeLock keeps two evictions for one source from both counting on the same free space.
type writeLock struct {
	sync.Mutex
	// failingSince is zero unless the last write failed.
	failingSince time.Time
}

// lock takes a source's write lock, and returns it.
func (k *Keeper) lock(source string) *writeLock {
	k.mu.Lock()
	w := k.locks[source]
	if w == nil {
		w = new(writeLock)
		k.locks[source] = w
	}
	k.mu.Unlock()
	w.Lock()
	return w
}

// CatchUp is Flush for an operator who is about to list rejections. It skips flooded sources, because writing those
// would slow down both the list and the store.
func (k *Keeper) CatchUp(ctx context.Context) error { return k.flush(ctx, floodBytes) }

// Flush writes all waiting requests.
func (k *Keeper) Flush(ctx context.Context) error { return k.flush(ctx, math.MaxInt) }

func (k *Keeper) flush(ctx context.Context, mostBytes int) (err error) {
	for _, source := range k.queue.sourcesWaiting(mostBytes) {
		_, failure := k.write(ctx, source)
		err = errors.Join(err, failure)
	}
	return err
}

// write stores one source's waiting requests, and reports whether any request was evicted or found no room. Those that
// the store fails to take wait again.
func (k *Keeper) write(ctx context.Context, source string) (crowded bool, err error) {
	w := k.lock(source)
	defer w.Unlock()
	fresh := k.queue.take(source)
	if len(fresh) == 0 {
		return false, nil
	}
	removeTokens(fresh, k.sources())
	room, err := k.makeRoom(ctx, source, fresh)
	kept := 0
	if err == nil {
		kept, err = k.store.KeepRejections(ctx, source, room.admitted)
	}
	crowded = room.evicted+len(room.refused) > 0
	k.queue.release(source, room.admitted[:kept])
	k.drop(source, room.refused)
	if unwritten := room.admitted[kept:]; k.mayRetry(w, source, err) {
		k.queue.putBack(source, unwritten)
	} else {
		k.drop(source, unwritten)
	}
	return crowded, err
}

// drop discards requests that were taken from the queue.
func (k *Keeper) drop(source string, taken []model.Rejection) {
	k.queue.release(source, taken)
	k.telemetry.RejectionsDropped(source, len(taken))
}

// mayRetry notes the result of a write, and reports whether it is to be tried again.
func (k *Keeper) mayRetry(w *writeLock, source string, err error) bool {
	switch {
	case err == nil:
	case w.failingSince.IsZero():
		k.telemetry.Log.Error("rejected requests cannot be kept, and will be tried again",
			"source", source, "error", err)
		w.failingSince = time.Now()
		return true
	case time.Since(w.failingSince) < retryFor:
		return true
	}
	w.failingSince = time.Time{}
	return false
}

// An eviction says which requests stay.
type eviction struct {
	// Each fresh request is in one of these.
	admitted, refused []model.Rejection
	// evicted counts the stored requests that were deleted.
	evicted int
}

// makeRoom evicts stored requests, and says which of the fresh ones fit. After an error it refuses none of them, so
// that the next try considers them all.
func (k *Keeper) makeRoom(ctx context.Context, source string, fresh []model.Rejection) (eviction, error) {
	// A source that is no longer configured keeps nothing.
	limit, maxBody := 0, scheme.MaxBodyLimit
	if s := k.sources()[source]; s != nil {
		limit, maxBody = s.Rejections.Bytes, s.MaxBody
	}
	total, err := k.store.RejectionBytes(ctx, source)
	for _, r := range fresh {
		total += r.Bytes
	}
	if err != nil || total <= limit {
		return eviction{admitted: fresh}, err
	}
	stored, err := k.store.RejectionSizes(ctx, source)
	if err != nil {
		return eviction{admitted: fresh}, err
	}
	all := slices.Concat(stored, fresh)
	var made eviction
	var evicted []int64
	for i, stays := range survivorsOfAnySize(all, limit, maxBody+headerRoom) {
		switch {
		case i < len(stored) && !stays:
			evicted = append(evicted, all[i].ID)
		case i < len(stored):
		case stays:
			made.admitted = append(made.admitted, all[i])
		default:
			made.refused = append(made.refused, all[i])
		}
	}
	if err := k.store.DropRejections(ctx, evicted); err != nil {
		return eviction{admitted: fresh}, err
	}
	made.evicted = len(evicted)
	k.telemetry.RejectionsDropped(source, made.evicted)
	return made, nil
}
