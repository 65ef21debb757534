//go:build linux

package torture

import (
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/postern/postern/internal/testenv"
)

// drain waits until nothing more will be delivered, or the queues have stood
// still for longer than a ledger's fourth retry takes.
func (w *world) drain() {
	// An event that is still to be read may bring a payment message.
	query := w.sql(`SELECT (SELECT count(*) FROM {queue}) + (SELECT count(*) FROM {events} WHERE unread > 0)`)
	for _, store := range []string{w.inbox, w.books} {
		db, least, since := w.open(store), -1, time.Now()
		for ; least != 0; time.Sleep(200 * time.Millisecond) {
			w.tend()
			var pending int
			testenv.Check(w.t, db.QueryRowContext(w.t.Context(), query).Scan(&pending))
			if least < 0 || pending < least {
				least, since = pending, time.Now()
			} else if time.Since(since) > 7*time.Minute {
				w.t.Errorf("%d deliveries stand still in %s", pending, store)
				break
			}
		}
	}
}

// awaitBooks waits until the apps have the right credit for some orders, or have had time enough. Lookups are in no queue.
func (w *world) awaitBooks(counts func(*order) bool) (v verdict) {
	w.drain()
	for end := time.Now().Add(w.lookupWait); ; time.Sleep(200 * time.Millisecond) {
		w.tend()
		v = verdict{}
		if w.record.note(func() { w.record.checkOrders(v, counts) }); len(v) == 0 || time.Now().After(end) {
			return v
		}
	}
}

// closeBooks does what is left for an operator. The last sync must not hide other faults, so the orders whose
// callbacks were all sent are checked before it.
func (w *world) closeBooks() {
	w.provider.working.Wait()
	w.drain()
	w.repair()
	early := w.awaitBooks(func(o *order) bool { return !o.needsSync })
	w.record.note(func() {
		for g, breaches := range early {
			w.record.breaches.breach(g, "before the last sync:\n"+strings.Join(breaches[:min(len(breaches), 10)], "\n"))
		}
	})
	w.sync(w.provider.began)
	w.awaitBooks(func(*order) bool { return true })
	w.drain()
}

// verdict gives the checker's verdict once the queues are empty.
func (w *world) verdict() (v verdict, repeats int) {
	w.awaitNodes()
	w.closeBooks()
	db, kept := w.open(w.books), &w.record.kept
	for account := range accounts {
		var ether string
		testenv.Check(w.t, db.QueryRowContext(w.t.Context(),
			`SELECT coalesce((SELECT amount FROM balances WHERE account = $1), '0')`, fmt.Sprint(account)).Scan(&ether))
		wei, ok := new(big.Rat).SetString(ether + "e18")
		if !ok || !wei.IsInt() {
			w.t.Fatalf("account %d has %q", account, ether)
		}
		kept.balances[account].Set(wei.Num())
	}
	testenv.Check(w.t, db.QueryRowContext(w.t.Context(), `SELECT count(*) FROM entries`).Scan(&kept.entries))
	testenv.Check(w.t, db.QueryRowContext(w.t.Context(), `SELECT count(*) FROM credits`).Scan(&kept.deposits))
	return w.record.check()
}
