package gateway_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestWhere(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"life":           testFilteredEvents,
		"two":            testFilteredByOneOfTwo,
		"other ways":     testEveryWayInIsFiltered,
		"answers":        testAnswersAreFiltered,
		"smaller node":   testStoredWhereApplies,
		"retention":      testFilteredIsErasedAndPruned,
		"messages":       testWhereFollowsAPayment,
		"later messages": testFilteredMessageBringsItsRefund,
		"alert":          testFilterThatTakesNothingAlerts,
		"erased refund":  testFilteredMessageWhoseRefundIsErased,
	})
}

// hasGot checks that an app has got exactly these bodies, in any order, once nothing is pending.
func (r *rig) hasGot(app *apptest.App, want ...string) {
	r.t.Helper()
	r.settled(model.Pending, 0)
	var got []string
	for _, received := range app.Received() {
		got = append(got, received.Body)
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		r.t.Fatalf("the app got %q, want %q", got, want)
	}
}

func (r *rig) redelivers(query string, deliveries, filtered int) {
	r.t.Helper()
	if got := ask[api.Redelivery](r, "POST events/"+query); got.Deliveries != deliveries || got.Filtered != filtered {
		r.t.Fatalf("%s: got %+v, want %d queued and %d left out", query, got, deliveries, filtered)
	}
}

func (r *rig) reasons(id string) string { return strings.Join(r.event(id).FilterReasons(), "; ") }

func deskEvent(id, eventType string, live bool, desk string) string {
	return fmt.Sprintf(`{"id":%q,"type":%q,"livemode":%t,"data":{"object":{"id":"x","metadata":{"desk":%q}}}}`, id, eventType, live, desk)
}

func testFilterThatTakesNothingAlerts(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	r := start(t, b.setting()+source("provider: stripe", keys, to(app, "where: {livemode: true}")))
	for n := range 20 {
		r.acceptsStripe(deskEvent(fmt.Sprint(n), "a.1", n == 9, "otc"))
	}
	// The nine before the one that was taken do not count.
	alert := r.fires("events_filtered")
	testenv.Contains(t, alert.Summary, "its last 10 events")
	testenv.Contains(t, alert.NextStep, "events show "+r.event("19").ID, "--source shop --state filtered")
	testenv.Contains(t, r.visit(r.signIn(r.Token().Reveal()), http.MethodGet, fmt.Sprint("/alerts/", alert.ID)).Body, r.event("10").ID)

	testenv.Check(t, r.reload(b.setting()+source("provider: stripe", keys, to(app, `where: {livemode: "*"}`))))
	r.redelivers("redeliver?source=shop&state=filtered", 19, 0)
	r.resolves("events_filtered")
}

func testFilteredEvents(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	settings := func(desks string) string {
		filter := `types: "a.*", where: {livemode: true, data.object.metadata.desk: ` + desks + `}`
		return b.setting() + source("provider: stripe", keys, to(app, filter))
	}
	r := start(t, settings(`[otc, "retail-*"]`))
	test, missed := deskEvent("test", "a.1", false, "otc"), deskEvent("missed", "a.1", true, "vip")
	other, taken := deskEvent("b", "b.1", true, "otc"), deskEvent("taken", "a.1", true, "retail-7")
	for _, body := range []string{test, missed, other, taken} {
		r.acceptsStripe(body)
	}
	// They are all about one object, and the filtered ones do not hold up the last.
	r.hasGot(app, taken)
	r.repeats(stripe(time.Minute, test), test, "duplicate")
	if got := r.events("state=filtered"); len(got) != 3 || r.event("test").State != model.Filtered {
		t.Fatalf("got %+v, want three filtered events", got)
	}
	testenv.Contains(t, r.reasons("b"), `app: types wanted "a.*", but the type was "b.1"`)
	testenv.Contains(t, r.reasons("missed"), `app: where wanted data.object.metadata.desk to be "otc" or "retail-*", but it was "vip"`)
	testenv.Contains(t, r.metrics(), `postern_filtered_total{cause="where",destination="app",source="shop"} 2`)
	if len(r.log.Lines("filtered")) != 3 || strings.Contains(r.log.String(), "vip") {
		t.Errorf("want three lines that quote no payload:\n%s", r.log)
	}

	r.redelivers("redeliver?state=filtered", 0, 3)
	r.redelivers("redeliver?all=true&dry_run=true", 1, 3)
	testenv.Contains(t, fails(r, "POST events/test/redeliver"), "--destination NAME")
	testenv.Contains(t, fails(r, "POST events/test/discard"), "it is filtered")

	testenv.Check(t, r.reload(settings("[otc, vip]")))
	testenv.Contains(t, r.reasons("missed"), `"retail-*", but it was "vip"`)
	r.redelivers("redeliver?state=filtered", 1, 2)
	r.hasGot(app, taken, missed)
	// What was delivered under the old where is not sent again under the new one.
	r.redelivers("redeliver?state=delivered&dry_run=true", 1, 1)

	r.redelivers("test/redeliver?destination=app", 1, 0)
	r.hasGot(app, taken, missed, test)
	if e := r.event("test"); e.State != model.Delivered || r.reasons("test") != "" {
		t.Errorf("got %+v, want it delivered", e)
	}
	audit := r.adminDo(http.MethodGet, "/api/v1/audit", testenv.Header("Authorization", "Bearer "+r.Token().Reveal()), "")
	testenv.Contains(t, audit.Body, "1 of them although the destination's filter leaves the event out")
}

