package store_test

import (
	"encoding/base64"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

// FuzzReceipts sends edited and recombined receipts. Only the exact receipt of a running lease may end that lease, only at
// its own destination, and only once.
func FuzzReceipts(f *testing.F) {
	for i := range uint8(9) {
		f.Add(i, i, false, uint8(0), uint8(0), "")
		f.Add(i, i+1, true, uint8(16), uint8(0), "")
	}
	f.Add(uint8(0), uint8(0), false, uint8(32), uint8(0), "\n") // A base64 decoder skips line ends.
	f.Add(uint8(0), uint8(0), true, uint8(16), uint8(1), "\xff")
	f.Add(uint8(0), uint8(0), false, uint8(0), uint8(32), "")

	s := testenv.Must(store.Of(testenv.Must(sqlite.Open(f.Context(), filepath.Join(f.TempDir(), "inbox.db")))(f)))(f)
	f.Cleanup(func() { testenv.Check(f, s.Close()) })
	source := model.RegisteredSource{Name: "shop", Destinations: []model.RegisteredDestination{{Name: "app"}, {Name: "other"}}}
	routes := testenv.Must(s.Routes.Configure(f.Context(), model.Registration{Sources: []model.RegisteredSource{source}}))(f)
	events := []string{"a", "b", "c"}
	for _, event := range events {
		a := arrival(event, "")
		a.ReceivedAt = time.Now()
		testenv.Must(s.Events.Accept(f.Context(), a))(f)
	}
	// exchange sends nacks, and leases again what they have ended.
	exchange := func(t testing.TB, destination string, receipts ...string) model.LeaseBatch {
		route := model.Route{Source: "shop", Destination: destination}
		nack := func(l *model.Lease) model.Outcome { return model.Outcome{Lease: l, State: model.Pending} }
		return testenv.Must(s.Queue.Exchange(t.Context(), nil, model.LeaseRequest{
			Destination: routes[route], Route: route, Count: len(events), Bytes: 1 << 20, Duration: 1000 * time.Hour,
			Pull: &model.PullRequest{Receipts: receipts, Decide: nack},
		}))(t)
	}
	// For each event, issued has the receipt of its running lease, then of its lease before, and then the other destination's.
	issued := make([]string, 3*len(events))
	note := func(batch model.LeaseBatch) {
		for _, l := range batch.Leases {
			i := slices.Index(events, l.EventID)
			issued[i], issued[i+len(events)] = l.Receipt, issued[i]
		}
	}
	note(exchange(f, "app"))
	note(exchange(f, "app", issued[:len(events)]...))
	for i, l := range exchange(f, "other").Leases {
		issued[2*len(events)+i] = l.Receipt
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(issued))); len(distinct) != len(issued) || distinct[0] == "" {
		f.Fatalf("the receipts are %q", issued)
	}

	f.Fuzz(func(t *testing.T, first, second uint8, decoded bool, at, cut uint8, insert string) {
		head, tail := []byte(issued[int(first)%len(issued)]), []byte(issued[int(second)%len(issued)])
		if decoded {
			head = testenv.Must(base64.RawURLEncoding.AppendDecode(nil, head))(t)
			tail = testenv.Must(base64.RawURLEncoding.AppendDecode(nil, tail))(t)
		}
		start := int(at) % (len(head) + 1)
		receipt := string(head[:start]) + insert + string(tail[min(start+int(cut), len(tail)):])
		if decoded {
			receipt = base64.RawURLEncoding.EncodeToString([]byte(receipt))
		}
		var want, ended, leased []string
		if i := slices.Index(issued[:len(events)], receipt); i >= 0 {
			want = events[i : i+1]
		}
		batch := exchange(t, "app", receipt, receipt)
		for _, o := range batch.Ended {
			ended = append(ended, o.Lease.EventID)
		}
		for _, l := range batch.Leases {
			leased = append(leased, l.EventID)
			equal(t, "whether a receipt is issued again", slices.Contains(issued, l.Receipt), false)
		}
		note(batch)
		equal(t, "ended leases", ended, want)
		equal(t, "events that became due", leased, want)
	})
}
