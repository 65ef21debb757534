package gateway_test

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestStatusesOutOfOrder(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"by rank":          testStaleByRank,
		"by signed time":   testStaleByTime,
		"after a lookup":   testReconcilersAnswer,
		"the API's word":   testAPIsOwnWord,
		"only payments":    testOnlyPaymentsAreStuck,
		"underpaid is not": testUnderpaidStaysOpen,
	})
}

func (r *rig) acceptsNOW(payment int, status, received string) {
	r.t.Helper()
	body := fmt.Sprintf(`{"actually_paid":%s,"pay_amount":20,"pay_currency":"usdttrc20","payment_id":%d,"payment_status":%q,`+
		`"price_amount":20,"price_currency":"usd"}`, received, payment, status)
	header := testenv.Header("X-Nowpayments-Sig", hex.EncodeToString(mac(sha512.New, secret, body)))
	r.post(header, body).Want(r.t, http.StatusOK, "ok")
}

func (r *rig) acceptsBTCPay(timestamp int, eventType string) {
	r.t.Helper()
	body := fmt.Sprintf(`{"originalDeliveryId":"d%d","type":%q,"timestamp":%d,"invoiceId":"inv","afterExpiration":false}`,
		callbacks.Add(1), eventType, 1_790_000_000+timestamp)
	header := testenv.Header("BTCPay-Sig", "sha256="+hex.EncodeToString(mac(sha256.New, secret, body)))
	r.post(header, body).Want(r.t, http.StatusOK, "ok")
}

// wantStale checks the raw deliveries of one object. A stale one is written as its status and a star.
func wantStale(t *testing.T, app *apptest.App, total int, object string, want ...string) {
	t.Helper()
	var got []string
	for _, received := range app.Await(total) {
		if received.Header.Get("Postern-Object") == object {
			got = append(got, received.Header.Get("Postern-Status")+strings.Replace(received.Header.Get("Postern-Stale"), "true", "*", 1))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s was delivered as %q, want %q", object, got, want)
	}
}

// shows checks a row's status, state and outcome.
func (r *rig) shows(object, want string) {
	r.t.Helper()
	p := ask[api.Payment](r, "GET payments/"+object)
	got := p.Status + " " + string(p.State)
	if p.Money != nil {
		got += " " + p.Outcome
	}
	if got != want {
		r.t.Errorf("%s is %q, want %q", object, got, want)
	}
}

func testStaleByRank(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	r := start(t, b.setting()+source("provider: nowpayments", keys, to(app, "")))
	r.acceptsNOW(1, "finished", "20")
	r.acceptsNOW(1, "partially_paid", "10")
	r.acceptsNOW(2, "partially_paid", "10")
	r.acceptsNOW(2, "confirming", "10")
	r.acceptsNOW(2, "confirming", "20")
	wantStale(t, app, 5, "1", "finished", "partially_paid*")
	wantStale(t, app, 5, "2", "partially_paid", "confirming*", "confirming")
	r.shows("1", "finished final paid")
	r.shows("2", "partially_paid open underpaid")
}

func testStaleByTime(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	r := start(t, b.setting()+source("provider: stripe", keys, to(app, "")))
	r.acceptsStripe(stripeEvent(200, "customer.subscription.deleted", "sub_1", `"status":"canceled"`))
	r.acceptsStripe(stripeEvent(100, "customer.subscription.updated", "sub_1", `"status":"active"`))
	r.acceptsStripe(stripeEvent(100, "refund.updated", "re_1", `"status":"succeeded"`))
	r.acceptsStripe(stripeEvent(200, "refund.updated", "re_1", `"status":"requires_action"`))
	r.acceptsStripe(stripeEvent(100, "payment_intent.succeeded", "pi_1", `"status":"succeeded"`))
	r.acceptsStripe(stripeEvent(100, "payment_intent.processing", "pi_1", `"status":"processing"`))
	wantStale(t, app, 6, "sub_1", "canceled", "active*")
	wantStale(t, app, 6, "re_1", "succeeded", "requires_action")
	wantStale(t, app, 6, "pi_1", "succeeded", "processing*")
	r.shows("sub_1", "canceled final")
	r.shows("re_1", "requires_action open")
}

// answering returns the setting for a reconciler that gives one answer.
func answering(t *testing.T, answer string) (*apptest.App, string) {
	service := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) { _, _ = io.WriteString(w, answer) })
	return service, fmt.Sprintf("reconcile: {after: 1s, url: %q, secret: %q}", service.URL, apptest.Secret)
}

