package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestPaymentMessages(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"life":           testPaymentLife,
		"review":         testReview,
		"paid twice":     testPaidTwice,
		"settings":       testReviewSettings,
		"operator":       testOperatorsWord,
		"checkout":       testCheckoutBringsTheOrder,
		"late message":   testLateMessageHasTodaysCredit,
		"suspect":        testSuspectIsAReport,
		"absurd":         testAbsurdAmounts,
		"damaged":        testDamagedPayment,
		"damaged unread": testDamagedUnreadEvent,
	})
}

func testPaymentLife(t *testing.T, b backend) {
	x := openTill(t, b)
	x.accepts(callback("p", "1042", "waiting"))
	x.accepts(callback("p", "1042", "partially_paid", `"received":"5"`))
	x.accepts(callback("p", "1042", "finished", `"received":"25"`))
	x.accepts(callback("p", "1042", "partially_paid", `"received":"10"`))
	x.accepts(callback("p", "1042", "never heard of"))
	x.accepts(callback("p", "1042", "finished", `"refunded":"7.5"`))
	x.accepts(callback("p", "1042", "refunded"))
	x.accepts(callback("out", "1042", "paid", `"kind":"payout"`))
	x.hears("p payment.pending 0.00", "p payment.underpaid 0.00", "p payment.paid 20.00", "p payment.updated 12.50",
		"p payment.refunded 0.00", "out payout.paid 0.00")

	events := x.events("")
	if len(events) != 8 {
		t.Errorf("%d events are listed, want the provider's 8 and no message", len(events))
	}
	for _, got := range x.app.Received() {
		if d := messageOf(t, got).Data; messageOf(t, got).Type == "payment.paid" {
			facts := fmt.Sprintln(d.Source, d.Provider, d.OrderID, d.Status, d.Version, d.Via, d.Event, d.Flags, *d.Received)
			testenv.Contains(t, facts, "shop generic 1042 finished 3 callback "+events[5].ID+" [overpaid] {25.00 USD}")
		}
	}
	testenv.Contains(t, x.metrics(), `postern_payment_changes_total{source="shop",type="payment.paid"} 1`)
}

func testReview(t *testing.T, b backend) {
	x := openTill(t, b, "allow_short: 0.5%", "require_order: true")
	for _, order := range []string{"edge", "short", "test"} {
		x.registers(order, "20")
	}
	x.registers("dear", "200")
	x.accepts(callback("edge", "edge", "paid", `"received":"19.90"`))
	x.accepts(callback("short", "short", "paid", `"received":"19.89"`))
	x.accepts(callback("test", "test", "paid", `"test":true`))
	x.accepts(callback("cheap", "dear", "paid"))
	x.accepts(callback("early", "late", "paid"))
	x.accepts(callback("nameless", "", "paid"))
	x.hears("edge payment.paid 20.00", "short payment.review short 0.00", "test payment.review test_payment 0.00",
		"cheap payment.review amount_differs 0.00", "early payment.review order_unknown 0.00",
		"nameless payment.review order_unknown 0.00")
	x.fires(spec.PaymentReview)

	x.registers("late", "20")
	x.registers("dear", "20.0")
	x.register("named", `{"amount":"20","currency":"USD","source":"shop","payment_id":"nameless"}`)
	ask[api.Payment](x.rig, "POST payments/short/accept?reason=a+good+customer")
	x.accepts(callback("test", "test", "refunded"))
	x.hears("early payment.paid 20.00", "cheap payment.paid 20.00", "nameless payment.paid 20.00", "short payment.paid 20.00",
		"test payment.refunded 0.00")
	testenv.Eventually(t, "the alerts to end", func() bool { return len(ask[api.Alerts](x.rig, "GET alerts").Alerts) == 0 })

	testenv.Contains(t, fails(x.rig, "POST payments/short/accept?reason=again"), "not in review")
	x.registers("late", "20.00")
	if answer := x.register("late", `{"amount":"21","currency":"USD"}`); answer.Status != http.StatusConflict {
		t.Errorf("changing a paid order got %d", answer.Status)
	}
	x.hears()
}

