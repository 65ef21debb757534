package store_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

func testCounters(f *fixture) {
	ctx, nodes, counter := f.Context(), f.nodes(), model.Counter{Subject: "shop", Series: "new"}
	for i, streak := range []model.FailureStreak{{Failures: 7}, {WorkedAt: time.Now(), Failures: 1}, {Failures: 2}} {
		tally := model.CounterUpdate{Counts: map[model.Counter]int64{counter: 1 << i},
			Streaks: map[string]model.FailureStreak{"shop": streak}}
		testenv.Check(f, nodes[i%len(nodes)].Counters.AddCounts(ctx, tally, time.Second))
		f.clock.Sleep(time.Minute)
	}
	testenv.Check(f, f.store.PruneHistory(ctx))
	recent := testenv.Must(f.store.Counters.RecentCounts(ctx, 150*time.Second))(f)
	equal(f, "counts", recent.Counts, map[model.Counter]int64{counter: 6})
	equal(f, "the streak", recent.Streaks["shop"], model.FailureStreak{WorkedAt: f.clock.Now().Add(-2 * time.Minute),
		FailedAt: f.clock.Now().Add(-time.Minute), Failures: 3})
	f.clock.Sleep(model.LongestWindow + time.Minute)
	testenv.Check(f, f.store.PruneHistory(ctx))
	equal(f, "counts kept", len(testenv.Must(f.store.Counters.RecentCounts(ctx, 24*time.Hour))(f).Counts), 0)
}

func testAlerts(f *fixture) {
	ctx, nodes := f.Context(), f.nodes()
	other := nodes[len(nodes)-1]
	owed := func(s *store.Store, channel, want string) *model.Notification {
		f.Helper()
		n, got := testenv.Must(s.Alerts.NextNotification(ctx, channel, time.Minute))(f), ""
		if n != nil {
			got = fmt.Sprint(n.Subject, " ", n.State, " ", n.Attempt)
		}
		equal(f, "the notice", got, want)
		return n
	}
	alert := model.Alert{Name: "dead_letters", Subject: "a", OwnerNode: "one"}
	fired := testenv.Must(f.store.Alerts.Fire(ctx, alert))(f)[0]
	equal(f, "alerts fired again", len(testenv.Must(other.Alerts.Fire(ctx, alert))(f)), 0)

	lost := owed(f.store, "slack", "a firing 1")
	owed(other, "slack", "")
	alert.OwnerNode = "two"
	testenv.Check(f, other.Alerts.UpdateAlert(ctx, alert))
	equal(f, "alerts resolved by a former keeper", len(testenv.Must(f.store.Alerts.Resolve(ctx, fired))(f)), 0)
	fired.OwnerNode = "two"
	equal(f, "the state", testenv.Must(other.Alerts.Resolve(ctx, fired))(f)[0].State, "resolved")

	// A channel hears of both states, in order, however late.
	f.clock.Sleep(time.Minute)
	second := owed(other, "slack", "a firing 2")
	testenv.Check(f, f.store.Alerts.EndNotification(ctx, lost, 0))
	testenv.Check(f, other.Alerts.EndNotification(ctx, second, time.Hour))
	owed(f.store, "slack", "")
	owed(f.store, "webhook", "a firing 1")
	f.clock.Sleep(time.Hour)
	testenv.Check(f, f.store.Alerts.EndNotification(ctx, owed(f.store, "slack", "a firing 3"), 0))
	testenv.Check(f, f.store.Alerts.EndNotification(ctx, owed(f.store, "slack", "a resolved 1"), 0))
	owed(f.store, "slack", "")
	owed(f.store, "telegram", "")

	equal(f, "alerts fired anew", len(testenv.Must(f.store.Alerts.Fire(ctx, alert))(f)), 1)
	f.clock.Sleep(31 * 24 * time.Hour)
	testenv.Check(f, f.store.PruneHistory(ctx))
	equal(f, "alerts kept", len(testenv.Must(f.store.Alerts.Alerts(ctx, true, 0, 10))(f)), 1)
}

func ending(object, event string) model.Arrival {
	a := about(object, event, 1000)
	a.Final = true
	return a
}

