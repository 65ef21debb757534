package rejections

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
)

const (
	writeTimeout = 10 * time.Second
	// retryFor is how long requests wait for a store that fails to take them.
	retryFor = time.Minute
	// floodBytes of one source's requests waiting at once are taken for a flood.
	floodBytes = 2 << 20
)

// A writing is the lock that keeps two evictions from each counting on the same
// room of one source.
type writing struct {
	sync.Mutex
	// failingSince is zero unless the last write failed.
	failingSince time.Time
}

// lock returns a source's writing, locked.
func (k *Keeper) lock(source string) *writing {
	k.mu.Lock()
	w := k.writings[source]
	if w == nil {
		w = new(writing)
		k.writings[source] = w
	}
	k.mu.Unlock()
	w.Lock()
	return w
}

// CatchUp is Flush for an operator who is about to look. It leaves a flooded
// source to its own pace, or looking would be slow, and would slow the store.
func (k *Keeper) CatchUp(ctx context.Context) error { return k.flush(ctx, floodBytes) }

// Flush writes all that waits.
func (k *Keeper) Flush(ctx context.Context) error { return k.flush(ctx, math.MaxInt) }

func (k *Keeper) flush(ctx context.Context, mostBytes int) (err error) {
	for _, source := range k.queue.sourcesWaiting(mostBytes) {
		_, failure := k.write(ctx, source)
		err = errors.Join(err, failure)
	}
	return err
}

// write stores one source's waiting requests, and reports whether any request
// was evicted or found no room. Those that the store fails to take wait again.
func (k *Keeper) write(ctx context.Context, source string) (crowded bool, err error) {
	w := k.lock(source)
	defer w.Unlock()
	fresh := k.queue.take(source)
	if len(fresh) == 0 {
		return false, nil
	}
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

// drop gives up requests that were taken from the queue.
func (k *Keeper) drop(source string, taken []model.Rejection) {
	k.queue.release(source, taken)
	k.telemetry.RejectionsDropped(source, len(taken))
}

// mayRetry notes the result of a write, and reports whether it is to be tried again.
func (k *Keeper) mayRetry(w *writing, source string, err error) bool {
	switch {
	case err == nil:
	case w.failingSince.IsZero():
		k.telemetry.Log.Error("rejected requests cannot be kept, and will be tried again", "source", source, "error", err)
		w.failingSince = time.Now()
		return true
	case time.Since(w.failingSince) < retryFor:
		return true
	}
	w.failingSince = time.Time{}
	return false
}

// room is what an eviction has decided.
type room struct {
	// Each fresh request is in one of these.
	admitted, refused []model.Rejection
	// evicted counts the stored requests that had to go.
	evicted int
}

// makeRoom evicts, and says which of the fresh requests have a place. After an
// error it has refused none, so that all are weighed again.
func (k *Keeper) makeRoom(ctx context.Context, source string, fresh []model.Rejection) (room, error) {
	limit := (*k.limits.Load())[source].Bytes
	total, err := k.store.RejectionBytes(ctx, source)
	for _, r := range fresh {
		total += r.Bytes
	}
	if err != nil || total <= limit {
		return room{admitted: fresh}, err
	}
	stored, err := k.store.RejectionSizes(ctx, source)
	if err != nil {
		return room{admitted: fresh}, err
	}
	maxBody := scheme.LargestBody
	if s := k.sources()[source]; s != nil {
		maxBody = s.MaxBody
	}
	all := append(stored, fresh...) //nolint:gocritic // Only its start is read as stored.
	var made room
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
		return room{admitted: fresh}, err
	}
	made.evicted = len(evicted)
	k.telemetry.RejectionsDropped(source, made.evicted)
	return made, nil
}
