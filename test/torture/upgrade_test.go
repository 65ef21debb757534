//go:build linux

package torture

import (
	"errors"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/checkout"
)

// programs are the paths of today's gateway, and of the one that a run begins with. That one may be empty.
type programs struct{ gateway, released string }

func buildPrograms(t *testing.T) programs {
	p, commits := programs{gateway: checkout.Program(t, "postern")}, checkout.ReleasedCommits(t)
	if *clocks {
		p.gateway = buildWithClock(t)
	}
	var err error
	if p.released, err = checkout.BuildRelease(t, commits[len(commits)-1]); errors.Is(err, checkout.ErrNoCommit) {
		t.Log("THIS RUN HAS NO UPGRADE:", err)
	} else {
		testenv.Check(t, err)
	}
	return p
}

// upgrade replaces the gateways one by one under traffic, and then has the apps change to payment messages.
func (d *dealer) upgrade() (heal func()) {
	ctx, old := d.t.Context(), d.sellRaw()
	for _, n := range d.gateways {
		start := n.end(syscall.SIGTERM)
		<-n.exited
		n.program.Store(&d.programs.gateway)
		start()
		d.awaitNodes()
		time.Sleep(500 * time.Millisecond)
	}
	d.reload(func(s *settings) { s.released = false })
	for _, n := range d.gateways {
		d.await("the new destinations", func() bool {
			header := testenv.Header("Authorization", "Bearer "+pullToken+shop)
			probe := request{path: "/pull/shop/pulled/ack", body: `{"receipts":["x"]}`, header: header}
			return d.post(ctx, n, probe).Status == http.StatusOK
		})
	}
	d.openShop()
	// No later event may have an old order announced, and its refund must still be debited.
	for i, o := range old {
		callbacks := d.provider.move(o, "succeeded", "succeeded")
		if i%2 == 0 {
			callbacks = append(callbacks, d.provider.refund(o, o.amount/int64(1+i%4))...)
		}
		d.provider.working.Go(func() { d.provider.tell(ctx, callbacks...) })
	}
	return func() {}
}

// sellRaw makes some paid orders that the apps credit from their raw events.
func (d *dealer) sellRaw() (old []*order) {
	for range 20 {
		o := d.provider.create(shop, 1000+d.random.Int64N(100_000), "usd")
		d.do("an old order", func() { d.provider.tell(d.t.Context(), d.provider.move(o, "succeeded", "succeeded")...) })
		d.record.note(func() {
			d.record.oldOrders++
			for _, books := range d.record.apps {
				books.credit[o.id], books.announcements[o.id] = o.amount, 1
			}
		})
		old = append(old, o)
	}
	return old
}
