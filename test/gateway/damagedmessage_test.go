package gateway_test

import (
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
)

func TestDamagedMessage(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){"booked by hand": testDamagedMessage, "restated": testDamagedMessageIsRestated})
}

// damagesPaidMessage returns the id of a payment.paid that has become a dead letter.
func (x *till) damagesPaidMessage(b backend) string {
	x.t.Helper()
	ask[api.Holding](x.rig, "POST sources/shop/pause")
	x.accepts(callback("p", "1", "paid"))
	id := x.events("messages=true")[0].ID
	b.exec(`UPDATE @payloads SET body = $1 WHERE event IN (SELECT seq FROM @events WHERE is_message = 1)`, []byte("{}"))
	ask[api.Holding](x.rig, "POST sources/shop/resume")
	testenv.Contains(x.t, x.fires(spec.EventDamaged).NextStep, id)
	return id
}

// testDamagedMessage follows the steps that the manual gives.
func testDamagedMessage(t *testing.T, b backend) {
	x := openTill(t, b)
	id := x.damagesPaidMessage(b)
	message := x.event(id)
	testenv.Contains(t, message.Remedy(), "credit", "last value")
	if credit := ask[api.Payment](x.rig, "GET payments/"+message.Object).Credit; credit.Amount != "20.00" {
		t.Errorf("the payment shows the credit %v", credit)
	}
	ask[api.Event](x.rig, "POST events/"+id+"/discard")
	x.accepts(callback("p", "1", "paid", `"refunded":"5"`))
	x.hears("p payment.updated 15.00")
	testenv.Eventually(t, "no alerts", func() bool { return len(ask[api.Alerts](x.rig, "GET alerts").Alerts) == 0 })
}

func testDamagedMessageIsRestated(t *testing.T, b backend) {
	provider := openBank(t)
	provider.has("p", "1", "paid")
	x := openTill(t, b, provider.lookup("confirm: false, rate: 200/s"))
	id := x.damagesPaidMessage(b)
	x.syncs("&restate=true")
	ask[api.Event](x.rig, "POST events/"+id+"/discard")
	x.hears("p payment.updated 20.00")
}
