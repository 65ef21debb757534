package store_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
)

func typed(event, eventType string) model.Arrival {
	a := arrival(event, "")
	a.Type = eventType
	return a
}

func testFanOut(f *fixture) {
	f.register(
		model.RegisteredSource{Name: "shop", Destinations: []model.RegisteredDestination{{Name: "app"},
			{Name: "books", Types: []string{"payout.*"}}}},
		model.RegisteredSource{Name: "archive"})
	wakeups := f.store.Queue.Wakeups(f.demand("books").Destination)
	f.add(typed("a", "payment.paid"))
	equal(f, "wake-ups for a filtered event", len(wakeups), 0)
	f.add(typed("b", "payout.paid"))
	equal(f, "wake-ups", len(wakeups), 1)
	f.finish(model.Delivered, f.lease("app", "a", "b")...)
	f.lease("books", "b")

	stored := arrival("c", "")
	stored.Source = "archive"
	equal(f, "state without a destination", f.event(f.accept(stored, model.New)).State, "stored")
}

func testLeaseLimits(f *fixture) {
	f.add(arrival("aa", ""), arrival("bb", ""), arrival("cc", ""), arrival("dd", ""))
	exchange := func(count, bytes int) model.LeaseBatch {
		demand := f.demand("app")
		demand.Count, demand.Bytes = count, bytes
		return testenv.Must(f.store.Queue.Exchange(f.Context(), nil, demand))(f)
	}
	if grant := exchange(1, 100); len(grant.Leases) != 1 || !grant.Waiting || grant.NextIn != 0 {
		f.Errorf("by count: got %+v, want one lease and more due now", grant)
	}
	equal(f, "a body without room", exchange(10, 1).NextBytes, 2)
	equal(f, "leases by bytes", len(exchange(10, 5).Leases), 2)
	f.finish(model.Pending, f.lease("app", "dd")...)
	equal(f, "wait for the retry", exchange(10, 100).NextIn, time.Second)
	f.clock.Sleep(time.Second)
	if lease := f.lease("app", "dd")[0]; lease.Attempt != 2 || lease.Failures != 1 {
		f.Errorf("attempt %d after %d failures, want 2 after 1", lease.Attempt, lease.Failures)
	}
}

func testFencing(f *fixture) {
	id := f.accept(arrival("a", ""), model.New)
	late := f.lease("app", "a")
	f.lease("app")
	f.clock.Sleep(leaseTime)
	f.finish(model.Delivered, late...)
	current := f.lease("app", "a")
	equal(f, "id", current[0].ID, id)
	f.finish(model.Dead, late...)
	equal(f, "state after the late worker", f.event(id).State, model.Pending)

	// An outcome may be given twice.
	f.finish(model.Delivered, current[0], current[0])
	e := f.event(id)
	equal(f, "state", e.State, model.Delivered)
	if history := e.Deliveries[0].History; len(history) != 2 || history[0].Error == "" || history[1].Error != "" {
		f.Errorf("history is %+v, want a lost attempt and a good one", history)
	}
}

func testLeasesAfterRestart(f *fixture) {
	f.add(arrival("done", ""), arrival("waiting", ""), arrival("in flight", ""))
	leases := f.lease("app", "done", "waiting", "in flight")
	f.finish(model.Delivered, leases[0])
	f.finish(model.Pending, leases[1])
	f.crash()
	due := []string{"in flight"}
	if f.db.shared {
		due = []string{"waiting", "in flight"}
	}
	if lease := f.lease("app", due...)[len(due)-1]; lease.ID != leases[2].ID || lease.Failures != 0 {
		f.Errorf("leased %s after %d failures, want %s after none", lease.ID, lease.Failures, leases[2].ID)
	}
}

func testOrderPerObject(f *fixture) {
	f.add(about("a", "a1", 0), about("a", "a2", 0), about("b", "b1", 0), about("a", "a3", 0))
	leases := f.lease("app", "a1", "b1")
	f.finish(model.Pending, leases[0])
	f.finish(model.Delivered, leases[1])
	f.add(about("b", "b2", 0))
	f.finish(model.Delivered, f.lease("app", "b2")...)
	f.clock.Sleep(time.Second)
	f.finish(model.Dead, f.lease("app", "a1")...)
	f.finish(model.Delivered, f.lease("app", "a2")...)
	equal(f, "sequence", f.lease("app", "a3")[0].Sequence, 3)
}

func testStaleness(f *fixture) {
	f.register(model.RegisteredSource{Name: "shop", Destinations: []model.RegisteredDestination{{Name: "app"}, {Name: "books"}}})
	f.add(about("p", "finished", 1000), about("p", "confirming", 20), about("p", "refunded", 0), about("p", "expired", 1000))
	next := func(destination, event string, state model.DeliveryState, stale bool) {
		f.Helper()
		lease := f.lease(destination, event)[0]
		equal(f, event+" is stale", lease.Stale, stale)
		f.finish(state, lease)
	}
	next("app", "finished", model.Delivered, false)
	next("app", "confirming", model.Delivered, true)
	next("app", "refunded", model.Delivered, false)
	next("app", "expired", model.Delivered, false)
	// What counts is what each destination was given.
	next("books", "finished", model.Dead, false)
	next("books", "confirming", model.Delivered, false)
}

// Whatever happens, each object's events are leased one at a time and in order,
// and all are settled in the end.
func testRandomHistories(f *fixture) {
	random := rand.New(rand.NewPCG(1, 2))
	waiting := map[string][]string{}
	var held []*model.Lease
	for step := 0; step < 400 || len(waiting) > 0; step++ {
		if step > 5000 {
			f.Fatalf("never settled: %v", waiting)
		}
		switch n := random.IntN(100); {
		case n < 25 && step < 400:
			object, event := strconv.Itoa(random.IntN(5)), strconv.Itoa(step)
			f.add(about(object, event, 0))
			waiting[object] = append(waiting[object], event)
		case n < 50:
			for _, lease := range testenv.Must(f.store.Queue.Exchange(f.Context(), nil, f.demand("app")))(f).Leases {
				busy := slices.ContainsFunc(held, func(l *model.Lease) bool { return l.Object == lease.Object })
				if line := waiting[lease.Object]; busy || len(line) == 0 || line[0] != lease.EventID {
					f.Fatalf("step %d: leased %s; its object has %v waiting, and another lease: %v", step, lease.EventID, line, busy)
				}
				held = append(held, lease)
			}
		case n < 96 && len(held) > 0:
			lease, state := held[0], []model.DeliveryState{model.Delivered, model.Delivered, model.Dead, model.Pending}[random.IntN(4)]
			f.finish(state, lease)
			if held = held[1:]; state != model.Pending {
				if waiting[lease.Object] = waiting[lease.Object][1:]; len(waiting[lease.Object]) == 0 {
					delete(waiting, lease.Object)
				}
			}
		case n == 96:
			f.crash()
			held = nil
		case n > 96:
			f.clock.Sleep(leaseTime)
			f.finish(model.Delivered, held...)
			held = nil
		}
	}
	equal(f, "backlog", testenv.Must(f.store.Query.Backlogs(f.Context()))(f)[0].Pending, 0)
}
