package gateway_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/stripetest"
)

// claimsPaid posts Stripe's callback that an intent has succeeded.
func (r *rig) claimsPaid(id string) {
	r.t.Helper()
	body := stripetest.Event(id)
	r.post(stripe(0, body), body).Want(r.t, http.StatusOK, "ok")
}

func TestAWrongAPIKeyIsNamedAndCorrected(t *testing.T) {
	t.Parallel()
	provider, app := stripetest.New(t), apptest.New(t, nil)
	shop := func(key string) string {
		return source("provider: stripe", keys, provider.Lookup(key), to(app, "format: payment"))
	}
	r := start(t, shop("rk_live_wrong"))
	provider.Put(stripetest.Intent{ID: "pi_1", Status: "succeeded", Created: time.Now()})
	r.claimsPaid("pi_1")

	alert := r.fires("lookups_failing")
	testenv.Contains(t, alert.Severity+" "+alert.Summary, "critical The API key of shop is wrong", "1 paid payment waits")
	testenv.Contains(t, r.metrics(), `postern_payments_awaiting_lookup{source="shop"} 1`, `postern_hints_waiting{source="shop"} 0`)
	if p := ask[api.Payment](r, "GET payments/pi_1"); !p.AwaitsLookup || !p.CanAsk || p.HasCredit {
		t.Errorf("the payment is %+v", p.Money)
	}
	if strings.Contains(r.log.String(), "rk_live") {
		t.Errorf("the log has the key: %s", r.log)
	}

	testenv.Check(t, r.reload(shop(stripetest.Key)))
	if asked := ask[api.Asked](r, "POST payments/pi_1/ask"); asked.Lookup.Result != api.LookupFound || !asked.Payment.HasCredit {
		t.Errorf("got %+v", asked)
	}
	testenv.Contains(t, app.Await(1)[0].Body, `"payment.paid"`)
	r.resolves("lookups_failing")
}

func TestAnAPIOutageAlertsAndCatchesUp(t *testing.T) {
	t.Parallel()
	provider, app := stripetest.New(t), apptest.New(t, nil)
	r := start(t, source("provider: stripe", keys, provider.Lookup(stripetest.Key), to(app, "")))
	provider.FailAll(http.StatusBadGateway)
	began := time.Now()
	for _, id := range []string{"pi_1", "pi_2"} {
		provider.Put(stripetest.Intent{ID: id, Status: "succeeded", Created: began})
		r.claimsPaid(id)
	}
	app.Await(2)
	alert := r.fires("lookups_failing")
	if took := time.Since(began); took < 5*time.Second {
		t.Errorf("the alert fired after %s", took)
	}
	testenv.Contains(t, alert.Summary, "2 paid payments wait", "Raw deliveries still flow", "catches up", "answered 502")
	answer := r.adminDo(http.MethodPost, "/api/v1/payments/sync?source=shop&since=1h", bearer(r.Token().Reveal()), "")
	if answer.Status != http.StatusServiceUnavailable || answer.Header.Get("Retry-After") != "1" {
		t.Errorf("a sync got %+v", answer)
	}

	provider.FailAll(0)
	r.resolves("lookups_failing")
	testenv.Eventually(t, "both orders", func() bool {
		return ask[api.Order](r, "GET orders/for-pi_1").Outcome == "paid" && ask[api.Order](r, "GET orders/for-pi_2").Outcome == "paid"
	})
}

func TestAnUnconfirmedPaymentWarnsOfAStolenSecret(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: stripe", keys, stripetest.New(t).Lookup(stripetest.Key)))
	r.claimsPaid("pi_1")
	testenv.Contains(t, r.fires("payment_review").NextStep, "postern payments ask pi_1 --source shop", "signing secret may be stolen")
	timeline := ask[api.Payment](r, "GET payments/pi_1").Timeline
	if len(timeline) < 2 || timeline[1].Lookup == nil || timeline[1].Lookup.Result != api.LookupNotFound || timeline[1].Report != nil {
		t.Errorf("the timeline is %+v", timeline)
	}
}
