package store_test

import (
	"time"

	"github.com/postern/postern/internal/model"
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
