package store_test

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
)

func testRepeats(f *fixture) {
	id := f.accept(arrival("a", "1"), model.New)
	equal(f, "a replay's id", f.accept(arrival("a", "1"), model.Replay), id)
	f.clock.Sleep(72 * time.Hour)
	equal(f, "a duplicate's id", f.accept(arrival("a", "2"), model.Duplicate), id)

	// A duplicate's fingerprint counts too, and a replay claims no identity.
	relabelled := arrival("b", "")
	relabelled.Fingerprint = arrival("a", "2").Fingerprint
	f.accept(relabelled, model.Replay)
	f.accept(arrival("b", "1"), model.New)

	f.lease("app", "a", "b")
	equal(f, "duplicates", f.event(id).Duplicates, 1)
}

// acceptAll stores arrivals at once, so that they share commits.
func (f *fixture) acceptAll(n int, arrival func(int) model.Arrival) (counts map[model.DedupeResult]int, errs []error) {
	var mu sync.Mutex
	var senders sync.WaitGroup
	counts = map[model.DedupeResult]int{}
	nodes := f.nodes()
	for i := range n {
		senders.Go(func() {
			receipt, err := nodes[i%len(nodes)].Events.Accept(f.Context(), arrival(i))
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				errs = append(errs, err)
			} else {
				counts[receipt.Result]++
			}
		})
	}
	senders.Wait()
	return counts, errs
}

func testRacingRepeats(f *fixture) {
	counts, errs := f.acceptAll(50, func(i int) model.Arrival { return arrival("a", strconv.Itoa(i%5)) })
	testenv.Check(f, errors.Join(errs...))
	equal(f, "answers", counts, map[model.DedupeResult]int{model.New: 1, model.Duplicate: 4, model.Replay: 45})
	f.lease("app", "a")
}

func testSourcesAreApart(f *fixture) {
	f.register(model.RegisteredSource{Name: "other", Destinations: []model.RegisteredDestination{{Name: "books"}}})
	a := about("42", "1001", 0)
	first := f.accept(a, model.New)
	a.Source = "other"
	second := f.accept(a, model.New)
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
		id := f.accept(a, model.New)
		lease := f.lease("app", name)[0]
		equal(f, "leased body", string(lease.Body), body)
		equal(f, "leased header", lease.Header, a.Header)
		equal(f, "shown body", string(f.event(id).Body), body)
	}
}

func testFailureSparesBatch(f *fixture) {
	counts, errs := f.acceptAll(60, func(i int) model.Arrival {
		a := about("p"+strconv.Itoa(i%7), strconv.Itoa(i), 0)
		if i%10 == 5 {
			a.Source = "unregistered"
		}
		return a
	})
	equal(f, "new events", counts[model.New], 54)
	equal(f, "failures", len(errs), 6)
	if !errors.Is(errs[0], model.ErrNotFound) {
		f.Errorf("got %v, want ErrNotFound", errs[0])
	}
	equal(f, "backlog", testenv.Must(f.store.Query.Backlogs(f.Context()))(f)[0].Pending, 54)
	testenv.Check(f, f.store.Ready(f.Context()))
}

func testVariants(f *fixture) {
	id := f.accept(arrival("a", ""), model.New)
	for i := range 30 {
		f.accept(withBody(arrival("a", strconv.Itoa(i)), "body "+strconv.Itoa(i/2)), model.Duplicate)
	}
	variants := f.event(id).Variants
	equal(f, "variants kept", len(variants), 15)
	equal(f, "second variant", string(variants[1].Body), "body 1")
	f.finish(model.Delivered, f.lease("app", "a")...)

	opaque := func(string, []byte) model.Reading { return model.Reading{} }
	promoted := testenv.Must(f.store.Events.Promote(f.Context(), id, 2, opaque))(f).ID
	equal(f, "promoted again", testenv.Must(f.store.Events.Promote(f.Context(), id, 2, opaque))(f), model.Promotion{ID: promoted})
	if lease := f.lease("app", "a")[0]; lease.ID != promoted || lease.ID == id || string(lease.Body) != "body 1" {
		f.Errorf("leased %s with %q; want %s, not %s, with the variant's body", lease.ID, lease.Body, promoted, id)
	}
	if _, err := f.store.Events.Promote(f.Context(), id, 16, opaque); !errors.Is(err, model.ErrNotFound) {
		f.Errorf("promoting an absent variant: got %v, want ErrNotFound", err)
	}
}

// Marks are at each stage of being filed when the store restarts.
func testRepeatsAcrossRestarts(f *fixture) {
	const step = 100
	event := func(i int) model.Arrival { return about("p"+strconv.Itoa(i%step), strconv.Itoa(i), 0) }
	for round := 1; round <= 4; round++ {
		counts, errs := f.acceptAll(round*step, event)
		testenv.Check(f, errors.Join(errs...))
		equal(f, "new events", counts[model.New], step)
		if round == 2 {
			testenv.Check(f, f.store.Retention.PruneDedupeKeys(f.Context(), time.Time{}))
		}
		f.restart()
	}
	events := testenv.Must(f.store.Query.Events(f.Context(), model.EventFilter{Object: "p7"}, 0, 10))(f)
	equal(f, "last sequence of one object", events[0].Sequence, 4)
	equal(f, "first event, found by id", f.event(events[3].ID).EventID, "7")
}
