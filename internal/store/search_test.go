package store_test

import (
	"fmt"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/testenv"
)

func testSearchForEscapedText(f *fixture) {
	cases := []struct{ text, body string }{
		{"INV/601", `{"n":"INV\/601"}`},
		{"INV/602", `n=INV%2F602`},
		{"INV/603", `json=%7B%22n%22%3A%22INV%5C%2F603%22%7D`},
		{"Заказ", `"\u0417\u0430\u043a\u0430\u0437"`},
		{"Мир/7", `"\u041C\u0438\u0440\/7"`},
		{"Дом 8", `n=%d0%94%d0%be%d0%bc+8`},
		{"😀", `"\ud83d\ude00"`},
		{"🎁 é", `"\uD83C\uDF81 \u00E9"`},
		{"ann+shop@example.com", `e=ann%2Bshop%40example.com`},
		{"bob+shop@example.com", `"bob\u002Bshop@example.com"`},
		{"50%off", `c=50%25off`},
		{"two words", `n=two+words`},
		{"it's (mine)", `n=it's%20(mine)`},
		{`R&D "é"`, `"R\u0026D \"é\""`},
		{`a\b_1`, `"a\\b_1"`},
	}
	var rejections []model.Rejection
	for i, c := range cases {
		f.add(withBody(arrival(fmt.Sprint("e", i), ""), c.body))
		rejections = append(rejections, model.Rejection{Sender: c.text, Body: []byte(c.body)})
	}
	testenv.Must(f.store.Rejections.KeepRejections(f.Context(), "shop", rejections))(f)
	for i, c := range cases {
		f.listed(model.EventFilter{Text: c.text}, fmt.Sprint("e", i))
		found := testenv.Must(f.store.Rejections.Rejections(f.Context(), model.RejectionFilter{Text: c.text}, 0, 9))(f)
		if len(found) != 1 || found[0].Sender != c.text {
			f.Errorf("%s finds the rejections %v", c.text, found)
		}
	}
	f.listed(model.EventFilter{Text: "INV/604"})
	f.listed(model.EventFilter{Text: "заказ"})
	f.listed(model.EventFilter{Text: "\x00\xff"})

	f.accept(withBody(arrival("e0", "retry"), `{"n":"INV\/700"}`), model.Duplicate)
	f.listed(model.EventFilter{Text: "INV/700"}, "e0")
}

func testSearchGaps(f *fixture) {
	gaps := func(filter model.EventFilter) model.SearchGaps {
		return testenv.Must(f.store.Query.SearchGaps(f.Context(), filter))(f)
	}
	if f.db.shared {
		// A commit that fails uses up row numbers, and so does a failover.
		testenv.Check(f, f.store.DB().Do(f.Context(), db.SharedLock, func(t *db.Tx) { t.Exec(`SELECT nextval('postern.event_ids')`) }))
	}
	f.add(arrival("old", ""))
	f.clock.Sleep(time.Hour)
	id := f.accept(arrival("erased", ""), model.New)
	receivedAt := f.event(id).ReceivedAt
	f.finish(model.Delivered, f.lease("app", "old", "erased")...)
	equal(f, "gaps at first", gaps(model.EventFilter{Text: "x"}), model.SearchGaps{})

	testenv.Must(f.store.Retention.Erase(f.Context(), model.ErasureRequest{Events: []model.EventSummary{f.event(id).EventSummary}}))(f)
	testenv.Must(f.store.Retention.PruneEvents(f.Context(), receivedAt))(f)
	equal(f, "gaps", gaps(model.EventFilter{Text: "x"}), model.SearchGaps{Erased: 1, PrunedBefore: receivedAt})
	equal(f, "gaps of a later period", gaps(model.EventFilter{Since: receivedAt.Add(time.Second)}), model.SearchGaps{})

	testenv.Check(f, f.store.Retention.PruneDedupeKeys(f.Context(), receivedAt))
	equal(f, "gaps once the event is forgotten", gaps(model.EventFilter{}), model.SearchGaps{Erased: 1, PrunedBefore: receivedAt})
}

func testStateUnderFilter(f *fixture) {
	f.register(model.RegisteredSource{Name: "shop", Destinations: []model.RegisteredDestination{{Name: "app"}, {Name: "books"}}})
	f.add(arrival("a", ""))
	f.finish(model.Dead, f.lease("app", "a")...)
	for filter, want := range map[model.EventFilter]model.DeliveryState{
		{}: model.Dead, {State: model.Pending}: model.Pending, {Destination: "books"}: model.Pending, {Destination: "app"}: model.Dead,
	} {
		equal(f, "state", testenv.Must(f.store.Query.Events(f.Context(), filter, 0, 1))(f)[0].State, want)
	}
}