func testFilteredByOneOfTwo(t *testing.T, b backend) {
	app, archive := apptest.New(t, nil), apptest.New(t, nil)
	settings := func(desk string) string {
		const deliver = `deliver: [{name: app, url: %q, secret: %q, where: {desk: %s}}, {name: archive, url: %q, secret: %[2]q}]`
		return b.setting() + source("provider: generic", keys, fmt.Sprintf(deliver, app.URL, apptest.Secret, desk, archive.URL))
	}
	r := start(t, settings("typo"))
	const body, twice = `{"event_id":"e","desk":"otc"}`, `{"event_id":"twice","desk":"otc","desk":"typo"}`
	r.accepts(body)
	r.accepts(twice)
	r.hasGot(archive, body, twice)
	if r.event("e").State != model.Delivered || len(r.events("state=filtered")) != 0 ||
		len(r.events("state=filtered&destination=app")) != 2 {
		t.Errorf("want them filtered for app alone: %+v", r.events(""))
	}
	if line := r.log.Lines("filtered")[1]; line["level"] != "WARN" || line["cause"] != "unreadable" {
		t.Errorf("a repeated field was logged as %v", line)
	}
	testenv.Check(t, r.reload(settings("otc")))
	counted := ask[api.Redelivery](r, "POST events/redeliver?state=filtered&destination=app&dry_run=true")
	r.redelivers("redeliver?state=filtered&destination=app&if_match="+counted.Digest, 1, 1)
	r.hasGot(app, body)
	r.hasGot(archive, body, twice)
}

func testEveryWayInIsFiltered(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	settings := func(keys string) string {
		return b.setting() + source("provider: generic", keys, "event_id: block", to(app, "where: {desk: otc}"))
	}
	event := func(block int, desk string) string { return fmt.Sprintf(`{"block":%d,"desk":%q}`, block, desk) }
	r := start(t, settings(wrongKey))
	for _, body := range []string{event(1, "otc"), event(2, "retail")} {
		r.refuses(generic(secret, now(0), body), body, "bad_signature")
	}
	testenv.Eventually(t, "the rejections", func() bool { return len(ask[api.Rejections](r, "GET rejections").Rejections) == 2 })
	testenv.Check(t, r.reload(settings(keys)))
	r.recovers("", 2, 0, 0)
	r.hasGot(app, event(1, "otc"))

	r.merges(event(1, "retail"))
	r.merges(event(2, "otc"))
	r.redelivers("redeliver?suspects=true", 1, 1)
	r.hasGot(app, event(1, "otc"), event(2, "otc"))
	r.settled(model.Filtered, 2)
}

func testAnswersAreFiltered(t *testing.T, b backend) {
	provider, app := openBank(t), apptest.New(t, nil)
	r := start(t, b.setting()+source(append(provider.hinting(""), to(app, "where: {desk: otc}"))...))
	for _, desk := range []string{"otc", "retail"} {
		provider.has(desk, desk, "paid", `"desk":"`+desk+`"`)
		r.hints(desk)
	}
	if filtered, delivered := r.settled(model.Filtered, 1), r.settled(model.Delivered, 1); filtered[0].Object != "retail" ||
		delivered[0].Object != "otc" {
		t.Errorf("filtered %+v, and delivered %+v", filtered, delivered)
	}
}

func testStoredWhereApplies(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	full := b.setting() + source("provider: generic", keys, to(app, "where: {desk: otc}"))
	const otc, retail = `{"desk":"otc"}`, `{"desk":"retail"}`
	r := start(t, full)
	testenv.Check(t, r.reload(b.setting()+source("provider: generic", keys)))
	r.accepts(otc)
	r.accepts(retail)
	r.settled(model.Filtered, 1)

	// Another node changes the where, which this one has already seen in its old form.
	b.exec(`UPDATE @destinations SET conditions = replace(conditions, 'otc', 'retail')`)
	r.accepts(otc + " ")
	r.accepts(retail + " ")
	testenv.Check(t, r.reload(b.setting()+strings.Replace(source("provider: generic", keys), "shop", "other", 1)))
	r.redelivers("redeliver?state=filtered", 1, 1)

	testenv.Check(t, r.reload(full))
	r.hasGot(app, otc, retail, retail+" ")
}

