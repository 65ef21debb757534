//go:build linux

package torture

import (
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	maxActive = 3
	// A lease lasts for the default timeout and 30 seconds.
	pastLeases = 50 * time.Second
)

// A fault lasts until it is healed. Only one at a time has a part.
type fault struct {
	name   string
	parts  []string
	inject func() (heal func())
	lasts  time.Duration
}

// A dealer injects faults in an order that its seed decides, as far as their parts are free.
type dealer struct {
	*world
	random *rand.Rand
	deck   []fault
	decks  int
	active []activeFault
	dealt  map[string]int
}

type activeFault struct {
	fault
	heal  func()
	until time.Time
}

func (d *dealer) oneOf(nodes []*node) *node { return nodes[d.random.IntN(len(nodes))] }

// shuffle makes a deck with every kind of fault.
func (d *dealer) shuffle() {
	add := func(name, part string, inject func() func()) {
		lasts := time.Duration(100+d.random.IntN(900)) * time.Millisecond
		if d.random.IntN(10) == 0 {
			// Longer than a commit is waited for, and a frozen node keeps its locks.
			lasts = patience
		}
		d.deck = append(d.deck, fault{name, []string{part}, inject, lasts})
	}
	onNode := func(name string, nodes []*node, inject func(*node) func()) {
		n := d.oneOf(nodes)
		add(name, n.name, func() func() { return inject(n) })
	}
	onLink := func(name string, l *link) {
		add("cut the link to "+name, l.address, l.cut)
		add("stall the link to "+name, l.address, l.stall)
	}
	full, concurrency := d.random.Uint64N(24<<20), 8+d.random.IntN(57)

	for range 2 {
		onNode("kill a gateway", d.gateways, (*node).kill)
		onNode("kill a ledger", d.ledgers, (*node).kill)
	}
	onNode("stop a gateway", d.gateways, func(n *node) func() { return n.end(syscall.SIGTERM) })
	onNode("freeze a gateway", d.gateways, (*node).freeze)
	onNode("freeze a ledger", d.ledgers, (*node).freeze)
	add("reload", "files", func() func() { return d.reload(func(s *settings) { s.concurrency = concurrency }) })
	add("pause by a reload", "files", func() func() { return d.reload(func(s *settings) { s.paused = true }) })
	add("restart Redis", "Redis", func() func() {
		d.redis.Kill()
		return d.redis.Start
	})
	add("fail every attempt", "app", func() func() { return d.app.fail(100) })
	add("fail some attempts", "app", func() func() { return d.app.fail(30) })
	add("hang the app", "app", d.app.busy.shut)
	add("never answer a few attempts", "app", func() func() { return d.app.ignore(4) })
	onLink("a gateway", d.oneOf(d.gateways).link)
	onLink("the app", d.app.link)
	onLink("Redis", d.redisLink)
	if d.postgres == nil {
		onNode("fill a gateway's disk", d.gateways, func(n *node) func() { return n.fillDisk(full) })
		onNode("fill a ledger's disk", d.ledgers, func(n *node) func() { return n.fillDisk(full / 8) })
	} else {
		onLink("PostgreSQL", d.postgresLink)
		add("crash PostgreSQL", "PostgreSQL", func() func() {
			d.crashPostgres()
			return d.postgres.Start
		})
		add("fill PostgreSQL's disk", "PostgreSQL", func() func() {
			d.postgres.FillDisk(full / 8)
			return func() {
				d.crashPostgres()
				d.postgres.Start()
			}
		})
	}
	d.random.Shuffle(len(d.deck), func(i, j int) { d.deck[i], d.deck[j] = d.deck[j], d.deck[i] })
	if d.decks++; d.decks%5 == 1 {
		d.deck = slices.Insert(d.deck, 3, d.longFreeze())
	}
}

// longFreeze holds the app for a moment first, so that the gateway has leases.
func (d *dealer) longFreeze() fault {
	gateway, ledger := d.oneOf(d.gateways), d.oneOf(d.ledgers)
	return fault{name: "freeze nodes past their leases", parts: []string{gateway.name, ledger.name}, lasts: pastLeases,
		inject: func() func() {
			if !d.isBusy("app") {
				defer d.app.busy.shut()()
				time.Sleep(300 * time.Millisecond)
			}
			thawGateway, thawLedger := gateway.freeze(), ledger.freeze()
			return func() {
				thawGateway()
				thawLedger()
			}
		}}
}

func (d *dealer) reload(change func(*settings)) (heal func()) {
	d.configure(change)
	for _, n := range d.gateways {
		if n.serving {
			n.signal(syscall.SIGHUP)
		}
	}
	return func() { d.configure(func(s *settings) { s.paused = false }) }
}

func (w *world) crashPostgres() {
	if w.postgres.Crash(); strings.Contains(w.postgres.Log(), "deadlock detected") {
		w.t.Error(w.postgres.Log())
	}
}

func (d *dealer) isBusy(part string) bool {
	return slices.ContainsFunc(d.active, func(a activeFault) bool { return slices.Contains(a.parts, part) })
}

// draw takes the first fault whose parts are free.
func (d *dealer) draw() (f fault, ok bool) {
	if len(d.deck) == 0 {
		d.shuffle()
	}
	i := slices.IndexFunc(d.deck, func(f fault) bool { return !slices.ContainsFunc(f.parts, d.isBusy) })
	if i < 0 || len(d.active) == maxActive {
		return f, false
	}
	f = d.deck[i]
	d.deck = slices.Delete(d.deck, i, i+1)
	return f, true
}

func (d *dealer) inject(f fault) {
	d.dealt[f.name]++
	d.active = append(d.active, activeFault{f, f.inject(), time.Now().Add(f.lasts)})
}

// heal ends the faults that are due to end by then.
func (d *dealer) heal(by time.Time) {
	active := d.active
	d.active = nil
	for _, a := range active {
		if by.Before(a.until) {
			d.active = append(d.active, a)
		} else {
			a.heal()
		}
	}
}
