//go:build linux

package torture

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"sync"
	"time"
)

// A guarantee is one thing that the checker asserts.
type guarantee string

const (
	delivered     guarantee = "every acknowledged event is delivered"
	noForgery     guarantee = "no forged event is delivered"
	oneID         guarantee = "each event has one id, and no other has it"
	inOrder       guarantee = "a payment's events are first taken in order"
	exactBalances guarantee = "balances are exact"
	nonceOnce     guarantee = "no nonce is admitted twice"
	rightAnswer   guarantee = "what is genuine is not refused, and no repeat or forgery is new"
	booksAgree    guarantee = "each app's books agree with the provider's"
	neverUnpaid   guarantee = "no order ever has more credit than was paid"
	debitedOnce   guarantee = "no refund or dispute is ever debited twice"
	paidOnce      guarantee = "each paid order is announced once"
	voidReceipts  guarantee = "a receipt ends its own lease, and no other"
)

// An event is the step-th of a payment. It is sent once the one before it has been
// acknowledged.
type event struct{ payment, step int }

// A sending is the life of an event at its sender. Acknowledged is zero until the first 200.
type sending struct {
	size                int
	began, acknowledged time.Time
}

// A period has no end while it lasts.
type period struct{ from, to time.Time }

type periods []period

// touch reports whether some period has a moment between two times. The second is zero if it has not come yet.
func (ps periods) touch(from, to time.Time) bool {
	return slices.ContainsFunc(ps, func(p period) bool {
		return (to.IsZero() || !to.Before(p.from)) && (p.to.IsZero() || !from.After(p.to))
	})
}

// An admission is an API request that has reached the app. The first digit of its nonce is the index of its API.
type admission struct {
	nonce string
	at    time.Time
}

// A renewal is an answer that calls an event new, although the event had been acknowledged.
type renewal struct {
	event
	at time.Time
}

type digest [sha256.Size]byte

// A receipt is one attempt at the app, which took it or failed.
type receipt struct {
	body  digest
	id    string
	taken bool
}

// books are a ledger's balances in wei, and the numbers of its deposits and entries.
type books struct {
	balances [accounts]big.Int
	deposits int
	entries  int
}

// A record is all that the checker knows. Nothing in it comes from Postern's
// tables, logs or metrics.
type record struct {
	mu sync.Mutex

	// The senders saw these.
	signed   map[digest]event
	sent     map[event]*sending
	renewals []renewal
	owed     books
	// breaches are those that show at once.
	breaches verdict

	// The provider's books, oldest order first.
	orders  []*order
	orderOf map[string]*order
	// oldOrders counts those that were paid under the released version.
	oldOrders int

	// The store has forgotten the commits of the losses. During the clockSteps, a clock was wrong.
	losses, clockSteps periods

	// The apps saw these.
	receipts []receipt
	nonces   []admission
	kept     books
	apps     [len(appNames)]appBooks
}

func newRecord() *record {
	r := &record{signed: map[digest]event{}, sent: map[event]*sending{}, orderOf: map[string]*order{}, breaches: verdict{}}
	for i := range r.apps {
		r.apps[i] = appBooks{
			seen: map[string]bool{}, credit: map[string]int64{}, announcements: map[string]int{}, history: map[string]string{},
		}
	}
	return r
}

// begin starts a period, and returns the function that ends it.
func (r *record) begin(among *periods) (end func() period) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := len(*among)
	*among = append(*among, period{from: time.Now()})
	return func() period {
		r.mu.Lock()
		defer r.mu.Unlock()
		(*among)[i].to = time.Now()
		return (*among)[i]
	}
}

// since reports whether one of the periods has had a moment since a time.
func (r *record) since(among *periods, from time.Time) (touched bool) {
	r.note(func() { touched = among.touch(from, time.Now()) })
	return touched
}

// mayBeLost reports whether an event was committed in a period that the store has forgotten.
func (r *record) mayBeLost(e event) bool {
	s := r.sent[e]
	return s != nil && r.losses.touch(s.began, s.acknowledged)
}

