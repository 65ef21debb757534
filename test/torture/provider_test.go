//go:build linux

package torture

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A provider plays Stripe for the shop and the kiosk. It keeps its books in the record, and sends callbacks carelessly.
type provider struct {
	*world
	link  *link
	began time.Time
	// open is set once the gateways take payments.
	open atomic.Bool
	// failure is the status of every answer while the provider is down.
	failure atomic.Int64
	// working counts the orders and the callbacks that have not ended.
	working sync.WaitGroup

	sent, dropped, repeated, delayed, forged, lookups atomic.Int64
}

func newProvider(w *world) *provider {
	p := &provider{world: w, began: time.Now()}
	p.link = p.serveAPI()
	w.t.Cleanup(p.working.Wait)
	return p
}

func (p *provider) fail(status int64) (heal func()) {
	p.failure.Store(status)
	return func() { p.failure.Store(0) }
}

func (p *provider) create(source string, amount int64, currency string) *order {
	o := &order{source: source, amount: amount, currency: currency, status: "requires_payment_method"}
	p.record.note(func() {
		o.name, o.created = fmt.Sprint(source, len(p.record.orders)), time.Now()
		o.id, o.changed = "pi_"+o.name, o.created
		p.record.orders, p.record.orderOf[o.id] = append(p.record.orders, o), o
	})
	return o
}

// change changes an order in the books, and returns the callbacks about that.
func (p *provider) change(o *order, edit func() []string) (callbacks []string) {
	p.record.note(func() { callbacks, o.changed = edit(), time.Now() })
	return callbacks
}

func (p *provider) move(o *order, status, kind string) []string {
	return p.change(o, func() []string {
		if o.status = status; o.isPaid() {
			return []string{o.intentEvent(kind), stripeEvent("charge.succeeded", o.charge())}
		}
		return []string{o.intentEvent(kind)}
	})
}

func (p *provider) refund(o *order, amount int64) []string {
	return p.change(o, func() []string {
		o.refunds++
		o.refunded += amount
		refund := fmt.Sprintf(`{"id":"re_%s_%d","object":"refund","payment_intent":%q,"status":"succeeded","amount":%d,"currency":%q}`,
			o.name, o.refunds, o.id, amount, o.currency)
		return []string{stripeEvent("refund.created", refund), stripeEvent("charge.refunded", o.charge())}
	})
}

func (p *provider) dispute(o *order, status string, amount int64, kinds ...string) []string {
	return p.change(o, func() (callbacks []string) {
		o.dispute, o.disputed = status, amount
		for _, kind := range kinds {
			callbacks = append(callbacks, stripeEvent("charge.dispute."+kind, o.disputeObject()))
		}
		return callbacks
	})
}

// sell starts the life of an order, which a seed decides.
func (p *provider) sell(ctx context.Context, seed uint64) {
	if p.open.Load() {
		p.working.Go(func() { p.live(ctx, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func (p *provider) live(ctx context.Context, random *rand.Rand) {
	chance := func(percent int) bool { return random.IntN(100) < percent }
	source := shop
	if chance(35) {
		source = kiosk
	}
	o := p.create(source, 1000+random.Int64N(99_999_000), []string{"usd", "jpy", "kwd"}[random.IntN(3)])
	step := func(callbacks []string) {
		p.scatter(ctx, o, random, callbacks)
		if source == shop && chance(4) {
			p.forge(ctx, o, random)
		}
		time.Sleep(time.Duration(random.IntN(1+random.IntN(3000))) * time.Millisecond)
	}
	if chance(60) {
		step(p.move(o, "requires_payment_method", "created"))
	}
	switch n := random.IntN(100); {
	case n < 5:
		return
	case n < 15:
		step(p.move(o, "canceled", "canceled"))
		return
	case n < 30:
		step(p.move(o, "processing", "processing"))
	}
	step(p.move(o, "succeeded", "succeeded"))
	left := o.amount
	for left > 100 && chance(25) {
		part := 1 + random.Int64N(left/2)
		left -= part
		step(p.refund(o, part))
	}
	switch n := random.IntN(100); {
	case n < 10:
		step(p.refund(o, left))
	case n < 35:
		if chance(30) {
			left = 1 + random.Int64N(left)
		}
		step(p.dispute(o, "needs_response", left, "created", "funds_withdrawn"))
		if chance(80) {
			step(p.dispute(o, []string{"won", "lost"}[random.IntN(2)], left, "closed"))
		}
	}
}

// scatter drops, repeats and delays callbacks. Each travels alone, so they also overtake each other.
func (p *provider) scatter(ctx context.Context, o *order, random *rand.Rand, callbacks []string) {
	dropsAll := random.IntN(100) < 4
	for _, body := range callbacks {
		if dropsAll || random.IntN(100) < 3 {
			p.dropped.Add(1)
			p.record.note(func() { o.needsSync = true })
			continue
		}
		p.later(ctx, o, random, body)
		if random.IntN(100) < 10 {
			p.repeated.Add(1)
			p.later(ctx, o, random, body)
		}
	}
}

func (p *provider) later(ctx context.Context, o *order, random *rand.Rand, body string) {
	var delay time.Duration
	if random.IntN(100) < 25 {
		p.delayed.Add(1)
		delay = time.Duration(random.IntN(4000)) * time.Millisecond
	}
	p.working.Go(func() {
		time.Sleep(delay)
		p.tell(ctx, body)
		p.record.note(func() { o.changed = time.Now() })
	})
}

// tell sends callbacks in order, each until it is acknowledged. None is ever resent after that.
func (p *provider) tell(ctx context.Context, callbacks ...string) {
	s := p.newSender(rand.Uint64(), 0)
	for _, body := range callbacks {
		for p.failure.Load() == http.StatusServiceUnavailable && ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond)
		}
		s.insist(ctx, p.gateways, func() request {
			now := time.Now()
			return request{path: "/hooks/" + sourceOf(body), body: body, at: now, header: stripeHeader(shopSecret, now, body)}
		})
		p.sent.Add(1)
	}
}

// forge is the work of a thief who has the signing secret. The order may or may not be paid, now or later.
func (p *provider) forge(ctx context.Context, o *order, random *rand.Rand) {
	forgeries := []string{
		o.forgery(o.id, o.amount), o.forgery(o.id, 10*o.amount), o.forgery(o.id, o.amount/2), o.forgery(o.id+"_made_up", o.amount),
	}
	p.forged.Add(1)
	p.later(ctx, o, random, forgeries[random.IntN(len(forgeries))])
}

// rob has the thief go for the latest orders.
func (p *provider) rob() (heal func()) {
	var latest []*order
	p.record.note(func() { latest = p.record.orders[max(p.record.oldOrders, len(p.record.orders)-30):] })
	for i, o := range latest {
		if o.source == shop {
			p.forge(p.t.Context(), o, rand.New(rand.NewPCG(*seed, uint64(i))))
		}
	}
	return func() {}
}
