//go:build linux

package torture

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// report logs what a run has done. It fails a run in which something was never tried.
func (d *dealer) report(repeats int) {
	d.record.mu.Lock()
	defer d.record.mu.Unlock()
	r, p := d.record, d.provider
	tried := map[string]int64{
		"events acknowledged": d.acknowledged.Load(), "ledger entries": int64(r.kept.entries), "rotations": d.deadKey.Load(),
		"repeats recognised": d.tally.repeats.Load(), "forgeries refused": d.tally.forgeries.Load(),
		"API requests admitted": int64(len(r.nonces)), "API replays refused": d.tally.apiReplays.Load(),
		"requests without an answer": d.tally.unanswered.Load(), "answers of 503": d.tally.unavailable.Load(),

		"provider: callbacks acknowledged": p.sent.Load(), "provider: callbacks dropped": p.dropped.Load(),
		"provider: callbacks repeated": p.repeated.Load(), "provider: callbacks delayed": p.delayed.Load(),
		"provider: callbacks forged by the thief": p.forged.Load(), "provider: API requests answered": p.lookups.Load(),
		"messages booked by the pushed app": int64(r.apps[pushed].messages),
		"messages booked by the consumers":  int64(r.apps[pulled].messages),
		"leases nacked":                     d.consumers.nacked.Load(), "void receipts refused": d.consumers.void.Load(),
	}
	seen := map[string]int64{
		"events that the app took again, under the same id": int64(repeats),
		"messages that came again, under the same id":       int64(r.apps[pushed].repeats + r.apps[pulled].repeats),
		"leases held by a consumer that died":               d.consumers.abandoned.Load(),
		"loss: events resent":                               d.tally.resent.Load(),
		"loss: acknowledged events that the store had lost": int64(len(r.renewals)),
		"loss: payments added or changed by a sync":         d.tally.madeGood.Load(),
		"damaged rows repaired":                             d.tally.repaired.Load(),
	}
	for _, o := range r.orders {
		tried["orders"]++
		tried["orders of the source "+o.source]++
		tried["orders: "+o.story()]++
		tried["refunds"] += int64(o.refunds)
		if o.dispute != "" {
			tried["disputes"]++
		}
	}
	for name, n := range d.dealt {
		tried["faults"] += int64(n)
		tried["faults: "+name] = int64(n)
	}
	for name, n := range tried {
		if seen[name] = n; n == 0 {
			d.t.Errorf("there were no %s", name)
		}
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		fmt.Fprintf(&text, "\n%9d %s", seen[name], name)
	}
	d.t.Log(&text)
}

func (o *order) story() string {
	switch {
	case o.status == "canceled":
		return "expired"
	case !o.isPaid():
		return "unpaid"
	case o.dispute != "":
		return "paid, with a dispute that is " + strings.Replace(o.dispute, "needs_response", "open", 1)
	case o.refunded == o.amount:
		return "paid and refunded in full"
	case o.refunded > 0:
		return "paid and refunded in part"
	}
	return "paid"
}
