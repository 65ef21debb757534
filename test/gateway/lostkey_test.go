package gateway_test

import (
	"regexp"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

// loseMasterKey starts the stopped gateway with the master key "b", and gives up the one before it.
func (r *rig) loseMasterKey(yaml string) {
	advice := regexp.MustCompile(`lost_master_keys: \[.*\]`).FindString(r.cannotStart(encrypted("b") + yaml))
	r.write(encrypted("b") + advice + "\n" + yaml)
	r.run()
}

func testUnreadEventCountsOnceItsKeyTurnsUp(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	// The first gateway finds no payment in the event, so the event can be left as if a crash had come before its reading.
	blind := "payment: {id: nothing, outcome: {field: status, paid: [paid]}}"
	r := start(t, encrypted("a")+b.setting()+source("provider: generic", keys, blind, to(app, "format: payment")))
	r.accepts(paidBy(ann, "e1", "p1", "1"))
	r.stop()
	b.exec(`UPDATE @events SET unread = 1`)
	shop := b.setting() + source("provider: generic", keys, to(app, "format: payment"))
	r.loseMasterKey(shop)
	r.settled(model.Dead, 1)
	ask[api.Redelivery](r, "POST events/redeliver?state=dead")
	r.settled(model.Dead, 1)

	testenv.Check(t, r.reload(encrypted("ba")+shop))
	if got := ask[api.Redelivery](r, "POST events/redeliver?state=dead"); got.Deliveries != 1 {
		t.Fatalf("the redelivery is %+v", got)
	}
	testenv.Contains(t, app.Await(1)[0].Body, `"payment.paid"`)
	r.settled(model.Dead, 0)
	if sent := r.settled(model.Delivered, 1); !sent[0].IsMessage {
		t.Errorf("the app got %+v", sent)
	}
}

func testMessageUnderALostKey(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	shop := b.setting() + source("provider: generic", keys, to(app, "format: payment"))
	r := start(t, encrypted("a")+shop)
	ask[api.Holding](r, "POST sources/shop/pause")
	r.accepts(paidBy(ann, "e1", "p1", "1"))
	id := r.settled(model.Pending, 1)[0].ID
	r.stop()
	r.loseMasterKey(shop)
	testenv.Contains(t, ask[api.Event](r, "GET events/"+id).Remedy(), "A resend cannot repair a payment message")
}
