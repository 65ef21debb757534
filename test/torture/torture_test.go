//go:build linux

package torture

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/checkout"
)

var (
	seed   = flag.Uint64("seed", 1, "decides the faults and the traffic, though not their timing")
	faults = flag.Int64("faults", 1, "faults for each store, at least; a run always has every kind of fault once")
	events = flag.Int64("events", 6_000, "events for each store, at least")
	// The build for it compiles all of Go's library again, which a short run cannot afford.
	clocks     = flag.Bool("clocks", false, "also step the gateways' clocks")
	lookupWait = flag.Duration("lookup-wait", 2*time.Minute, "how long the books may take to agree once the queues are empty")
	verbose    = flag.Bool("timeline", false, "log when each fault begins and ends")
)

func TestMain(m *testing.M) {
	testenv.RerunWithMounts()
	checkout.Main(m, "cmd/postern", "examples/ledger")
}

func TestTorture(t *testing.T) {
	t.Parallel()
	p := buildPrograms(t)
	// Not parallel subtests, of which only as many run as there are cores.
	var both sync.WaitGroup
	for name, shared := range map[string]bool{"SQLite": false, "PostgreSQL": true} {
		both.Go(func() { t.Run(name, func(t *testing.T) { torture(t, shared, p) }) })
	}
	both.Wait()
}

func torture(t *testing.T, shared bool, p programs) {
	start, w := time.Now(), newWorld(t, shared, p)
	if w.disk == nil {
		t.Log("THE DISK IS NEVER REALLY FULL in this run, because this system does not let the test mount a file system")
	}
	d := &dealer{world: w, random: rand.New(rand.NewPCG(*seed, senders+1)), dealt: map[string]int{}}
	defer d.abandon()
	// Senders only trickle once they have sent this many events.
	var allowed atomic.Int64
	finish := w.startSenders(&allowed)

	// Faults keep step with deliveries, so that they fall all along the stream.
	const aboutOneDeck = 45
	between := *events / max(*faults, aboutOneDeck)
	for n := int64(0); n < *faults || d.decks == 0 || d.decks == 1 && len(d.deck) > 0; n++ {
		allowed.Store((n + 2) * between)
		var next fault
		d.until(fmt.Sprintf("fault %d", n+1), func() (ok bool) {
			if w.app.taken.Load() >= (n+1)*between {
				next, ok = d.draw()
			}
			return ok
		})
		allowed.Store(w.acknowledged.Load() + between)
		time.Sleep(time.Duration(d.random.IntN(100)) * time.Millisecond)
		d.inject(next)
	}
	d.until("the end of the faults", func() bool { return len(d.active) == 0 && w.acknowledged.Load() >= *events })
	d.until("a rotation each way", func() bool { return w.deadKey.Load() > firstKey })
	d.until("the senders", finish)
	d.do("the provider", w.provider.working.Wait)
	d.trace("the senders have finished")

	v, repeats := w.verdict()
	for g, breaches := range v {
		t.Errorf("it is not so that %s. Of %d breaches:\n%s", g, len(breaches), strings.Join(breaches[:min(len(breaches), 10)], "\n"))
	}
	w.checkStores()
	t.Logf("seed %d, %s", *seed, time.Since(start).Round(time.Second))
	d.report(repeats)
}

// startSenders returns a function that has them finish, and reports whether they have.
func (w *world) startSenders(allowed *atomic.Int64) (finish func() bool) {
	ctx := w.t.Context()
	sending, stop := context.WithCancel(ctx)
	var all sync.WaitGroup
	w.t.Cleanup(all.Wait)
	for number := range uint64(senders) {
		all.Go(func() {
			for s := w.newSender(*seed, number); sending.Err() == nil; s.act(ctx) {
				if w.acknowledged.Load() > allowed.Load() {
					time.Sleep(time.Duration(rand.IntN(1000)) * time.Millisecond)
				}
			}
		})
	}
	all.Go(func() {
		for s := w.newSender(*seed, senders); sending.Err() == nil; time.Sleep(2 * time.Second) {
			s.rotate(sending)
		}
	})
	var finished atomic.Bool
	go func() {
		all.Wait()
		finished.Store(true)
	}()
	return func() bool {
		stop()
		return finished.Load()
	}
}

// checkStores looks for damage that no sender or app would have seen yet.
func (w *world) checkStores() {
	for _, n := range w.nodes() {
		n.kill()
	}
	if w.postgres != nil {
		w.crashPostgres()
		return
	}
	for _, store := range []string{w.inbox, w.books} {
		var result string
		if testenv.Check(w.t, w.open(store).QueryRowContext(w.t.Context(), `PRAGMA integrity_check`).Scan(&result)); result != "ok" {
			w.t.Errorf("%s: %s", store, result)
		}
	}
}