func testPaidTwice(t *testing.T, b backend) {
	x := openTill(t, b)
	x.registers("1", "20")
	x.accepts(callback("first", "1", "paid"))
	x.accepts(callback("second", "1", "paid"))
	x.accepts(callback("third", "1", "paid"))
	x.hears("first payment.paid 20.00", "second payment.review order_already_paid 0.00",
		"third payment.review order_already_paid 0.00")
	x.accepts(callback("first", "1", "disputed", `"occurred_at":1790000001`))
	x.accepts(callback("first", "1", "dispute_won", `"occurred_at":1790000002`))
	x.hears("first payment.disputed 0.00", "first payment.restored 20.00")
	x.accepts(callback("first", "1", "refunded"))
	x.hears("first payment.refunded 0.00", "second payment.paid 20.00")

	// A registration that comes too late must not take credit back.
	x.accepts(callback("quick", "2", "paid"))
	x.hears("quick payment.paid 20.00")
	if answer := x.register("2", `{"amount":"99","currency":"USD"}`); answer.Status != http.StatusConflict {
		t.Errorf("registering a paid order with another amount got %d", answer.Status)
	}
	x.registers("2", "20")
	x.hears()
}

func testReviewSettings(t *testing.T, b backend) {
	x := openTill(t, b)
	x.accepts(callback("p", "1", "paid", `"received":"19.99"`))
	x.hears("p payment.review short 0.00")
	testenv.Check(t, x.reload(tillSettings(b, x.app, "allow_short: 1%")))
	x.hears("p payment.paid 20.00")

	// Stricter settings are for new payments.
	testenv.Check(t, x.reload(tillSettings(b, x.app, "require_order: true")))
	x.accepts(callback("p", "1", "paid", `"refunded":"1"`))
	x.hears("p payment.updated 19.00")
}

func testOperatorsWord(t *testing.T, b backend) {
	x := openTill(t, b)
	x.accepts(callback("p", "1", "confirming"))
	x.hears("p payment.confirming 0.00")
	testenv.Contains(t, fails(x.rig, "POST payments/p/settle?status=finshed"), `did you mean "finished"`)
	testenv.Contains(t, fails(x.rig, "POST payments/p/settle?status=waiting"), "not a final status")

	for _, status := range []string{"finished", "expired", "finished", "abandoned"} {
		ask[api.Payment](x.rig, "POST payments/p/settle?status="+status)
	}
	messages := x.hears("p payment.paid 20.00", "p payment.expired 0.00", "p payment.restored 20.00", "p payment.confirming 0.00")
	testenv.Contains(t, fmt.Sprint(messages[0].Data.Via, messages[0].Data.Flags), "operator[manual]")

	// Without a signed time, a failure after success changes nothing, and waits for an operator.
	x.accepts(callback("q", "2", "paid"))
	x.accepts(callback("q", "2", "failed"))
	x.hears("q payment.paid 20.00")
	testenv.Contains(t, x.fires(spec.PaymentConflict).Summary, `"q"`, `"failed"`)
	ask[api.Payment](x.rig, "POST payments/q/settle?status=reversed")
	x.hears("q payment.reversed 0.00")
	x.resolves(spec.PaymentConflict)
}

func testCheckoutBringsTheOrder(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	x := &till{rig: start(t, b.setting()+source("provider: stripe", keys, to(app, "format: payment"))), app: app}
	const succeeded = `"status":"succeeded","amount":2000,"amount_received":2000,"currency":"usd"`
	x.acceptsStripe(stripeEvent(1, "payment_intent.succeeded", "pi_alone", succeeded))
	x.acceptsStripe(stripeEvent(1, "charge.succeeded", "ch_1",
		`"payment_intent":"pi_1","status":"succeeded","captured":true,"amount":2000,"amount_captured":2000,"currency":"usd"`))
	x.acceptsStripe(stripeEvent(2, "checkout.session.completed", "cs_1", `"payment_intent":"pi_1","status":"complete",`+
		`"payment_status":"paid","client_reference_id":"1042","amount_total":2000,"currency":"usd"`))
	x.acceptsStripe(stripeEvent(1, "payment_intent.succeeded", "pi_1", succeeded))
	x.hears("pi_1 payment.paid 20.00", "pi_alone payment.paid 20.00")

	x.acceptsStripe(stripeEvent(3, "charge.refunded", "ch_1", `"payment_intent":"pi_1","status":"succeeded","captured":true,`+
		`"refunded":true,"amount":2000,"amount_captured":2000,"amount_refunded":2000,"currency":"usd"`))
	x.hears("pi_1 payment.refunded 0.00")
	rows := ask[api.Payments](x.rig, "GET payments?order_id=1042").Payments
	if len(rows) != 1 || rows[0].Name != "pi_1" || rows[0].Outcome != "refunded" || rows[0].Events != 1 {
		t.Errorf("the order's payments are %+v", rows)
	}
	if all := ask[api.Payments](x.rig, "GET payments").Payments; len(all) != 4 {
		t.Errorf("%d rows are listed, want one for each of Stripe's 4 objects", len(all))
	}
}

