package replaycache_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/replaycache"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/fixture"
)

var errDown = errors.New("the store is down")

// A switchedStore is a real store that can be made to fail.
type switchedStore struct {
	replaycache.Store
	down bool
}

func (s *switchedStore) Accept(ctx context.Context, a model.Arrival) (model.Receipt, error) {
	if s.down {
		return model.Receipt{}, errDown
	}
	return s.Store.Accept(ctx, a)
}

func TestCacheSaysSeenButNeverNew(t *testing.T) {
	redis, store := testenv.NewRedis(t), &switchedStore{Store: fixture.Store(t).Events}
	reports, log := fixture.Telemetry()
	cache := testenv.Must(replaycache.New(redis.URL, store, reports.Cache()))(t)
	var running sync.WaitGroup
	running.Go(func() { cache.Run(t.Context()) })
	t.Cleanup(running.Wait)
	accept := func(id string, down bool) (model.Receipt, error) {
		store.down = down
		return cache.Accept(t.Context(), fixture.Arrival(id))
	}

	// Once it is connected, the cache answers a replay without the store.
	n := 0
	cached := func() bool {
		id := strconv.Itoa(n)
		stored := testenv.Must(accept(id, false))(t)
		replay, err := accept(id, true)
		if err == nil && (replay.Result != model.Replay || replay.ID != stored.ID) {
			t.Fatalf("the cache answered %+v, want a replay of %s", replay, stored.ID)
		}
		return err == nil
	}
	testenv.Eventually(t, "an answer from the cache", cached)

	// A failed commit is not remembered. Entries are saved in order, so a later entry proves that.
	if _, err := accept("failed", true); !errors.Is(err, errDown) {
		t.Fatalf("got %v, want the store's error", err)
	}
	n++
	testenv.Eventually(t, "a later entry", cached)
	if got := testenv.Must(accept("failed", false))(t); got.Result != model.New {
		t.Errorf("the provider's retry got %+v, want a new event", got)
	}

	redis.Kill()
	testenv.Eventually(t, "the loss of the cache to be logged", func() bool {
		if got := testenv.Must(accept("0", false))(t); got.Result != model.Replay {
			t.Fatalf("without the cache, got %+v, want a replay", got)
		}
		return len(log.Lines("the replay cache cannot be used, so the store answers every repeat")) > 0
	})
}