func testFilteredIsErasedAndPruned(t *testing.T, b backend) {
	settings := b.setting() + source("provider: generic", keys, to(apptest.New(t, nil), `where: {email: "*@shop.example"}`))
	r := start(t, settings)
	r.accepts(`{"event_id":"e","email":"ann@home.example"}`)
	testenv.Contains(t, r.reasons("e"), "ann@home.example")
	ask[api.Event](r, "POST events/e/erase")
	if got := r.reasons("e"); got != `app: where wanted email to be "*@shop.example"` {
		t.Errorf("after the erasure, the reason is %s", got)
	}
	r.stop()
	r.write("retention: 1ms\n" + settings)
	r.run()
	testenv.Eventually(t, "pruning", func() bool { return len(r.events("")) == 0 })
	// SQLite uses the row number again, so a reason that was left behind would fail this commit.
	r.accepts(`{"event_id":"next"}`)
}

func whereTill(b backend, app *apptest.App, where string) string {
	return b.setting() + source("provider: generic", keys, to(app, "format: payment, where: "+where))
}

func testWhereFollowsAPayment(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	x := &till{rig: start(t, whereTill(b, app, `{data.order_id: "otc-*"}`)), app: app}
	x.accepts(callback("a", "otc-1", "paid"))
	x.accepts(callback("b", "retail-1", "paid"))
	x.hears("a payment.paid 20.00")
	testenv.Contains(t, x.reasons(x.settled(model.Filtered, 1)[0].ID), `data.order_id to be "otc-*", but it was "retail-1"`)
	testenv.Eventually(t, "the count", func() bool {
		return strings.Contains(x.metrics(), `postern_filtered_total{cause="where",destination="app",source="shop"} 1`)
	})

	// The credit is 0.00 in the refund's message, whether the first message is delivered or still queued.
	testenv.Check(t, x.reload(whereTill(b, app, `{data.credit.amount: "20.00"}`)))
	ask[api.Holding](x.rig, "POST sources/shop/pause")
	x.accepts(callback("c", "3", "paid"))
	ask[api.Payments](x.rig, "GET payments")
	for _, payment := range []string{"a", "b", "c"} {
		x.accepts(callback(payment, "", "refunded"))
	}
	ask[api.Payments](x.rig, "GET payments")
	ask[api.Holding](x.rig, "POST sources/shop/resume")
	x.hears("a payment.refunded 0.00", "c payment.paid 20.00", "c payment.refunded 0.00")

	// A field that tells one payment's messages apart is checked each time.
	testenv.Check(t, x.reload(whereTill(b, app, `{data.outcome: paid}`)))
	for _, status := range []string{"waiting", "paid", "refunded"} {
		x.accepts(callback("d", "4", status))
	}
	x.hears("d payment.paid 20.00")
}

func testFilteredMessageBringsItsRefund(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	x := &till{rig: start(t, whereTill(b, app, `{data.order_id: typo}`)), app: app}
	for _, status := range []string{"paid", "refunded"} {
		x.accepts(callback("a", "1", status))
		x.accepts(callback("b", "2", status))
	}
	x.accepts(callback("c", "3", "paid"))
	x.hears()
	x.redelivers(x.events("type=payment.paid&object_id=a")[0].ID+"/redeliver?destination=app", 2, 0)
	x.hears("a payment.paid 20.00", "a payment.refunded 0.00")

	testenv.Check(t, x.reload(whereTill(b, app, `{data.credit.amount: "20.00"}`)))
	x.redelivers("redeliver?state=filtered&type=payment.paid&dry_run=true", 3, 0)
	counted := ask[api.Redelivery](x.rig, "POST events/redeliver?state=filtered&dry_run=true")
	x.redelivers("redeliver?state=filtered&if_match="+counted.Digest, 3, 0)
	x.hears("b payment.paid 20.00", "b payment.refunded 0.00", "c payment.paid 20.00")
	x.settled(model.Filtered, 0)
}

func testFilteredMessageWhoseRefundIsErased(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	x := &till{rig: start(t, whereTill(b, app, `{data.order_id: typo}`)), app: app}
	x.accepts(callback("a", "1", "paid"))
	x.accepts(callback("a", "1", "refunded"))
	x.hears()
	ask[api.Event](x.rig, "POST events/"+x.events("type=payment.refunded")[0].ID+"/erase")

	testenv.Check(t, x.reload(whereTill(b, app, `{data.order_id: "*"}`)))
	x.redelivers("redeliver?state=filtered", 1, 0)
	x.hears("a payment.paid 0.00")
}