func testLateMessageHasTodaysCredit(t *testing.T, b backend) {
	var mended atomic.Bool
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, got apptest.Received) {
		if strings.Contains(got.Body, "payment.paid") && !mended.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	x := &till{rig: start(t, b.setting()+source("provider: generic", keys, to(app, "format: payment, retry: []"))), app: app}
	x.accepts(callback("p", "1", "paid"))
	x.accepts(callback("p", "1", "paid", `"refunded":"5"`))
	x.hears("p payment.paid 20.00", "p payment.updated 15.00")
	dead := x.settled(model.Dead, 1)[0]

	raw := b.setting() + source("provider: generic", keys, to(app, ""))
	testenv.Contains(t, fmt.Sprint(x.reload(raw)), "format cannot change")
	mended.Store(true)
	ask[struct{}](x.rig, "POST events/"+dead.ID+"/redeliver")
	x.hears("p payment.paid 15.00")
	if got := app.Received(); got[0].ID() != dead.ID || got[2].ID() != dead.ID {
		t.Errorf("the message has the ids %s, %s and %s", dead.ID, got[0].ID(), got[2].ID())
	}

	// A raw destination never gets a message, even from a wide redelivery.
	testenv.Check(t, x.reload(raw))
	ask[struct{}](x.rig, "POST events/redeliver?all=true")
	x.settled(model.Pending, 0)
	for _, got := range app.Await(5)[3:] {
		testenv.Contains(t, got.Body, `"event_id"`)
	}
}

func testSuspectIsAReport(t *testing.T, b backend) {
	x := openTill(t, b, "event_id: payment_id")
	x.accepts(callback("p", "1", "waiting"))
	body := callback("p", "1", "paid")
	x.post(generic(secret, now(0), body), body).Want(t, http.StatusOK, "duplicate")
	x.hears("p payment.pending 0.00", "p payment.paid 20.00")
	ask[struct{}](x.rig, "POST events/redeliver?source=shop&suspects=true")
	x.hears()
}

func testAbsurdAmounts(t *testing.T, b backend) {
	x := openTill(t, b)
	var want []string
	for i, amount := range []string{`1e999999`, strings.Repeat("9", 5000), `-20`, `"NaN"`} {
		x.accepts(callback(fmt.Sprint(i), "", "paid", `"received":`+amount))
		want = append(want, fmt.Sprint(i, " payment.review amount_unknown 0.00"))
	}
	x.hears(want...)
}

func testDamagedPayment(t *testing.T, b backend) {
	x := openTill(t, b)
	x.accepts(callback("p", "1", "paid"))
	x.hears("p payment.paid 20.00")
	b.exec(`UPDATE @payments SET record = replace(record, '"announced":true', '"announced":false')`)
	x.accepts(callback("p", "1", "paid", `"refunded":"5"`))
	x.accepts(callback("q", "2", "paid"))
	x.hears("q payment.paid 20.00")
	testenv.Contains(t, x.fires(spec.PaymentConflict).Summary, "damaged")

	ask[api.Payment](x.rig, "POST payments/p/settle?status=paid&announce=true")
	x.hears("p payment.paid 15.00", "p payment.updated 15.00")
	if got := x.app.Received(); got[0].ID() != got[2].ID() {
		t.Errorf("payment.paid has the ids %s and %s", got[0].ID(), got[2].ID())
	}
	x.resolves(spec.PaymentConflict)
}

func testDamagedUnreadEvent(t *testing.T, b backend) {
	x := openTill(t, b)
	body := callback("p", "1", "paid")
	x.accepts(body)
	x.hears("p payment.paid 20.00")
	// This is the store as if the event had been damaged before it was read.
	x.stop()
	b.unreadAll()
	b.exec(`UPDATE @payloads SET body = $1 WHERE event IN (SELECT seq FROM @events WHERE is_message = 0)`,
		[]byte(strings.Replace(body, `"20"`, `"90"`, 1)))
	x.run()
	x.fires(spec.EventDamaged)
	x.hears()
	x.post(generic(secret, now(0), body), body).Want(t, http.StatusOK, "duplicate")
	x.hears("p payment.paid 20.00")
	x.settled(model.Dead, 0)
}
