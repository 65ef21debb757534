package storetest

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/sqlstore"
	"github.com/postern/postern/internal/testenv"
)

func testRepeats(f *fixture) {
	id := f.accept(arrival("a", "1"), sqlstore.New)
	equal(f, "a replay's id", f.accept(arrival("a", "1"), sqlstore.Replay), id)
	f.clock.Sleep(72 * time.Hour)
	equal(f, "a duplicate's id", f.accept(arrival("a", "2"), sqlstore.Duplicate), id)

	// A duplicate's fingerprint counts too, and a replay claims no identity.
	relabelled := arrival("b", "")
	relabelled.Fingerprint = arrival("a", "2").Fingerprint
	f.accept(relabelled, sqlstore.Replay)
	f.accept(arrival("b", "1"), sqlstore.New)

	f.lease("app", "a", "b")
	equal(f, "duplicates", f.event(id).Duplicates, 1)
}

// acceptAll stores arrivals at once, so that they share commits.
func (f *fixture) acceptAll(n int, arrival func(int) sqlstore.Arrival) (counts map[sqlstore.Novelty]int, errs []error) {
	var mu sync.Mutex
	var senders sync.WaitGroup
	counts = map[sqlstore.Novelty]int{}
	nodes := f.nodes()
	for i := range n {
		senders.Go(func() {
			receipt, err := nodes[i%len(nodes)].Accept(f.Context(), arrival(i))
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				errs = append(errs, err)
			} else {
				counts[receipt.Novelty]++
			}
		})
	}
	senders.Wait()
	return counts, errs
}

func testRacingRepeats(f *fixture) {
	counts, errs := f.acceptAll(50, func(i int) sqlstore.Arrival { return arrival("a", strconv.Itoa(i%5)) })
	testenv.Check(f, errors.Join(errs...))
	equal(f, "answers", counts, map[sqlstore.Novelty]int{sqlstore.New: 1, sqlstore.Duplicate: 4, sqlstore.Replay: 45})
	f.lease("app", "a")
}

func testSourcesAreApart(f *fixture) {
	f.register(sqlstore.Source{Name: "other", Destinations: []sqlstore.Destination{{Name: "books"}}})
	a := about("42", "1001", 0)
	first := f.accept(a, sqlstore.New)
	a.Source = "other"
	second := f.accept(a, sqlstore.New)
	if first == second {
		f.Errorf("both events have the id %s", first)
	}
	equal(f, "sequence in the other source", f.lease("books", "1001")[0].Sequence, 1)
}

func testAnyContent(f *fixture) {
	for i, body := range []string{"", "\x00\xff\xfe", `{ "u":"a\/b", "n":1.10, "h":"<&>" }` + "\r\n", strings.Repeat("x", 1<<20)} {
		name := strconv.Itoa(i)
		a := withBody(about("\xff\x00"+name, name, 0), body)
		a.Type, a.ContentType, a.Header = "nul\x00\xff"+strings.Repeat("é", 1000), "text/plain", http.Header{"X-Topic": {"orders/paid"}}
		id := f.accept(a, sqlstore.New)
		lease := f.lease("app", name)[0]
		equal(f, "leased body", string(lease.Body), body)
		equal(f, "leased header", lease.Header, a.Header)
		equal(f, "shown body", string(f.event(id).Body), body)
	}
}

func testFailureSparesBatch(f *fixture) {
	counts, errs := f.acceptAll(60, func(i int) sqlstore.Arrival {
		a := about("p"+strconv.Itoa(i%7), strconv.Itoa(i), 0)
		if i%10 == 5 {
			a.Source = "unregistered"
		}
		return a
	})
	equal(f, "new events", counts[sqlstore.New], 54)
	equal(f, "failures", len(errs), 6)
	if !errors.Is(errs[0], sqlstore.ErrNotFound) {
		f.Errorf("got %v, want ErrNotFound", errs[0])
	}
	equal(f, "backlog", testenv.Must(f.store.Backlogs(f.Context()))(f)[0].Pending, 54)
	testenv.Check(f, f.store.Ready(f.Context()))
}

func testVariants(f *fixture) {
	id := f.accept(arrival("a", ""), sqlstore.New)
	for i := range 30 {
		f.accept(withBody(arrival("a", strconv.Itoa(i)), "body "+strconv.Itoa(i/2)), sqlstore.Duplicate)
	}
	variants := f.event(id).Variants
	equal(f, "variants kept", len(variants), 15)
	equal(f, "second variant", string(variants[1].Body), "body 1")
	f.finish(sqlstore.Delivered, f.lease("app", "a")...)

	opaque := func(string, []byte) sqlstore.Reading { return sqlstore.Reading{} }
	promoted := testenv.Must(f.store.Promote(f.Context(), id, 2, opaque))(f).ID
	equal(f, "promoted again", testenv.Must(f.store.Promote(f.Context(), id, 2, opaque))(f), sqlstore.Promotion{ID: promoted})
	if lease := f.lease("app", "a")[0]; lease.ID != promoted || lease.ID == id || string(lease.Body) != "body 1" {
		f.Errorf("leased %s with %q; want %s, not %s, with the variant's body", lease.ID, lease.Body, promoted, id)
	}
	if _, err := f.store.Promote(f.Context(), id, 16, opaque); !errors.Is(err, sqlstore.ErrNotFound) {
		f.Errorf("promoting an absent variant: got %v, want ErrNotFound", err)
	}
}

// Marks are at each stage of being filed when the store restarts.
func testRepeatsAcrossRestarts(f *fixture) {
	const step = 100
	event := func(i int) sqlstore.Arrival { return about("p"+strconv.Itoa(i%step), strconv.Itoa(i), 0) }
	for round := 1; round <= 4; round++ {
		counts, errs := f.acceptAll(round*step, event)
		testenv.Check(f, errors.Join(errs...))
		equal(f, "new events", counts[sqlstore.New], step)
		if round == 2 {
			testenv.Check(f, f.store.PruneMarks(f.Context(), time.Time{}))
		}
		f.restart()
	}
	events := testenv.Must(f.store.Events(f.Context(), sqlstore.Filter{Object: "p7"}, 0, 10))(f)
	equal(f, "last sequence of one object", events[0].Sequence, 4)
	equal(f, "first event, found by id", f.event(events[3].ID).EventID, "7")
}
