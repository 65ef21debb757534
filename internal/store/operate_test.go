package store_test

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
)

func testRedelivery(f *fixture) {
	f.add(typed("a", "x"), typed("b", "y"), typed("c", "x"))
	first := f.lease("app", "a", "b", "c")
	f.finish(model.Dead, first[0], first[1])
	f.finish(model.Delivered, first[2])
	redeliver := func(filter model.EventFilter, dryRun bool, want int) {
		f.Helper()
		equal(f, "deliveries", testenv.Must(f.store.Redelivery.Redeliver(f.Context(), filter,
			model.RedeliverOptions{DryRun: dryRun}))(f).Deliveries, want)
	}
	redeliver(model.EventFilter{State: model.Dead}, true, 2)
	f.lease("app")

	redeliver(model.EventFilter{State: model.Dead, Type: "x"}, false, 1)
	if lease := f.lease("app", "a")[0]; lease.ID != first[0].ID || lease.Attempt != 2 || lease.Failures != 0 {
		f.Errorf("got %s, attempt %d, %d failures; want the old id, attempt 2, and retries renewed", lease.ID,
			lease.Attempt, lease.Failures)
	}
	// An attempt under way is not doubled.
	redeliver(model.EventFilter{ID: first[0].ID}, false, 1)
	f.lease("app")

	f.register(model.RegisteredSource{Name: "shop", Destinations: []model.RegisteredDestination{{Name: "app"},
		{Name: "late", Types: []string{"x"}}}})
	redeliver(model.EventFilter{Destination: "late"}, false, 2)
	f.lease("late", "a", "c")
	f.lease("app")
	redeliver(model.EventFilter{ID: "msg_nonsense"}, false, 0)
}

