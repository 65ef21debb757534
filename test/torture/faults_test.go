//go:build linux

package torture

import (
	"net/http"
	"strings"
	"syscall"
	"time"
)

// A lease lasts for the default timeout and 30 seconds.
const pastLeases = 50 * time.Second

// A fault lasts until it is healed. Only one at a time has a part.
type fault struct {
	name   string
	parts  []string
	inject func() (heal func())
	lasts  time.Duration
	// A calm fault begins and ends while no other is active, because an operator needs a working system for it.
	calm bool
}

// shuffle makes a deck with every kind of fault.
func (d *dealer) shuffle() {
	add := func(name, part string, inject func() func()) {
		lasts := time.Duration(100+d.random.IntN(900)) * time.Millisecond
		if d.random.IntN(10) == 0 {
			// Longer than a commit is waited for, and a frozen node keeps its locks.
			lasts = patience
		}
		d.deck = append(d.deck, fault{name: name, parts: []string{part}, inject: inject, lasts: lasts})
	}
	onNode := func(name string, nodes []*node, inject func(*node) func()) {
		n := d.oneOf(nodes)
		add(name, n.name, func() func() { return inject(n) })
	}
	calmly := func(name string, lasts time.Duration, inject func() func()) {
		d.deck = append(d.deck, fault{name: name, inject: inject, lasts: lasts, calm: true})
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
		onNode("limit a gateway's files", d.gateways, func(n *node) func() { return n.limitFiles(full) })
		onNode("limit a ledger's files", d.ledgers, func(n *node) func() { return n.limitFiles(full / 8) })
	} else {
		onLink("PostgreSQL", d.postgresLink)
		add("crash PostgreSQL", "PostgreSQL", func() func() {
			d.crashPostgres()
			return d.postgres.Start
		})
		add("limit PostgreSQL's files", "PostgreSQL", func() func() {
			d.postgres.FillDisk(full / 8)
			return func() {
				d.crashPostgres()
				d.postgres.Start()
			}
		})
	}
	if !d.settings.released {
		d.addNewer(add, calmly)
	}
	d.random.Shuffle(len(d.deck), func(i, j int) { d.deck[i], d.deck[j] = d.deck[j], d.deck[i] })
	if d.settings.released {
		d.deck = append(d.deck[:max(3, min(len(d.deck), int(*faults/20)))], fault{name: "upgrade", inject: d.upgrade, calm: true})
		return
	}
	switch d.decks++; d.decks % 4 {
	case 1:
		// It comes last, so that a short run waits for these leases and for those of killed nodes at the same time.
		d.deck = append(d.deck, d.encrypt(true), d.longFreeze())
	case 2:
		d.deck = append(d.deck, d.encrypt(false))
	}
}

// addNewer adds the faults that the released version was not made for.
func (d *dealer) addNewer(add func(name, part string, inject func() func()), calmly func(string, time.Duration, func() func())) {
	add("take the provider down", "provider", func() func() { return d.provider.fail(http.StatusServiceUnavailable) })
	add("throttle the provider's API", "provider", func() func() { return d.provider.fail(http.StatusTooManyRequests) })
	add("stall the link to the provider", "provider", d.provider.link.stall)
	add("sign with the stolen secret", "thief", d.provider.rob)
	add("kill consumers that hold leases", "consumers", d.consumers.kill)
	if d.disk != nil {
		add("fill the disk", "PostgreSQL", d.fillDisk)
	}
	// A clock that is ahead stays so for a while, because nodes look at it only once a second.
	stepBothWays := func(whose, part string, set func(time.Duration)) {
		ahead, back := d.clockStep(), -d.clockStep()
		calmly("step "+whose+" clock forwards, then back", 2*time.Second, func() func() {
			heal := d.stepClock(ahead, set)
			time.Sleep(1500 * time.Millisecond)
			return heal
		})
		add("step "+whose+" clock back, then forwards", part, func() func() { return d.stepClock(back, set) })
	}
	if n := d.oneOf(d.gateways); *clocks {
		stepBothWays("a gateway's", n.name, n.setClock)
	}
	if d.postgres != nil {
		stepBothWays("PostgreSQL's", "PostgreSQL", d.setPostgresClock)
	}
	calmly("damage a payload", 0, d.damagePayload)
	calmly("damage a message", 0, d.damageMessage)
	calmly("damage a payment", 0, d.damagePayment)
	calmly("drop a refund's callbacks", 0, d.hideRefund)
	calmly("erase an order", 0, d.erase)
	// These copy the whole store, so a long run can afford only some.
	lasts := time.Duration(2000+d.random.IntN(2000)) * time.Millisecond
	if d.decks%2 == 0 {
		calmly("restore a backup", lasts, d.backUp)
	}
	if d.postgres != nil {
		calmly("fail over to a lagging standby", lasts, d.lag)
	}
}

// fillDisk leaves no free block under the stores. PostgreSQL may stop then, and an operator starts it again.
func (d *dealer) fillDisk() (heal func()) {
	free := d.disk.Fill()
	return func() {
		if free(); d.postgres != nil {
			d.crashPostgres()
			d.postgres.Start()
		}
	}
}

func (d *dealer) encrypt(on bool) fault {
	return fault{name: "switch encryption", parts: []string{"files"}, inject: func() func() {
		return d.reload(func(s *settings) { s.encrypted = on })
	}}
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