// stuck looks for stuck payments, which must be the wanted ones, newest first.
func (f *fixture) stuck(unranked bool, want ...string) {
	f.Helper()
	testenv.Check(f, f.store.Stuck.FindStuck(f.Context(), model.StuckRule{Source: "shop", After: time.Hour, Unranked: unranked}))
	var got []string
	for _, p := range testenv.Must(f.store.Query.Payments(f.Context(), model.PaymentFilter{Source: "shop",
		State: model.PaymentStuck}, model.SearchLimits{Limit: 100}))(f).Items {
		got = append(got, p.Name)
	}
	equal(f, "stuck payments", got, want)
	count, _, err := f.store.Stuck.StuckPayments(f.Context(), "shop", 1)
	testenv.Check(f, err)
	equal(f, "their count", count, len(want))
}

func testStuckPayments(f *fixture) {
	ctx, nodes := f.Context(), f.nodes()
	f.add(about("late", "1", 10), about("done", "2", 10), about("lost", "3", 10), about("customer", "4", 0))
	f.clock.Sleep(59 * time.Minute)
	// A status that is not final buys no time.
	f.add(ending("done", "5"), about("lost", "6", 20), about("young", "7", 10))
	f.stuck(false)
	f.clock.Sleep(time.Minute)
	f.stuck(false, "lost", "late")
	f.add(ending("late", "8"))
	f.stuck(false, "lost")

	inquire := func(s *store.Store, attempts ...int) []model.ReconcileLease {
		f.Helper()
		var got []int
		due := testenv.Must(s.Stuck.LeaseReconciliations(ctx, "shop", 10, time.Minute))(f)
		for _, q := range due {
			got = append(got, q.Attempt)
		}
		equal(f, "attempts", got, attempts)
		return due
	}
	first := inquire(f.store, 1)[0]
	inquire(nodes[len(nodes)-1])
	f.clock.Sleep(time.Minute)
	second := inquire(f.store, 2)[0]
	f.endReconciliation(first, model.ReconcileResult{Status: "too late", Final: true}, 0)
	f.endReconciliation(second, model.ReconcileResult{Status: "outranked", Rank: 10}, 5*time.Minute)
	f.clock.Sleep(4 * time.Minute)
	inquire(f.store)
	f.clock.Sleep(time.Minute)
	third := inquire(f.store, 3)[0]
	equal(f, "the status", third.Status, "6")
	f.endReconciliation(third, model.ReconcileResult{Status: "paid", Rank: 1000, Final: true}, 0)
	f.add(about("lost", "9", 30))
	equal(f, "the status", f.payment("lost").Status, "paid")
	f.stuck(false)
	f.stuck(true, "customer")

	// A wider rule lets go of what it would not have taken, until that is due.
	testenv.Check(f, f.store.Stuck.ForgetStuck(ctx, model.StuckRule{Source: "shop", After: 2 * time.Hour, Unranked: true}))
	equal(f, "the state", f.payment("customer").State, model.PaymentOpen)
	f.stuck(true, "customer")

	// New payments are still found once all the old ones, and their ids, are gone.
	f.clock.Sleep(time.Hour)
	f.stuck(false, "young", "customer")
	testenv.Must(f.store.Redelivery.RemoveDestination(ctx, shop("app"), true))(f)
	testenv.Must(f.store.Retention.PruneEvents(ctx, f.clock.Now()))(f)
	testenv.Check(f, f.store.Retention.PruneDedupeKeys(ctx, f.clock.Now()))
	f.add(about("new", "10", 10))
	f.stuck(false)
	f.clock.Sleep(time.Hour)
	f.stuck(false, "new")
}

func (f *fixture) payment(name string) model.Payment {
	f.Helper()
	return testenv.Must(f.store.Query.Payments(f.Context(), model.PaymentFilter{Name: name}, model.SearchLimits{Limit: 2}))(f).Items[0]
}

func (f *fixture) endReconciliation(l model.ReconcileLease, r model.ReconcileResult, retryIn time.Duration) {
	f.Helper()
	testenv.Must(f.store.Stuck.EndReconciliation(f.Context(), nil, l, r, retryIn))(f)
}