func testSearch(f *fixture) {
	f.add(typed("a", "payout.paid"), about("p", "b", 0))
	f.clock.Sleep(time.Hour)
	f.add(typed("c", "payment[1]?"))
	f.finish(model.Dead, f.lease("app", "a", "b", "c")[1])

	f.listed(model.EventFilter{}, "c", "b", "a")
	f.listed(model.EventFilter{Type: "pay*"}, "c", "a")
	f.listed(model.EventFilter{Type: "payment[1]?"}, "c")
	f.listed(model.EventFilter{Type: "payout?paid"})
	f.listed(model.EventFilter{Type: "payout_paid"})
	f.listed(model.EventFilter{Type: "%"})
	f.listed(model.EventFilter{Type: `\`})
	f.listed(model.EventFilter{Type: "PAY*"})
	f.listed(model.EventFilter{Object: "\x00\xff"})
	f.listed(model.EventFilter{Object: "p"}, "b")
	f.listed(model.EventFilter{EventID: "a"}, "a")
	f.listed(model.EventFilter{EventID: "' OR 1=1 --"})
	f.listed(model.EventFilter{Source: "other"})
	f.listed(model.EventFilter{State: model.Dead, Destination: "app"}, "b")
	f.listed(model.EventFilter{Since: f.clock.Now()}, "c")
	f.listed(model.EventFilter{Until: f.clock.Now()}, "b", "a")

	page := testenv.Must(f.store.Query.Events(f.Context(), model.EventFilter{}, 0, 2))(f)
	equal(f, "next page", testenv.Must(f.store.Query.Events(f.Context(), model.EventFilter{}, page[1].Cursor, 2))(f)[0].EventID, "a")
	equal(f, "backlogs", testenv.Must(f.store.Query.Backlogs(f.Context()))(f), []model.Backlog{{
		Route: model.Route{Source: "shop", Destination: "app"}, Pending: 2, Dead: 1, Oldest: f.clock.Now().Add(-time.Hour),
	}})
}

func (f *fixture) refused(what string, err error) {
	f.Helper()
	if _, ok := errors.AsType[model.Refusal](err); !ok {
		f.Fatalf("%s: got %v, want a refusal", what, err)
	}
}

func testSmallerConfiguration(f *fixture) {
	route := model.Route{Source: "shop", Destination: "app"}
	testenv.Must(f.store.Routes.Configure(f.Context(), model.Registration{Sources: []model.RegisteredSource{{Name: "shop"}}}))(f)
	f.add(about("p", "a", 0), about("p", "b", 0), about("p", "c", 0))
	f.finish(model.Dead, f.lease("app", "a")...)

	_, err := f.store.Redelivery.RemoveDestination(f.Context(), route, false)
	f.refused("removal with work pending", err)
	f.listed(model.EventFilter{State: model.Pending}, "c", "b")

	equal(f, "dropped", testenv.Must(f.store.Redelivery.RemoveDestination(f.Context(), route, true))(f), 3)
	f.add(arrival("d", ""))
	f.lease("app")
	f.listed(model.EventFilter{State: model.Dropped}, "c", "b", "a")
}

func testRenames(f *fixture) {
	id := f.accept(arrival("a", "1"), model.New)
	renamed := model.RegisteredSource{Name: "store", RenamedFrom: "shop",
		Destinations: []model.RegisteredDestination{{Name: "api", RenamedFrom: "app"}}}
	f.register(renamed)
	f.register(renamed)
	retry := arrival("a", "2")
	retry.Source = "store"
	equal(f, "id", f.accept(retry, model.Duplicate), id)
	equal(f, "source", f.lease("api", "a")[0].Source, "store")

	// A rollback of the configuration finds the history again.
	f.register(model.RegisteredSource{Name: "shop"})
	equal(f, "id after a rollback", f.accept(arrival("a", "3"), model.Duplicate), id)

	// The new name may come first and renamed_from later, if no event came between.
	f.register(model.RegisteredSource{Name: "store"}, model.RegisteredSource{Name: "shop"})
	f.register(renamed)
	f.accept(retry, model.Replay)

	// Beside the new name, the old one is a new source.
	f.register(model.RegisteredSource{Name: "shop"}, model.RegisteredSource{Name: "store"})
	f.accept(arrival("a", "1"), model.New)
	_, err := f.store.Routes.Configure(f.Context(), model.Registration{Sources: []model.RegisteredSource{renamed}})
	f.refused("a rename onto another history", err)
}

// While a rename is rolled out, nodes with both configurations come and go.
func testRenamedDestinations(f *fixture) {
	before := model.RegisteredSource{Name: "shop", Destinations: []model.RegisteredDestination{{Name: "app"}}}
	after := model.RegisteredSource{Name: "store", RenamedFrom: "shop",
		Destinations: []model.RegisteredDestination{{Name: "api", RenamedFrom: "app"}}}
	for i, source := range []model.RegisteredSource{after, before, after} {
		f.register(source)
		event := strconv.Itoa(i)
		equal(f, "deliveries", len(f.event(f.accept(arrival(event, ""), model.New)).Deliveries), 1)
		f.lease(source.Destinations[0].Name, event)
	}
}

const month = 30 * 24 * time.Hour

func testPruning(f *fixture) {
	f.add(about("p", "delivered", 0), arrival("dead", ""), arrival("pending", ""))
	leases := f.lease("app", "delivered", "dead", "pending")
	f.finish(model.Delivered, leases[0])
	f.finish(model.Dead, leases[1])
	f.clock.Sleep(month + time.Hour)
	f.add(arrival("young", ""))
	f.finish(model.Delivered, f.lease("app", "pending", "young")[1])

	equal(f, "pruned", testenv.Must(f.store.Retention.PruneEvents(f.Context(), f.clock.Now().Add(-month)))(f), 1)
	testenv.Check(f, f.store.Retention.PruneDedupeKeys(f.Context(), time.Time{}))
	f.restart()
	f.listed(model.EventFilter{}, "young", "pending", "dead")
	if _, err := f.store.Query.Event(f.Context(), leases[0].ID); !errors.Is(err, model.ErrNotFound) ||
		!strings.Contains(err.Error(), "pruned") {
		f.Errorf("got %v, want to hear that it was pruned", err)
	}
	f.accept(about("p", "delivered", 0), model.Replay)
	equal(f, "id", f.accept(arrival("delivered", "retry"), model.Duplicate), leases[0].ID)
	equal(f, "sequence", f.event(f.accept(about("p", "next", 0), model.New)).Sequence, 2)
}

func testForgettingIdentities(f *fixture) {
	f.add(about("p", "settled", 0), about("q", "pending", 0))
	f.finish(model.Delivered, f.lease("app", "settled", "pending")[0])
	f.clock.Sleep(2 * month)
	testenv.Must(f.store.Retention.PruneEvents(f.Context(), f.clock.Now().Add(-month)))(f)
	testenv.Check(f, f.store.Retention.PruneDedupeKeys(f.Context(), f.clock.Now().Add(-month)))
	f.restart()
	equal(f, "sequence of a forgotten object", f.event(f.accept(about("p", "settled", 0), model.New)).Sequence, 1)
	f.accept(arrival("pending", "retry"), model.Duplicate)
	equal(f, "sequence of a live object", f.event(f.accept(about("q", "next", 0), model.New)).Sequence, 2)
}

func testForgettingFingerprints(f *fixture) {
	timed := arrival("a", "1")
	timed.FingerprintUntil = f.clock.Now().Add(time.Hour)
	f.add(timed)
	testenv.Check(f, f.store.Retention.PruneDedupeKeys(f.Context(), time.Time{}))
	f.accept(timed, model.Replay)
	f.clock.Sleep(2 * time.Hour)
	testenv.Check(f, f.store.Retention.PruneDedupeKeys(f.Context(), time.Time{}))
	f.accept(timed, model.Duplicate)
}
