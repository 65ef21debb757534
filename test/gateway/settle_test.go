package gateway_test

import (
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

// "finished" is NOWPayments' word for paid, and means nothing at Stripe.
func TestSettleRefusesAnotherProvidersWordForPaid(t *testing.T) {
	t.Parallel()
	x := openTillOf(t, "provider: stripe", keys)
	x.acceptsStripe(stripeEvent(1, "payment_intent.processing", "pi_1",
		`"status":"processing","amount":2000,"currency":"usd","metadata":{"order_id":"1042"}`))
	x.hears("pi_1 payment.confirming 0.00")

	for _, word := range []string{"finished", "Confirmed"} {
		testenv.Contains(t, fails(x.rig, "POST payments/pi_1/settle?status="+word), "would credit nothing", `"paid"`)
	}
	for _, query := range []string{"status=abandoned", "status=finished&force=true"} {
		if p := ask[api.Payment](x.rig, "POST payments/pi_1/settle?"+query); p.Outcome != "confirming" {
			t.Errorf("after %s, the outcome is %q", query, p.Outcome)
		}
	}
	ask[api.Payment](x.rig, "POST payments/pi_1/settle?status=paid")
	x.hears("pi_1 payment.paid 20.00")
}

func TestSettleNamesTheProvidersWordForPaid(t *testing.T) {
	t.Parallel()
	x := openTillOf(t, "provider: generic", keys, "payment: {outcome: {field: status, confirming: [paid], paid: [cleared]}}")
	x.accepts(callback("p", "1042", "paid"))
	x.hears("p payment.confirming 0.00")

	testenv.Contains(t, fails(x.rig, "POST payments/p/settle?status=paid"), `did you mean "cleared"`)
	ask[api.Payment](x.rig, "POST payments/p/settle?status=cleared")
	x.hears("p payment.paid 20.00")
}
