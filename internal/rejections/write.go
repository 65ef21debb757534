package rejections

import (
	"context"
	"errors"
	"maps"
	"math"
	"time"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/sqlstore"
)

const (
	// writeGap is the least time between two writes of one source.
	writeGap = 200 * time.Millisecond
	// Writing takes a third of the time at most for the sources that have room,
	// and a twentieth for those that a flood has filled.
	roomyRest, crowdedRest = 2, 19
	longestRest            = 10 * time.Second
	writeTimeout           = 10 * time.Second
	// retryFor is how long requests wait for a store that fails to take them.
	retryFor = time.Minute
	// floodBytes of one source's requests waiting at once are taken for a flood.
	floodBytes = 2 << 20
)

// A rest is a pause in the writing of one source.
type rest struct {
	until   time.Time
	crowded bool
}

// rests has the sources that are resting. Each has its own rest, so that a flood
// slows the writing of its own source alone.
type rests map[string]rest

// begin has a source rest after a write that took that long.
func (all rests) begin(source string, took time.Duration, crowded bool) {
	factor := roomyRest
	if crowded {
		factor = crowdedRest
	}
	// The sources of one kind divide that kind's share of the time.
	alike := 1
	for _, other := range all {
		if other.crowded == crowded {
			alike++
		}
	}
	length := min(max(writeGap, took*time.Duration(factor*alike)), longestRest)
	all[source] = rest{until: time.Now().Add(length), crowded: crowded}
}

// Run writes what is kept until ctx ends. Call Flush after that.
func (k *Keeper) Run(ctx context.Context) {
	resting := rests{}
	for {
		maps.DeleteFunc(resting, func(_ string, r rest) bool { return time.Now().After(r.until) })
		waiting := k.queue.sourcesWaiting(math.MaxInt)
		for _, source := range waiting {
			if _, rests := resting[source]; rests || ctx.Err() != nil {
				continue
			}
			start := time.Now()
			// A write that has begun is finished even if a shutdown begins.
			bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
			crowded, _ := k.write(bounded, source) // It logs a failure, and the requests wait for the next try.
			cancel()
			resting.begin(source, time.Since(start), crowded)
		}
		if !k.pause(ctx, len(waiting) == 0) {
			return
		}
	}
}

// pause waits for a request if the keeper is idle, and otherwise for a moment. It
// returns false once ctx has ended.
func (k *Keeper) pause(ctx context.Context, idle bool) bool {
	if idle {
		select {
		case <-ctx.Done():
		case <-k.news:
		}
	} else {
		select {
		case <-ctx.Done():
		case <-time.After(writeGap / 4):
		}
	}
	return ctx.Err() == nil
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
	k.writing.Lock()
	defer k.writing.Unlock()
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
	if unwritten := room.admitted[kept:]; k.mayRetry(source, err) {
		k.queue.putBack(source, unwritten)
	} else {
		k.drop(source, unwritten)
	}
	return crowded, err
}

// drop gives up requests that were taken from the queue.
func (k *Keeper) drop(source string, taken []sqlstore.Rejection) {
	k.queue.release(source, taken)
	k.telemetry.RejectionsDropped(source, len(taken))
}

// mayRetry notes the result of a write, and reports whether it is to be tried again.
func (k *Keeper) mayRetry(source string, err error) bool {
	since, failing := k.failingSince[source]
	switch {
	case err == nil:
	case !failing:
		k.telemetry.Log.Error("rejected requests cannot be kept, and will be tried again", "source", source, "error", err)
		k.failingSince[source] = time.Now()
		return true
	case time.Since(since) < retryFor:
		return true
	}
	delete(k.failingSince, source)
	return false
}

// room is what an eviction has decided.
type room struct {
	// Each fresh request is in one of these.
	admitted, refused []sqlstore.Rejection
	// evicted counts the stored requests that had to go.
	evicted int
}

// makeRoom evicts, and says which of the fresh requests have a place. After an
// error it has refused none, so that all are weighed again.
func (k *Keeper) makeRoom(ctx context.Context, source string, fresh []sqlstore.Rejection) (room, error) {
	limit := (*k.limits.Load())[source].Bytes
	total, err := k.store.RejectionBytes(ctx, source)
	for _, r := range fresh {
		total += r.Bytes
	}
	if err != nil || total <= limit {
		return room{admitted: fresh}, err
	}
	stored, err := k.store.RejectionWeights(ctx, source)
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