func testTimelines(f *fixture) {
	ctx := model.ActingAs(f.Context(), model.Actor{Name: "oncall"})
	f.add(about("p", "confirmed", 20), about("q", "other", 10), about("p", "waiting", 10))
	f.clock.Sleep(time.Second)
	testenv.Must(f.store.Stuck.Settle(ctx, nil, f.payment("p"), model.ReconcileResult{Status: "void", Final: true},
		model.Settlement{}))(f)
	f.clock.Sleep(time.Second)
	f.add(about("p", "sending", 30))
	equal(f, "the status", f.payment("p").Status, "void")
	var got []string
	for _, step := range testenv.Must(f.store.Query.Timeline(ctx, f.payment("p")))(f) {
		got = append(got, fmt.Sprint(step.Kind, " ", step.Status, " ", step.Stale))
	}
	equal(f, "the timeline", got, []string{"event confirmed false", "event waiting true", "operator void false", "event sending false"})
	equal(f, "the state", f.payment("p").State, model.PaymentFinal)
	f.recorded(`oncall payments.settle shop/p: from "confirmed" to "void"`)
}

func testChannelHealth(f *fixture) {
	ctx, nodes := f.Context(), f.nodes()
	alerts, other := f.store.Alerts, nodes[len(nodes)-1].Alerts
	health := func(want model.ChannelHealth) {
		f.Helper()
		want.Name = "slack"
		equal(f, "the health", testenv.Must(other.Channels(ctx, []string{"slack"}))(f), []model.ChannelHealth{want})
	}
	health(model.ChannelHealth{})
	about := model.AlertTarget{Keys: []model.AlertKey{{ID: "v1"}}}
	fired := testenv.Must(alerts.Fire(ctx, model.Alert{Name: "key_expiring", About: about, ClearsAt: f.clock.Now()}))(f)[0]
	equal(f, "the target", fired.About, about)
	equal(f, "the alert", testenv.Must(other.Alert(ctx, fired.ID))(f), fired)
	testenv.Must(alerts.NextNotification(ctx, "slack", time.Minute))(f)

	start := f.clock.Now()
	testenv.Check(f, alerts.RecordSend(ctx, "slack", errors.New("first"), false))
	health(model.ChannelHealth{FailingSince: start, Error: "first", Waiting: 1})
	f.clock.Sleep(time.Minute)
	testenv.Must(alerts.Resolve(ctx, fired))(f)
	testenv.Check(f, other.RecordSend(ctx, "slack", errors.New("second"), true))
	health(model.ChannelHealth{FailingSince: start, Error: "second", Waiting: 2, GivenUp: 1})
	testenv.Check(f, alerts.RecordSend(ctx, "slack", nil, false))
	health(model.ChannelHealth{LastSentAt: f.clock.Now(), Waiting: 2, GivenUp: 1})
	testenv.Check(f, alerts.RecordSend(ctx, "slack", errors.New("third"), false))
	health(model.ChannelHealth{LastSentAt: f.clock.Now(), FailingSince: f.clock.Now(), Error: "third", Waiting: 2})
}

func testLastFailure(f *fixture) {
	last := func(state model.DeliveryState) model.FailedDelivery {
		return testenv.Must(f.store.Query.LastFailure(f.Context(), shop("app"), state))(f)
	}
	f.add(typed("a", "x"), typed("b", "x"))
	leases := f.lease("app", "a", "b")
	equal(f, "a failure before any answer", last(model.Pending), model.FailedDelivery{})
	for i, state := range []model.DeliveryState{model.Pending, model.Dead} {
		attempt := model.Attempt{HTTPStatus: 500 + i, Error: string(state)}
		outcome := model.Outcome{Lease: leases[i], State: state, Failed: true, RetryIn: time.Hour, Attempt: attempt}
		testenv.Must(f.store.Queue.Exchange(f.Context(), []model.Outcome{outcome}, model.LeaseRequest{}))(f)
		equal(f, "the failure", last(state), model.FailedDelivery{Event: leases[i].ID, HTTPStatus: 500 + i, Error: string(state)})
	}
}
