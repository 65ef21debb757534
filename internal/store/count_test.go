package store_test

import (
	"fmt"
	"math/rand/v2"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/testenv"
)

// A count reads most events in another way than the redelivery does.
func testCountsAgreeWithRedeliveries(f *fixture) {
	const events, rounds = 24, 30
	f.register(
		model.RegisteredSource{Name: "shop", Destinations: []model.RegisteredDestination{
			{Name: "app"}, {Name: "archive"}, {Name: "books", Payments: true},
		}},
		model.RegisteredSource{Name: "bank", Destinations: []model.RegisteredDestination{{Name: "app", Types: []string{"0"}}}})
	for n := range events {
		a := arrival(fmt.Sprint(n), "")
		a.Source, a.Type = []string{"shop", "shop", "bank"}[n%3], fmt.Sprint(n%2)
		f.add(a)
	}
	random := rand.New(rand.NewPCG(1, 2))
	states := []model.DeliveryState{"", model.Pending, model.Delivered, model.Dead, model.Filtered}
	counted := 0
	for round := range rounds {
		testenv.Check(f, f.store.DB().Do(f.Context(), db.ExclusiveLock, func(t *db.Tx) { shuffleDeliveries(t, random, states) }))
		filter := model.EventFilter{
			State: states[round%len(states)], Source: []string{"", "", "shop"}[random.IntN(3)],
			Destination: []string{"", "", "app", "books"}[random.IntN(4)],
		}
		options := model.RedeliverOptions{DryRun: true, Force: random.IntN(3) == 0}
		count := testenv.Must(f.store.Redelivery.Redeliver(f.Context(), filter, options))(f)
		if options.DryRun = false; round%2 == 0 {
			options.IfMatch = count.Digest
		}
		count.Digest, count.Destinations, counted = "", nil, counted+count.Deliveries
		equal(f, fmt.Sprintf("round %d, %+v", round, filter), count,
			testenv.Must(f.store.Redelivery.Redeliver(f.Context(), filter, options))(f))
	}
	equal(f, "most rounds counted something", counted > 2*rounds, true)
}

// shuffleDeliveries gives each delivery one of the states, and makes some events messages or erases them.
func shuffleDeliveries(t *db.Tx, random *rand.Rand, states []model.DeliveryState) {
	for _, table := range []string{"{queue}", "{outcomes}", "{handled}"} {
		t.Exec(`DELETE FROM ` + table)
	}
	t.Exec(`UPDATE {events} SET is_message = CASE seq % 4 WHEN $1 THEN 1 ELSE 0 END, erased_at = CASE seq % 11 WHEN $1 THEN 1 ELSE 0 END`,
		random.Int64N(4))
	var row [2]int64
	pairs := t.Query(`SELECT e.seq, d.id FROM {events} e JOIN {destinations} d ON d.source = e.source ORDER BY 1, 2`)
	for _, pair := range db.All(pairs, &row, &row[0], &row[1]) {
		state, isOdd := states[random.IntN(len(states))], random.IntN(3) == 0
		switch state {
		case "":
		case model.Pending:
			t.Insert("queue").Int("event", pair[0]).Int("destination", pair[1]).Int("due_at", 1).Int("attempts", 0)
		default:
			t.Insert("outcomes").Int("event", pair[0]).Int("destination", pair[1]).Text("state", string(state)).
				Int("attempts", 1).Int("damaged", db.Bit(isOdd && state == model.Dead))
		}
		if isOdd && state == model.Delivered {
			t.Insert("handled").Int("event", pair[0]).Int("destination", pair[1])
		}
	}
}
