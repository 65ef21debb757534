package compat_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"testing"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

// testOldPayments checks that what a released binary stored is read into payments, and that none of it is announced.
func testOldPayments(t *testing.T, released, store string) {
	s, app := site.New(t), apptest.New(t, nil)
	today, events := s.Binary, 0
	receive := func(eventType, object string) {
		events++
		body := fmt.Sprintf(`{"id":"evt_%d","type":%q,"created":%d,"livemode":true,"data":{"object":`+
			`{"amount":2000,"currency":"usd",%s}}}`, events, eventType, 1_790_000_000+events, object)
		s.Post(body).Want(t, http.StatusOK, "ok")
	}
	intent := func(name, status string) {
		receive("payment_intent."+status, fmt.Sprintf(`"id":"pi_%s","status":%q,"metadata":{"order_id":%[1]q}`, name, status))
	}
	charge := func(name string, refunded int) {
		receive("charge.updated", fmt.Sprintf(`"id":"ch_%s","payment_intent":"pi_%[1]s","status":"succeeded","captured":true,`+
			`"amount_refunded":%d,"metadata":{"order_id":%[1]q}`, name, refunded))
	}

	s.Binary = released
	s.Configure(nil, "store: "+store)
	s.Start("serve")
	intent("erased", "succeeded")
	s.Run(0, "", "events erase evt_1 --reason asked")
	intent("kept", "succeeded")
	intent("settled", "processing")
	s.Run(0, "", "payments settle pi_settled --status succeeded")
	intent("open", "processing")
	s.Stop(syscall.SIGTERM)

	s.Binary = today
	s.Settings = fmt.Sprintf("deliver: {url: %q, secret: %q, format: payment}", app.URL, apptest.Secret)
	s.Configure(nil, "store: "+store)
	s.Start("serve")
	s.Await(`"outcome":\s*"paid"`, "orders show kept --json")
	for _, name := range []string{"erased", "kept", "settled", "open"} {
		charge(name, 0)
	}
	charge("kept", 500)
	s.Await(`"15.00"`, "orders show kept --json")
	s.AwaitDrained()

	var got []string
	for _, received := range app.Await(2) {
		var m inbox.PaymentMessage
		testenv.Check(t, json.Unmarshal([]byte(received.Body), &m))
		got = append(got, fmt.Sprint(m.Data.OrderID, " ", m.Type, " ", m.Data.Credit, m.Data.OpeningCredit))
	}
	slices.Sort(got)
	if want := []string{"kept payment.updated &{15.00 USD} &{20.00 USD}", "open payment.paid &{20.00 USD} <nil>"}; !slices.Equal(got, want) {
		t.Errorf("the app got %q, want %q", got, want)
	}
}
