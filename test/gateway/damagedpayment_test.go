package gateway_test

import (
	"net/http"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestDamageToAPaymentMovesNoMoney(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"paid before the destination": testRepairAfterChangeOver,
		"record and report":           testRepairOfRecordAndReport,
		"paid meanwhile":              testRepairAnnouncesWhatWasPaidMeanwhile,
		"totals":                      testRepairKeepsTheTotals,
		"accepted":                    testRepairKeepsAnAcceptance,
		"order":                       testDamagedPaymentHoldsItsOrder,
		"order during the wait":       testRepairedPaymentHoldsItsOrder,
	})
}

// damageReports damages each report that contains a text.
func (b backend) damageReports(text string) {
	b.exec(`UPDATE @entries SET checksum = 1 WHERE kind = 'report' AND data LIKE $1`, "%"+text+"%")
}

func (b backend) damageRecord(payment string) {
	b.exec(`UPDATE @payments SET checksum = 1 WHERE name = $1`, payment)
}

// changedOver returns a till whose app has credited the payments from their raw events.
func changedOver(t *testing.T, b backend, payments ...string) *till {
	raw, app := apptest.New(t, nil), apptest.New(t, nil)
	x := &till{rig: start(t, b.setting()+source("provider: generic", keys, to(raw, ""))), app: app}
	for _, payment := range payments {
		x.accepts(callback(payment, payment, "paid"))
	}
	x.settled(model.Delivered, len(payments))
	testenv.Check(t, x.reload(tillSettings(b, app)))
	x.hears()
	return x
}

func testRepairAfterChangeOver(t *testing.T, b backend) {
	x := changedOver(t, b, "kept", "refunded")
	b.damageReports(`"paid"`)
	x.accepts(callback("refunded", "refunded", "paid", `"refunded":"5"`))
	x.hears()
	ask[api.Payment](x.rig, "POST payments/kept/settle?status=paid")
	ask[api.Payment](x.rig, "POST payments/refunded/settle?status=paid")
	x.hears("refunded payment.updated 15.00 from 20.00")
}

func testRepairOfRecordAndReport(t *testing.T, b backend) {
	x := changedOver(t, b, "p")
	b.damageReports(`"paid"`)
	b.damageRecord("p")
	ask[api.Payment](x.rig, "POST payments/p/settle?status=paid")
	x.hears()
}

func testRepairAnnouncesWhatWasPaidMeanwhile(t *testing.T, b backend) {
	x := openTill(t, b)
	x.accepts(callback("report", "1", "confirming"))
	x.accepts(callback("record", "2", "waiting"))
	x.accepts(callback("review", "3", "paid", `"received":"19"`))
	x.hears("report payment.confirming 0.00", "record payment.pending 0.00", "review payment.review short 0.00")
	b.damageReports(`"confirming"`)
	b.damageRecord("record")
	b.damageRecord("review")
	x.accepts(callback("report", "1", "paid"))
	x.accepts(callback("record", "2", "paid"))
	x.hears()
	for _, payment := range []string{"report", "record", "review"} {
		ask[api.Payment](x.rig, "POST payments/"+payment+"/settle?status=paid")
	}
	ask[api.Payment](x.rig, "POST payments/review/accept?reason=close+enough")
	x.wantBooks(map[string]string{"report": "20.00", "record": "20.00", "review": "20.00"})
}

func testRepairKeepsTheTotals(t *testing.T, b backend) {
	x := openTill(t, b)
	x.accepts(callback("p", "1", "paid", `"refunded":"5"`))
	x.hears("p payment.paid 15.00")
	b.damageReports(`"paid"`)
	ask[api.Payment](x.rig, "POST payments/p/settle?status=paid")
	if m := x.hears("p payment.updated 15.00")[0]; m.Data.OrderID != "1" {
		t.Errorf("the payment has the order %q", m.Data.OrderID)
	}
}

func testRepairKeepsAnAcceptance(t *testing.T, b backend) {
	x := openTill(t, b)
	x.accepts(callback("p", "1", "waiting"))
	x.accepts(callback("p", "1", "paid", `"received":"19"`))
	x.hears("p payment.pending 0.00", "p payment.review short 0.00")
	ask[api.Payment](x.rig, "POST payments/p/accept?reason=close+enough")
	x.hears("p payment.paid 20.00")
	b.damageReports(`"pending"`)
	ask[api.Payment](x.rig, "POST payments/p/settle?status=paid")
	x.hears("p payment.updated 20.00")
}

func testDamagedPaymentHoldsItsOrder(t *testing.T, b backend) {
	x := openTill(t, b)
	x.registers("1", "20")
	x.accepts(callback("first", "1", "paid"))
	x.hears("first payment.paid 20.00")
	b.damageRecord("first")
	x.accepts(callback("second", "1", "paid"))
	x.hears("second payment.review order_already_paid 0.00")
	if answer := x.register("1", `{"amount":"21","currency":"USD"}`); answer.Status != http.StatusConflict {
		t.Errorf("changing the paid order got %d", answer.Status)
	}
	ask[api.Payment](x.rig, "POST payments/first/settle?status=refunded")
	x.hears("first payment.refunded 0.00 from 20.00", "second payment.paid 20.00")
}

func testRepairedPaymentHoldsItsOrder(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b, provider.lookup("timeout: 1m, confirm: false"))
	provider.has("first", "1", "paid")
	x.accepts(callback("first", "1", "waiting"))
	x.accepts(callback("first", "1", "paid"))
	x.hears("first payment.pending 0.00", "first payment.paid 20.00")
	b.damageReports(`"pending"`)
	release := provider.stalls()
	ask[api.Payment](x.rig, "POST payments/first/settle?status=paid")

	x.registers("1", "20")
	x.accepts(callback("second", "1", "paid"))
	x.hears("second payment.review order_already_paid 0.00")
	// An old message has today's credit, and the wait has not taken that back.
	ask[struct{}](x.rig, "POST events/"+x.app.Received()[0].ID()+"/redeliver")
	x.hears("first payment.pending 20.00")
	release()
	x.hears("first payment.updated 20.00")
}
