package store_test

import (
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/testenv"
)

func testBars(f *fixture) {
	ctx, now, counter := f.Context(), f.clock.Now(), model.Counter{Subject: "shop", Series: "new"}
	start := now.Truncate(time.Hour).Add(-24 * time.Hour)
	since := start.Add(30 * time.Minute)
	at := func(t time.Time) model.DatedCounter { return model.DatedCounter{Counter: counter, At: t} }
	testenv.Check(f, f.store.Counters.AddCounts(ctx, model.CounterUpdate{
		Counts:    map[model.Counter]int64{counter: 1},
		Backdated: map[model.DatedCounter]int64{at(now): 2, at(since): 4, at(since.Add(-time.Second)): 8},
	}, time.Second))
	testenv.Check(f, f.store.PruneHistory(ctx))
	steps := map[int]int64{}
	for _, bar := range testenv.Must(f.store.Counters.Bars(ctx, start, since, time.Hour))(f) {
		steps[bar.Index] += bar.N
	}
	equal(f, "the steps", steps, map[int]int64{0: 4, 24: 3})
}

func testPruningCounts(f *fixture) {
	ctx, counter := f.Context(), model.Counter{Subject: "shop", Series: "new"}
	old := map[model.DatedCounter]int64{}
	for minutes := range 4 * db.SweepRows {
		old[model.DatedCounter{Counter: counter, At: f.clock.Now().Add(-time.Duration(minutes) * time.Minute)}] = 1
	}
	testenv.Check(f, f.store.Counters.AddCounts(ctx, model.CounterUpdate{Backdated: old}, time.Second))
	f.clock.Sleep(9 * 24 * time.Hour)
	now := f.clock.Now()
	testenv.Check(f, f.store.Counters.AddCounts(ctx, model.CounterUpdate{Counts: map[model.Counter]int64{counter: 1}}, time.Second))

	if deleted := testenv.Must(f.store.Counters.PruneSome(ctx))(f); deleted == 0 || deleted > 2*db.SweepRows {
		f.Errorf("one transaction deleted %d counts", deleted)
	}
	testenv.Check(f, f.store.PruneHistory(ctx))
	if first := testenv.Must(f.store.Counters.FirstCount(ctx))(f); first.Before(now) {
		f.Errorf("the oldest count is from %s, want only the one from %s", first, now)
	}
}
