package antireplay_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/noncetest"
)

func memory(t testing.TB, c antireplay.MemoryConfig) antireplay.Store {
	return testenv.Must(antireplay.NewMemory(c))(t)
}

func TestMemoryConformance(t *testing.T) {
	noncetest.Run(t, func(t *testing.T) noncetest.Subject {
		fresh := func() antireplay.Store { return memory(t, antireplay.MemoryConfig{}) }
		return noncetest.Subject{Store: fresh(), Restart: fresh}
	})
}

func TestFullStoreRefusesAndEvictsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := config(t)
		c.Store = memory(t, antireplay.MemoryConfig{Capacity: 3})
		s := serve(t, c)
		for range 3 {
			a := newCall(0)
			for _, one := range []call{a, newCall(0), newCall(0)} {
				s.want(one.request(), 200, "")
			}
			s.want(newCall(0).request(), 503, "unavailable")
			s.want(a.request(), 409, "replay")
			a.keyID, a.secret = "support-1", secret+"!"
			s.want(a.request(), 200, "")
			time.Sleep(6*time.Minute + time.Second)
		}
	})
}

func TestRestartGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := config(t)
		ordinary, ahead := newCall(0), newCall(time.Minute)
		for waitOut, aheadStatus := range map[bool]int{false: 200, true: 503} {
			c.Store = memory(t, antireplay.MemoryConfig{WaitOutDrift: waitOut})
			s := serve(t, c)
			s.want(ordinary.request(), 503, "unavailable")
			s.want(ahead.request(), aheadStatus, map[int]string{503: "unavailable"}[aheadStatus])
			s.want(newCall(time.Minute).request(), 200, "")
		}
	})
}

// With any mix of windows, waits and capacity, no request is accepted twice, and an unexpired nonce gives ErrReplay.
func TestRandomClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, store := rand.New(rand.NewPCG(1, 2)), memory(t, antireplay.MemoryConfig{Capacity: 40})
		var admitted []antireplay.Nonce
		for i := range 20_000 {
			time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
			lifetime := time.Duration(1+random.IntN(20)) * time.Second
			if n := noncetest.Nonce(strconv.Itoa(i), lifetime); store.Claim(t.Context(), n) == nil {
				admitted = append(admitted, n)
			}
			old := admitted[max(0, len(admitted)-1-random.IntN(100))]
			live := !time.Now().After(old.Expires)
			old.Expires = old.SignedAt.Add(time.Hour)
			if err := store.Claim(t.Context(), old); err == nil || live && !errors.Is(err, antireplay.ErrReplay) {
				t.Fatalf("step %d: a replay got %v; live: %v", i, err, live)
			}
		}
		if len(admitted) < 5000 || len(admitted) == 20_000 {
			t.Errorf("%d were admitted; the store should be full at times, and recover", len(admitted))
		}
	})
}

func heapMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// BenchmarkMemoryFootprint keeps a million nonces live, on the real clock with a short lifetime. It measures the heap
// after each of many lifetimes.
func BenchmarkMemoryFootprint(b *testing.B) {
	const live, seconds, lifetimes = 1_000_000, 3, 12
	for b.Loop() {
		before, store := heapMiB(), memory(b, antireplay.MemoryConfig{Capacity: 2 * live})
		var weights []float64
		for second := range seconds * lifetimes {
			time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
			n := noncetest.Nonce("", (seconds-1)*time.Second)
			for i := range live/seconds + 1 {
				n.Value = strconv.Itoa(second*live + i)
				testenv.Check(b, store.Claim(b.Context(), n))
			}
			if second%seconds == seconds-1 {
				weights = append(weights, heapMiB()-before)
			}
		}
		b.ReportMetric(weights[0], "MiB-first")
		b.ReportMetric(weights[lifetimes/2], "MiB-middle")
		b.ReportMetric(weights[lifetimes-1], "MiB-last")
		runtime.KeepAlive(store)
	}
}