func (r *record) note(add func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	add()
}

// A verdict lists the breaches of each guarantee that was broken.
type verdict map[guarantee][]string

func (v verdict) breach(g guarantee, text string) { v[g] = append(slices.Clip(v[g]), text) }

// check needs the senders to have finished. It also counts the events that the
// app took more than once, which it may.
func (r *record) check() (v verdict, repeats int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	v = maps.Clone(r.breaches)
	taken := r.checkReceipts(v)
	for e, s := range r.sent {
		if taken[e] == 0 && !s.acknowledged.IsZero() {
			v.breach(delivered, fmt.Sprintf("%+v never came", e))
		} else if taken[e] > 1 {
			repeats++
		}
	}
	r.checkRenewals(v)
	r.checkBooks(v)
	r.checkNonces(v)
	r.checkOrders(v, func(*order) bool { return true })
	return v, repeats
}

// checkRenewals lets an event be new once more for each loss that it may have been part of.
func (r *record) checkRenewals(v verdict) {
	times := map[event]int{}
	for _, again := range r.renewals {
		times[again.event]++
		allowed := 0
		for _, loss := range r.losses {
			if r.mayBeLost(again.event) && (periods{loss}).touch(r.sent[again.event].began, again.at) {
				allowed++
			}
		}
		if times[again.event] > allowed {
			v.breach(rightAnswer, fmt.Sprintf("%+v was new again", again.event))
		}
	}
}

// checkNonces allows the two replays that the manual names: of a nonce that the store has forgotten, and of one that
// has expired in Redis but not by a gateway's wrong clock.
func (r *record) checkNonces(v verdict) {
	admitted := map[string]time.Time{}
	for _, a := range r.nonces {
		last, again := admitted[a.nonce]
		admitted[a.nonce] = a.at
		excused := r.losses.touch(last.Add(-patience), last)
		if apiNames[a.nonce[0]-'0'] == "shared" {
			excused = r.clockSteps.touch(last.Add(-patience), last) || r.clockSteps.touch(a.at.Add(-patience), a.at)
		}
		if again && !excused {
			v.breach(nonceOnce, a.nonce+" came again")
		}
	}
}

func (r *record) checkReceipts(v verdict) (taken map[event]int) {
	taken = map[event]int{}
	idOf, eventOf := map[event]string{}, map[string]event{}
	for _, got := range r.receipts {
		e, genuine := r.signed[got.body]
		if !genuine {
			v.breach(noForgery, got.id+" has a body that no sender signed")
			continue
		}
		if id, seen := idOf[e]; seen && id != got.id {
			v.breach(oneID, fmt.Sprintf("%+v came as %s and as %s", e, id, got.id))
		}
		if other, seen := eventOf[got.id]; seen && other != e {
			v.breach(oneID, fmt.Sprintf("%s names both %+v and %+v", got.id, other, e))
		}
		if idOf[e], eventOf[got.id] = got.id, e; !got.taken {
			continue
		}
		before := event{e.payment, e.step - 1}
		if taken[e]++; taken[e] == 1 && e.step > 0 && taken[before] == 0 && !r.mayBeLost(before) {
			v.breach(inOrder, fmt.Sprintf("%+v was taken before the event that it follows", e))
		}
	}
	return taken
}

func (r *record) checkBooks(v verdict) {
	for account := range accounts {
		if got, want := &r.kept.balances[account], &r.owed.balances[account]; got.Cmp(want) != 0 {
			v.breach(exactBalances, fmt.Sprintf("account %d has %s wei, and is owed %s", account, got, want))
		}
	}
	if r.kept.deposits != r.owed.deposits {
		v.breach(exactBalances, fmt.Sprintf("%d of %d deposits are booked", r.kept.deposits, r.owed.deposits))
	}
	if r.kept.entries != r.owed.entries {
		v.breach(exactBalances, fmt.Sprintf("%d entries for %d events", r.kept.entries, r.owed.entries))
	}
}
