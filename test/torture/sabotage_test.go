//go:build linux

package torture

import (
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/checkout"
)

// meddle does something to a node while it is down.
func (w *world) meddle(n *node, do func()) {
	heal := n.kill()
	do()
	heal()
	w.awaitNodes()
}

func (w *world) tamper(n *node, statements string) {
	w.meddle(n, func() { testenv.Must(w.open(n.store).ExecContext(w.t.Context(), statements))(w.t) })
}

func (w *world) restartWith(change func(*settings)) {
	w.meddle(w.gateways[0], func() { w.configure(change) })
}

// Each case breaks a guarantee of a real gateway. The checker must name it, and no other.
func TestTheCheckerCanFail(t *testing.T) {
	t.Parallel()
	first, second := event{payment: -1}, event{payment: -1, step: 1}
	for name, c := range map[string]struct {
		sabotage func(*testing.T, *sender)
		want     []guarantee
	}{
		"a queued delivery is deleted": {func(t *testing.T, s *sender) {
			s.restartWith(func(c *settings) { c.paused = true })
			s.send(t.Context(), first)
			s.tamper(s.gateways[0], `DELETE FROM postern_queue`)
		}, []guarantee{delivered}},

		"the forger's key is trusted": {func(t *testing.T, s *sender) {
			s.restartWith(func(c *settings) { c.keys = append(c.keys, forgersKey) })
			s.offerForgery(t.Context(), s.gateways, callback(forgersKey, time.Now(), bodyOf(first, "forged")))
		}, []guarantee{noForgery, rightAnswer}},

		"the store is replaced": {func(t *testing.T, s *sender) {
			s.send(t.Context(), first)
			s.drain()
			s.meddle(s.gateways[0], func() {
				for _, path := range testenv.Must(filepath.Glob(s.inbox + "*"))(t) {
					testenv.Check(t, os.Remove(path))
				}
			})
			s.repeat(t.Context(), s.callbacks[len(s.callbacks)-1])
			// The provider tells the new store of an old payment.
			o := s.record.orders[0]
			s.provider.tell(t.Context(), o.intentEvent("succeeded"))
			s.await("the second announcement", func() bool { return s.record.announcements(o) > len(appNames) })
		}, []guarantee{oneID, paidOnce, rightAnswer}},

		"a restore loses more than its period": {func(t *testing.T, s *sender) {
			backup := s.saveBackup()
			s.send(t.Context(), first)
			s.record.begin(&s.record.losses)()
			s.meddle(s.gateways[0], func() { s.loadBackup(backup) })
			s.resend(t.Context(), first)
		}, []guarantee{rightAnswer}},

		"the thief is believed": {func(t *testing.T, s *sender) {
			s.restartWith(func(c *settings) { c.unconfirmed = true })
			o := s.provider.create(shop, 2000, "usd")
			s.provider.tell(t.Context(), o.forgery(o.id, o.amount))
		}, []guarantee{booksAgree, neverUnpaid, paidOnce}},

		"a refund's messages are deleted": {func(t *testing.T, s *sender) {
			o, heal := s.record.orders[0], s.app.fail(100)
			s.provider.tell(t.Context(), s.provider.refund(o, 100)...)
			s.awaitRow(`SELECT count(*) FROM {queue} HAVING count(*) = 2`)
			s.tamper(s.gateways[0], `DELETE FROM postern_queue`)
			heal()
		}, []guarantee{booksAgree}},

		"a refund comes again under another id": {func(t *testing.T, s *sender) {
			refund := s.provider.refund(s.record.orders[0], 100)[0]
			s.provider.tell(t.Context(), refund, strings.NewReplacer(`"re_`, `"re_again_`, `"evt_`, `"evt_again_`).Replace(refund))
		}, []guarantee{booksAgree, debitedOnce}},

		"a lease that has ended comes back": {func(t *testing.T, s *sender) {
			s.consumers.stop()
			s.provider.tell(t.Context(), s.provider.refund(s.record.orders[0], 100)[0])
			var leased []pulledMessage
			s.await("a lease", func() bool {
				leased = s.consumers.lease(t.Context(), s.gateways[0], shop, "1m")
				return len(leased) > 0
			})
			s.tamper(s.gateways[0], `CREATE TABLE saved AS SELECT * FROM postern_queue WHERE leased_at IS NOT NULL AND destination IN
				(SELECT id FROM postern_destinations WHERE name = 'pulled')`)
			s.consumers.answer(t.Context(), s.gateways[0], "nack", leased...)
			s.tamper(s.gateways[0], `REPLACE INTO postern_queue SELECT * FROM saved; DELETE FROM postern_attempts`)
			s.consumers.tryVoid(t.Context(), s.gateways[0], leased[0])
		}, []guarantee{booksAgree, voidReceipts}},

		"a payment's line is reversed": {func(t *testing.T, s *sender) {
			s.restartWith(func(c *settings) { c.paused, c.concurrency = true, 1 })
			s.send(t.Context(), first)
			s.send(t.Context(), second)
			s.tamper(s.gateways[0], `UPDATE postern_queue SET due_at = CASE WHEN due_at IS NULL THEN 1 END`)
			s.restartWith(func(c *settings) { c.paused = false })
		}, []guarantee{inOrder}},

		"the ledger forgets what it has booked": {func(t *testing.T, s *sender) {
			d := deposit{id: int(s.payments.Add(1)), wei: big.NewInt(1)}
			s.book(t.Context(), "paid", d)
			s.drain()
			s.tamper(s.ledgers[0], `DELETE FROM credits`)
			s.book(t.Context(), "reversed", d)
			s.record.note(func() { s.record.owed.deposits, s.record.owed.entries = 1, 2 })
		}, []guarantee{exactBalances}},

		"nonces are deleted": {func(t *testing.T, s *sender) {
			r := s.call(t.Context(), 0)
			s.tamper(s.gateways[0], `DELETE FROM postern_nonces`)
			s.offerCall(t.Context(), r)
		}, []guarantee{nonceOnce}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newWorld(t, false, programs{gateway: checkout.Program(t, "postern")}).newSender(*seed, 0)
			s.pay(t.Context(), 3)
			s.deposit(t.Context())
			s.paidOrder()
			if v, _ := s.verdict(); len(v) > 0 {
				t.Fatalf("before any sabotage: %v", v)
			}
			c.sabotage(t, s)
			s.lookupWait = 0
			v, _ := s.verdict()
			slices.Sort(c.want)
			if diff := cmp.Diff(c.want, slices.Sorted(maps.Keys(v))); diff != "" {
				t.Errorf("the broken guarantees (-want +got):\n%s", diff)
			}
			for g, breaches := range v {
				t.Logf("%s: %.200s", g, breaches[0])
			}
		})
	}
}
