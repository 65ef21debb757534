//go:build linux

package torture

import (
	"math/rand/v2"
	"slices"
	"time"
)

const maxActive = 3

// A dealer injects faults in an order that its seed decides, as far as their parts are free.
type dealer struct {
	*world
	random *rand.Rand
	deck   []fault
	decks  int
	active []activeFault
	dealt  map[string]int
	// release, unless it is nil, lets go of what the latest lag has held up.
	release func()
}

type activeFault struct {
	fault
	heal  func()
	until time.Time
}

func (d *dealer) oneOf(nodes []*node) *node { return nodes[d.random.IntN(len(nodes))] }

func (d *dealer) isBusy(part string) bool {
	return slices.ContainsFunc(d.active, func(a activeFault) bool { return slices.Contains(a.parts, part) })
}

// draw takes the first fault whose parts are free. None overtakes a calm one.
func (d *dealer) draw() (f fault, ok bool) {
	awaitsCalm := slices.ContainsFunc(d.active, func(a activeFault) bool { return a.calm && !time.Now().Before(a.until) })
	if awaitsCalm || len(d.active) == maxActive {
		return f, false
	}
	if len(d.deck) == 0 {
		d.shuffle()
	}
	i := slices.IndexFunc(d.deck, func(f fault) bool { return f.calm || !slices.ContainsFunc(f.parts, d.isBusy) })
	if i < 0 || d.deck[i].calm && len(d.active) > 0 {
		return f, false
	}
	f = d.deck[i]
	d.deck = slices.Delete(d.deck, i, i+1)
	return f, true
}

func (d *dealer) inject(f fault) {
	if d.dealt[f.name]++; f.calm {
		d.awaitNodes()
	}
	d.trace("begin " + f.name)
	d.active = append(d.active, activeFault{f, f.inject(), time.Now().Add(f.lasts)})
}

// heal ends the faults that are due to end.
func (d *dealer) heal() {
	for i := len(d.active) - 1; i >= 0; i-- {
		if a := d.active[i]; !time.Now().Before(a.until) && (!a.calm || len(d.active) == 1) {
			d.active = slices.Delete(d.active, i, i+1)
			a.heal()
			d.trace("end " + a.name)
		}
	}
}

// abandon opens the valves that a failed run has left shut.
func (d *dealer) abandon() {
	if d.release != nil {
		d.release()
	}
	for _, a := range d.active {
		if !a.calm {
			a.heal()
		}
	}
}

func (d *dealer) trace(text string) {
	if *verbose {
		d.t.Log(time.Now().Format("15:04:05.000"), text)
	}
}

// until heals faults and restarts nodes while it waits.
func (d *dealer) until(what string, done func() bool) {
	d.await(what, func() bool {
		d.heal()
		return done()
	})
}

// await restarts nodes while it waits.
func (w *world) await(what string, done func() bool) {
	for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if w.tend(); done() {
			return
		}
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// do restarts nodes while some work is done.
func (w *world) do(what string, work func()) {
	done := make(chan struct{}, 1)
	go func() {
		work()
		done <- struct{}{}
	}()
	w.await(what, func() bool { return len(done) > 0 })
}
