//go:build linux

package torture

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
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
	faults = flag.Int64("faults", 25, "faults for each store")
	events = flag.Int64("events", 10_000, "events for each store, at least")
)

func TestMain(m *testing.M) { checkout.Main(m, "cmd/postern", "examples/ledger") }

func TestTorture(t *testing.T) {
	t.Parallel()
	// Not parallel subtests, of which only as many run as there are cores.
	var both sync.WaitGroup
	for name, shared := range map[string]bool{"SQLite": false, "PostgreSQL": true} {
		both.Go(func() { t.Run(name, func(t *testing.T) { torture(t, shared) }) })
	}
	both.Wait()
}

func torture(t *testing.T, shared bool) {
	start, w := time.Now(), newWorld(t, shared)
	d := &dealer{world: w, random: rand.New(rand.NewPCG(*seed, senders+1)), dealt: map[string]int{}}
	defer func() { d.heal(time.Now().Add(pastLeases)) }()
	// Senders only trickle once they have sent this many events.
	var allowed atomic.Int64
	finish := w.startSenders(&allowed)

	// Faults keep step with deliveries, so that they fall all along the stream.
	between := *events / *faults
	for n := range *faults {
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

	v, repeats := w.verdict()
	for g, breaches := range v {
		t.Errorf("it is not so that %s. Of %d breaches:\n%s", g, len(breaches), strings.Join(breaches[:min(len(breaches), 10)], "\n"))
	}
	w.checkStores()
	t.Logf("seed %d, %s", *seed, time.Since(start).Round(time.Second))
	d.report(repeats)
}

// until heals faults and restarts nodes while it waits.
func (d *dealer) until(what string, done func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(5 * time.Millisecond) {
		d.heal(time.Now())
		if d.tend(); done() {
			return
		}
		if time.Now().After(deadline) {
			d.t.Fatalf("gave up waiting for %s", what)
		}
	}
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

// report fails a run in which something was never tried.
func (d *dealer) report(repeats int) {
	counts := map[string]int64{
		"events acknowledged": d.acknowledged.Load(), "ledger entries": int64(d.record.kept.entries), "rotations": d.deadKey.Load(),
		"repeats recognised": d.tally.repeats.Load(), "forgeries refused": d.tally.forgeries.Load(),
		"API requests admitted": int64(len(d.record.nonces)), "API replays refused": d.tally.apiReplays.Load(),
		"requests without an answer": d.tally.unanswered.Load(), "answers of 503": d.tally.unavailable.Load(),
	}
	for name, n := range d.dealt {
		counts["fault: "+name] = int64(n)
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if fmt.Fprintf(&text, "\n%9d %s", counts[name], name); counts[name] == 0 {
			d.t.Errorf("there were no %s", name)
		}
	}
	d.t.Logf("%s\n%9d events that the app took again, under the same id", &text, repeats)
}
