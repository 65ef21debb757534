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
	// Of these, only a related object, a late status and an open status are left.
	charge("charged", 0)
	intent("late", "succeeded")
	intent("late", "canceled")
	intent("lost", "processing")
	for event := events - 3; event <= events; event++ {
		s.Run(0, "", fmt.Sprintf("events erase evt_%d --reason asked", event))
	}
	s.Stop(syscall.SIGTERM)

	s.Binary = today
	s.Settings = fmt.Sprintf("deliver: {url: %q, secret: %q, format: payment}", app.URL, apptest.Secret)
	s.Configure(nil, "store: "+store)
	s.Start("serve")
	s.Await(`"outcome":\s*"paid"`, "orders show kept --json")
	for _, name := range []string{"erased", "kept", "settled", "open"} {
		charge(name, 0)
	}
	receive("refund.created", `"id":"re_1","payment_intent":"pi_unknown","status":"succeeded"`)
	charge("charged", 0)
	charge("late", 0)
	s.Run(0, "", "payments settle pi_lost --status succeeded --announce")
	for _, name := range []string{"kept", "erased", "unseen"} {
		charge(name, 500)
	}
	s.Await(`(?s)(may_be_paid_before.*){3}`, "payments list --review --json")
	s.Run(0, "", "payments accept pi_charged --reason credited")
	s.Run(0, "", "payments accept pi_late --reason missed --announce")
	s.AwaitDrained()

	var got []string
	for _, received := range app.Await(5) {
		var m inbox.PaymentMessage
		testenv.Check(t, json.Unmarshal([]byte(received.Body), &m))
		got = append(got, fmt.Sprint(m.Data.PaymentID, " ", m.Type, " ", m.Data.Credit, m.Data.OpeningCredit))
	}
	slices.Sort(got)
	want := []string{
		"pi_erased payment.updated &{15.00 USD} &{20.00 USD}", "pi_kept payment.updated &{15.00 USD} &{20.00 USD}",
		"pi_late payment.paid &{20.00 USD} <nil>", "pi_lost payment.paid <nil> <nil>", "pi_open payment.paid &{20.00 USD} <nil>",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the app got %q, want %q", got, want)
	}
}
