package payment_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/postern/postern/internal/payment" //nolint:revive // The tables are easier to read.
)

// A life is a provider's own record of a payment of 20 USD. Each refund is 3 USD, and the dispute is 5 USD.
type life struct {
	at int64
	// refunds holds the ids of those that have not bounced.
	refunds []string
	// dispute is "", "open" or "won".
	dispute string
	// Some providers report each refund, some the total, and some both.
	tellsRefunds, tellsTotals bool
}

func (l *life) worth() int {
	if l.dispute == "open" {
		return 15 - 3*len(l.refunds)
	}
	return 20 - 3*len(l.refunds)
}

// charge is a callback with all totals.
func (l *life) charge() Report {
	r := priced(Paid, 20)
	r.At, r.Refunded = l.at, usd(3*len(l.refunds))
	return r
}

func (l *life) answer() Report {
	r := api(l.charge())
	switch l.dispute {
	case "open":
		r.Outcome, r.Dispute = Disputed, &Increment{Amount: usd(5)}
	case "won":
		r.Dispute = &Increment{Undone: true}
	}
	return r
}

// advance lets one thing happen, and returns the callbacks about it.
func (l *life) advance(random *rand.Rand) (callbacks []Report) {
	l.at++
	var change Report
	switch n := random.IntN(3); {
	case n == 0 && l.dispute == "open":
		l.dispute = "won"
		return []Report{won(l.at, "d")}
	case n == 0:
		l.dispute = "open"
		return []Report{dispute(l.at, "d", usd(5))}
	case n == 1 && len(l.refunds) > 0:
		change, l.refunds = refund(l.at, l.refunds[0], 3, true), l.refunds[1:]
	default:
		l.refunds = append(l.refunds, fmt.Sprint("r", l.at))
		change = refund(l.at, fmt.Sprint("r", l.at), 3, false)
	}
	if l.tellsRefunds {
		callbacks = append(callbacks, change)
	}
	if l.tellsTotals {
		callbacks = append(callbacks, l.charge())
	}
	return callbacks
}

// Callbacks come in any order, and an answer may be out of date when it arrives. The lookups that Postern itself asks
// for must still end at the provider's figure.
func TestLateCallbacksEndAtTheProvidersFigure(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 3))
		style := random.IntN(3)
		l, d := &life{at: 1, tellsRefunds: style != 0, tellsTotals: style != 1}, openDesk(random.IntN(4) > 0)
		firstSeen, onTheirWay := d.now, []Report{l.charge()}
		var answer *Report
		for changes := 1 + random.IntN(4); changes > 0 || len(onTheirWay) > 0 || answer != nil; {
			d.now = d.now.Add(time.Second)
			due, _ := d.NextLookup(firstSeen, d.now)
			switch n := random.IntN(9); {
			case n < 2 && changes > 0:
				onTheirWay = append(onTheirWay, l.advance(random)...)
				changes--
			case n < 4 && len(onTheirWay) > 0:
				i := random.IntN(len(onTheirWay))
				d.take(onTheirWay[i])
				onTheirWay = slices.Delete(onTheirWay, i, i+1)
			case n < 8 && answer != nil:
				d.take(*answer)
				answer = nil
			case n < 8 && len(d.reports) > 0 && !due.IsZero() && !due.After(d.now):
				answer = new(l.answer())
			case n == 8 && answer == nil:
				d.take(later)
			}
		}
		d.lookupsUntilQuiet(firstSeen, l.answer())
		if !d.Credit.Equal(usd(l.worth())) {
			var story string
			for _, r := range d.reports {
				story += "\n" + r.Encode()
			}
			t.Fatalf("seed %d: the payment is %s, and is worth %d:%s", seed, summary(d.Record), l.worth(), story)
		}
	}
}

// An answer has replaced the newer total, so only another lookup can show that the late one is out of date.
func TestALateTotalIsAskedAbout(t *testing.T) {
	before, after := life{at: 2, refunds: []string{"bounced", "kept"}}, life{at: 3, refunds: []string{"kept"}}
	d := openDesk(true)
	for _, step := range []Report{api(priced(Paid, 20)), after.charge(), later, after.answer(), before.charge()} {
		d.take(step)
	}
	d.lookupsUntilQuiet(d.now, after.answer())
	if got := summary(d.Record); got != "paid 17.00" {
		t.Errorf("the payment is %s", got)
	}
}