func testReconcilersAnswer(t *testing.T, b backend) {
	raw, app := apptest.New(t, nil), apptest.New(t, nil)
	_, reconcile := answering(t, `{"status":"finished"}`)
	both := strings.Replace(to(app, "format: payment"), "]", fmt.Sprintf(", {name: raw, url: %q, secret: %q}]", raw.URL, apptest.Secret), 1)
	x := &till{rig: start(t, b.setting()+source("provider: nowpayments", keys, reconcile, both)), app: app}
	x.acceptsNOW(1, "waiting", "0")
	if messages := x.hears("1 payment.pending 0.00", "1 payment.paid 20.00"); messages[1].Data.Via != "lookup" {
		t.Errorf("the answer came via %s", messages[1].Data.Via)
	}
	x.acceptsNOW(1, "sending", "20")
	x.acceptsNOW(1, "finished", "20")
	wantStale(t, raw, 3, "1", "waiting", "sending*", "finished")
	x.hears("1 payment.updated 20.00")
}

func testAPIsOwnWord(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	_, reconcile := answering(t, `{"status":"Settled"}`)
	x := &till{rig: start(t, b.setting()+source("provider: btcpay", keys, reconcile, to(app, "format: payment"))), app: app}
	x.acceptsBTCPay(1, "InvoiceProcessing")
	x.hears("inv payment.confirming 0", "inv payment.paid")
	x.shows("inv", "Settled final paid")
	x.acceptsBTCPay(2, "InvoiceSettled")
	x.acceptsBTCPay(3, "InvoicePaymentSettled")
	x.hears()
	x.shows("inv", "InvoicePaymentSettled final paid")
}

func testOnlyPaymentsAreStuck(t *testing.T, b backend) {
	r := start(t, b.setting()+source("provider: stripe", keys, "reconcile: {after: 1s}"))
	r.acceptsStripe(stripeEvent(1, "customer.created", "cus_1", `"email":null`))
	r.acceptsStripe(stripeEvent(1, "invoice.finalized", "in_1", `"status":"open"`))
	r.acceptsStripe(stripeEvent(2, "invoice.marked_uncollectible", "in_1", `"status":"uncollectible"`))
	r.acceptsStripe(stripeEvent(1, "charge.dispute.closed", "dp_1", `"status":"lost","payment_intent":"pi_lost"`))
	const session = `"status":"complete","payment_status":"unpaid","payment_intent":`
	r.acceptsStripe(stripeEvent(1, "checkout.session.completed", "cs_1", session+`"pi_failed"`))
	r.shows("pi_failed", "unpaid open confirming")
	r.acceptsStripe(stripeEvent(2, "checkout.session.async_payment_failed", "cs_1", session+`"pi_failed"`))
	r.acceptsStripe(stripeEvent(1, "checkout.session.completed", "cs_2", session+`"pi_slow"`))

	var stuck []api.PaymentSummary
	testenv.Eventually(t, "the last payment to be stuck", func() bool {
		stuck = ask[api.Payments](r, "GET payments?state=stuck").Payments
		return len(stuck) > 0 && stuck[0].Name == "pi_slow"
	})
	if len(stuck) != 1 {
		t.Errorf("these are stuck: %+v", stuck)
	}
	r.shows("pi_failed", "checkout.session.async_payment_failed final failed")
}

func testUnderpaidStaysOpen(t *testing.T, b backend) {
	service, reconcile := answering(t, `{"status":"partially_paid"}`)
	r := start(t, b.setting()+source("provider: nowpayments", keys, reconcile))
	r.acceptsNOW(1, "partially_paid", "10")
	service.Await(2)
	r.shows("1", "partially_paid stuck underpaid")
}
