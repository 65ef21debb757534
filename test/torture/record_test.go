//go:build linux

package torture

import (
	"crypto/sha256"
	"fmt"
	"math/big"
	"sync"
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
)

// An event is the step-th of a payment. It is sent once the one before it has been
// acknowledged.
type event struct{ payment, step int }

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
	signed       map[digest]event
	acknowledged []event
	owed         books
	wrongAnswers []string

	// The apps saw these.
	receipts []receipt
	nonces   []string
	kept     books
}

func (r *record) note(add func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	add()
}

// A verdict lists the breaches of each guarantee that was broken.
type verdict map[guarantee][]string

func (v verdict) breach(g guarantee, text string) { v[g] = append(v[g], text) }

// check needs the senders to have finished. It also counts the events that the
// app took more than once, which it may.
func (r *record) check() (v verdict, repeats int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	v = verdict{}
	taken := r.checkReceipts(v)
	for _, e := range r.acknowledged {
		if taken[e] == 0 {
			v.breach(delivered, fmt.Sprintf("%+v never came", e))
		} else if taken[e] > 1 {
			repeats++
		}
	}
	r.checkBooks(v)
	admitted := map[string]bool{}
	for _, nonce := range r.nonces {
		if admitted[nonce] {
			v.breach(nonceOnce, nonce+" came again")
		}
		admitted[nonce] = true
	}
	for _, text := range r.wrongAnswers {
		v.breach(rightAnswer, text)
	}
	return v, repeats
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
		if taken[e]++; taken[e] == 1 && e.step > 0 && taken[event{e.payment, e.step - 1}] == 0 {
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
