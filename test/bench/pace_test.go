//go:build linux

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
)

// Events come as fast as they are delivered, for longer than reading payments can be put off.
func BenchmarkPace(b *testing.B) {
	onEachStore(b, func(b *testing.B, r rig) {
		const step, every, reports = 5000, 15 * time.Second, 12
		to := newSink(b)
		g := r.gateway().serve(to)
		unread, start := g.unreadCounter(), time.Now()
		text := "seconds, events delivered, events not yet read into payments"
		for sent, report := step, 1; report <= reports; sent += step {
			g.run(load{connections: 64, events: step, orders: true})
			if to.await(max(1, sent-step)); time.Since(start) > time.Duration(report)*every {
				text += fmt.Sprintf("\n%4.0f %8d %8d", time.Since(start).Seconds(), len(to.times()), unread())
				report++
			}
		}
		start = time.Now()
		g.awaitLedger()
		b.Logf("%s\nall were read %s later; peak %d MiB", text, time.Since(start).Round(100*time.Millisecond), g.memory("VmHWM"))
	})
}

// unreadCounter returns a function that counts the events that wait to be read into payments.
func (g *gateway) unreadCounter() func() int64 {
	b, db, table := g.rig.b, g.open(), "postern_events"
	if g.postgres != nil {
		db.SetMaxIdleConns(0) // The database is dropped after each turn.
		table = "postern.events"
	}
	return func() (n int64) {
		testenv.Check(b, db.QueryRowContext(b.Context(), `SELECT count(*) FROM `+table+` WHERE unread > 0`).Scan(&n))
		return n
	}
}

// awaitLedger returns when no event is left to read, however long that takes.
func (g *gateway) awaitLedger() {
	unread := g.unreadCounter()
	for left := unread(); left > 0; left = unread() {
		// Counting many events takes time from the ledger.
		time.Sleep(min(time.Duration(left)*50*time.Microsecond, 5*time.Second))
		testenv.Eventually(g.rig.b, "the ledger", func() bool { return unread() < left })
	}
}
