//go:build linux

package torture

import (
	"fmt"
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
		}, []guarantee{oneID, rightAnswer}},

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
			s := newWorld(t, false).newSender(*seed, 0)
			s.pay(t.Context(), 3)
			s.deposit(t.Context())
			if v, _ := s.verdict(); len(v) > 0 {
				t.Fatalf("before any sabotage: %v", v)
			}
			c.sabotage(t, s)
			v, _ := s.verdict()
			slices.Sort(c.want)
			if diff := cmp.Diff(c.want, slices.Sorted(maps.Keys(v))); diff != "" {
				t.Errorf("the broken guarantees (-want +got):\n%s", diff)
			}
			t.Log(strings.TrimPrefix(fmt.Sprint(v), "map"))
		})
	}
}
