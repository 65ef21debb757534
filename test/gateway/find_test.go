package gateway_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

// finds checks the matches of each text. Each match is written as an id, a colon and what matched.
func (r *rig) finds(wants map[string]string) {
	r.t.Helper()
	for text, want := range wants {
		found := ask[api.Matches](r, "GET search?q="+url.QueryEscape(text))
		var got []string
		for _, o := range found.Orders {
			got = append(got, "order:"+o.ID)
		}
		for _, p := range found.Payments {
			got = append(got, p.Name+":"+string(p.Matched))
		}
		for _, e := range found.Events {
			got = append(got, "event:"+string(e.Matched))
		}
		if strings.Join(got, " ") != want || found.Incomplete {
			r.t.Errorf("%s finds %q, want %q", text, got, want)
		}
	}
}

// eventIDs returns the provider's ids of the events that a filter lists, with what matched.
func (r *rig) eventIDs(query string) string {
	r.t.Helper()
	var ids []string
	for _, e := range r.events(query) {
		ids = append(ids, strings.TrimSuffix(e.EventID+":"+string(e.Matched), ":"))
	}
	return strings.Join(ids, " ")
}

func findIDs(t *testing.T, b backend) {
	r := start(t, b.setting()+twoShops)
	r.pay("shop", "p1", "10420", "paid", `"transactions":["0xABC123"]`)
	r.payByCard("1042")
	lasting := map[string]string{
		"1042": "order:1042 pi_1:order_id", "pi_1": "pi_1:payment_id", "ch_1": "pi_1:object_id ch_1:object_id",
		"abc123": "p1:transaction", "0xAbC123": "p1:transaction", "104": "", "\x00\xff": "",
	}
	r.finds(lasting)
	refund := r.event("evt_2")
	r.finds(map[string]string{"evt_2": "pi_1:event_id event:event_id", refund.ID: "event:id"})
	// The refund does not name the order, and the other order only contains its number.
	if got := r.eventIDs("q=1042"); got != "evt_2:order_id evt_1:order_id p1-paid:text" {
		t.Errorf("the search lists %q", got)
	}

	ask[api.Event](r, "POST events/evt_2/erase")
	r.finds(lasting)
	if got := r.eventIDs("event_id=evt_2") + " " + r.eventIDs("object_id=ch_1"); got != "evt_2 evt_2" {
		t.Errorf("after the erasure, the filters list %q", got)
	}

	testenv.Check(t, r.reload(b.setting()+"retention: 1s\n"+twoShops))
	testenv.Eventually(t, "pruning", func() bool { return len(r.events("")) == 0 })
	testenv.Check(t, r.reload(b.setting()+twoShops))
	// These may get the row numbers of the pruned events.
	for i := range 3 {
		r.pay("shop", fmt.Sprint("new", i), "5", "paid", "")
	}
	r.finds(lasting)
	r.finds(map[string]string{"evt_2": "pi_1:event_id"})
	if got := r.eventIDs("event_id=evt_2") + r.eventIDs("object_id=ch_1") + r.eventIDs("q=1042"); got != "" {
		t.Errorf("after pruning, the filters list %q", got)
	}
	if timeline := ask[api.Payment](r, "GET payments/pi_1").Timeline; !strings.Contains(fmt.Sprint(stepsOf(timeline)), "report") {
		t.Errorf("after pruning, the timeline is %v", stepsOf(timeline))
	}
}

func findMessages(t *testing.T, b backend) {
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) { w.WriteHeader(http.StatusConflict) })
	r := start(t, b.setting()+twoShops+to(app, "format: payment, retry: []"))
	r.pay("shop", "p1", "1", "paid", "")
	id := r.settled(model.Dead, 1)[0].ID
	for query, want := range map[string]int{
		"": 1, "q=p1": 1, "object_id=p1": 1, "messages=true": 2, "object_id=p1&messages=true": 2, "type=payment.paid": 1,
		"destination=app": 1, "q=" + id: 1,
	} {
		if got := r.events(query); len(got) != want {
			t.Errorf("%s lists %+v, want %d", query, got, want)
		}
	}
	if e := r.event(id); !e.IsMessage || id != app.Await(1)[0].ID() || !strings.Contains(*e.Text, `"payment.paid"`) {
		t.Errorf("the message is %+v", e)
	}
	if found := ask[api.Matches](r, "GET search?q="+id); len(found.Events) != 1 {
		t.Errorf("its id finds %+v", found)
	}
	for _, request := range []string{"POST events/" + id + "/redeliver", "POST events/redeliver?object_id=p1"} {
		if got := ask[api.Redelivery](r, request); got.Deliveries != 1 {
			t.Errorf("%s: %+v", request, got)
		}
		r.settled(model.Dead, 1)
	}

	// A destination that is added later gets the same id, in a row of its own.
	later := `, {name: later, url: "` + app.URL + `/later", secret: "` + apptest.Secret + `", format: payment, retry: []}]`
	testenv.Check(t, r.reload(b.setting()+twoShops+strings.TrimSuffix(to(app, "format: payment, retry: []"), "]")+later))
	ask[api.Payment](r, "POST payments/p1/accept?reason=new+app&announce=true")
	r.settled(model.Dead, 2)
	for _, step := range ask[api.Payment](r, "GET payments/p1").Timeline {
		if m := step.Message; m != nil && (m.ID != id || len(m.Deliveries) != 1 || m.Deliveries[0].Destination != m.Destinations[0]) {
			t.Errorf("the timeline has the message %+v", m)
		}
	}
	if e := ask[api.Event](r, "POST events/"+id+"/discard"); e.State != model.Dropped || len(e.Deliveries) != 2 {
		t.Errorf("the discarded message is %+v", e)
	}
}

// No node reads the events of a source that is no longer configured, so they stay out of the index.
func findUnindexed(t *testing.T, b backend) {
	r := start(t, b.setting()+twoShops)
	r.pay("shop", "p1", "1", "waiting", "")
	r.pay("shop", "p1", "1", "paid", "")
	r.paymentIDs("")
	r.stop()
	for _, table := range []string{"terms", "payments"} {
		b.exec(`DELETE FROM @` + table)
	}
	b.exec(`UPDATE @events SET unread = 3`)
	r.write(b.setting() + strings.Replace(twoShops, "  shop:\n", "  renamed:\n", 1))
	r.run()
	check := func(when string) {
		t.Helper()
		r.finds(map[string]string{"p1": "p1:object_id", "p1-paid": "event:event_id"})
		got := r.eventIDs("event_id=p1-paid") + " " + r.eventIDs("object_id=p1") + " " + r.paymentIDs("object_id=p1")
		if got != "p1-paid p1-paid p1-waiting p1" {
			t.Errorf("%s, the filters list %q", when, got)
		}
	}
	check("with few events to index")

	b.exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6000)
		INSERT INTO @events (seq, digest, source, received_at, event_id, type, sequence, status, rank, key_id, trace_id,
			body_digest, body_bytes, unread)
		SELECT -i, digest, source, received_at, 'filler', type, 0, '', 0, key_id, trace_id, body_digest, 0, 3
		FROM n CROSS JOIN @events WHERE event_id = 'p1-paid'`)
	check("with many")

	// An object from an older store is in no index once its events are pruned.
	b.exec(`DELETE FROM @events`)
	if p := ask[api.Payment](r, "GET payments/p1"); p.Status != "paid" {
		t.Errorf("the old payment is %+v", p)
	}
}
