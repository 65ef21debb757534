package gateway_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox/postgres"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/verify"
)

func TestNothingIsCreditedTwice(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"change of format":      testChangeOfFormat,
		"unread at the change":  testUnreadAtTheChange,
		"only named before":     testPaymentsOnlyNamedBefore,
		"only named, new store": testPaymentsOnlyNamedInANewStore,
		"described later":       testPaymentsDescribedLater,
		"restore and rename":    testMessageIDsSurvive,
		"shuffled across nodes": testShuffledAcrossNodes,
	})
}

func TestLibraryLeavesPaymentsToTheBinary(t *testing.T) {
	t.Parallel()
	b := backend{t: t, server: testenv.NewPostgres(t)}
	b.location = b.server.Database(t)
	x := openTill(t, b, "require_order: true")
	x.accepts(callback("held", "1", "paid"))
	x.hears("held payment.review order_unknown 0.00")
	x.stop()

	store := testenv.Must(postgres.Open(t.Context(), b.location))(t)
	defer func() { testenv.Check(t, store.Close()) }()
	signing := verify.Config{Provider: "generic", Keys: []keyring.Key{{ID: "v1", Secret: keyring.NewSecret(secret)}}}
	library := testenv.Must(postern.New(t.Context(), postern.Config{
		Store: store, Log: x.logger(), Sources: []postern.Source{{Name: "shop", Verify: signing}},
	}))(t)
	const token = "a-token-for-the-library"
	// Each call first does the reading that this process may do.
	payments := func(filter string) string {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/api/v1/payments?"+filter, nil)
		request.Header.Set("Authorization", "Bearer "+token)
		answer := httptest.NewRecorder()
		library.Admin(keyring.NewSecret(token)).ServeHTTP(answer, request)
		return answer.Body.String()
	}
	testenv.Contains(t, payments("review=order_unknown"), `"held"`)

	body := callback("own", "2", "paid")
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/hooks/shop", strings.NewReader(body))
	request.Header = generic(secret, now(0), body)
	library.ServeHTTP(httptest.NewRecorder(), request)
	testenv.Eventually(t, "the library to read its own event", func() bool { return strings.Contains(payments("order_id=2"), `"own"`) })
}

func testChangeOfFormat(t *testing.T, b backend) {
	raw, app := apptest.New(t, nil), apptest.New(t, nil)
	x := &till{rig: start(t, b.setting()+source("provider: generic", keys, to(raw, ""))), app: app}
	for _, payment := range []string{"refunded", "disputed", "announced"} {
		x.accepts(callback(payment, payment, "paid"))
	}
	x.accepts(callback("short", "short", "paid", `"received":"1"`))
	x.accepts(callback("open", "open", "waiting"))
	x.settled(model.Delivered, 5)
	testenv.Check(t, x.reload(tillSettings(b, app)))

	x.accepts(callback("refunded", "refunded", "finished", `"received":"20"`))
	x.accepts(callback("open", "open", "paid"))
	x.hears("open payment.paid 20.00")
	ask[api.Payment](x.rig, "POST payments/short/accept?reason=fine")
	x.hears()

	x.accepts(callback("refunded", "refunded", "paid", `"refunded":"5"`))
	x.accepts(callback("disputed", "disputed", "disputed", `"occurred_at":1790000001`))
	x.accepts(callback("disputed", "disputed", "dispute_won", `"occurred_at":1790000002`))
	ask[api.Payment](x.rig, "POST payments/announced/accept?reason=missed&announce=true")
	x.hears("refunded payment.updated 15.00 from 20.00", "disputed payment.disputed 0.00 from 20.00",
		"disputed payment.restored 20.00 from 20.00", "announced payment.paid 20.00")
	testenv.Contains(t, fails(x.rig, "POST payments/announced/accept?reason=again&announce=true"), "no destination has missed")
}

// thinSettings describe a source whose signed events may only name a payment, as Stripe's thin events do.
func thinSettings(b backend, provider *bank, deliver string) string {
	lookup := `lookup: {api_key: ` + bankKey + `, created_at: created, ` + provider.api("hint: {when: names, id: names}") + `}`
	return b.setting() + source("provider: generic", keys, lookup, deliver)
}

const createdLongAgo = `"created":"2020-01-01T00:00:00Z"`

func testPaymentsOnlyNamedBefore(t *testing.T, b backend) {
	provider, raw, app := openBank(t), apptest.New(t, nil), apptest.New(t, nil)
	x := &till{rig: start(t, b.setting()+source("provider: generic", keys, to(raw, ""))), app: app}
	x.accepts(`{"event_id":"1","names":"old"}`)
	x.settled(model.Delivered, 1)
	ask[api.Payments](x.rig, "GET payments") // This reads the event.
	testenv.Check(t, x.reload(thinSettings(b, provider, to(app, "format: payment"))))

	provider.has("old", "1", "paid", createdLongAgo)
	x.accepts(`{"event_id":"2","names":"old"}`)
	x.awaitsDoubt("old")
	provider.has("new", "2", "paid", fmt.Sprintf(`"created":%d`, time.Now().Unix()))
	x.accepts(`{"event_id":"3","names":"new"}`)
	x.hears("new payment.paid 20.00")
}

func testPaymentsOnlyNamedInANewStore(t *testing.T, b backend) {
	provider, app := openBank(t), apptest.New(t, nil)
	x := &till{rig: start(t, thinSettings(b, provider, to(app, "format: payment"))), app: app}
	provider.has("refunded", "1", "paid", createdLongAgo, `"refunded":"5"`)
	x.accepts(`{"event_id":"1","names":"refunded"}`)
	x.awaitsDoubt("refunded")
	provider.has("slow", "2", "paid", createdLongAgo)
	x.accepts(`{"event_id":"2","names":"slow"}`)
	x.hears("slow payment.paid 20.00")
}

// awaitsDoubt waits until a payment is the only one in review as may_be_paid_before.
func (x *till) awaitsDoubt(id string) {
	x.t.Helper()
	testenv.Eventually(x.t, "the review of "+id, func() bool {
		doubted := ask[api.Payments](x.rig, "GET payments?review=may_be_paid_before").Payments
		return len(doubted) == 1 && doubted[0].PaymentID == id
	})
}

// unreadAll makes a stopped store look as if no event had been read yet.
func (b backend) unreadAll() {
	for _, table := range []string{"payments", "entries", "terms"} {
		b.exec(`DELETE FROM @` + table)
	}
	b.exec(`UPDATE @events SET unread = 1 WHERE is_message = 0`)
}

func testUnreadAtTheChange(t *testing.T, b backend) {
	raw, app := apptest.New(t, nil), apptest.New(t, nil)
	x := &till{rig: start(t, b.setting()+source("provider: generic", keys, to(raw, ""))), app: app}
	x.accepts(callback("old", "1", "paid"))
	x.settled(model.Delivered, 1)
	x.stop()
	b.unreadAll()
	x.write(tillSettings(b, app))
	x.run()
	x.accepts(callback("old", "1", "finished"))
	x.accepts(callback("new", "2", "paid"))
	x.hears("new payment.paid 20.00")
}

func testPaymentsDescribedLater(t *testing.T, b backend) {
	const scheme = `scheme: {algorithm: hmac-sha256, signed: "{timestamp}.{body}", event_id: event_id, object_id: payment_id,
      status: status, signature: {header: X-Signature, encoding: hex}, timestamp: {header: X-Timestamp, format: unix}}`
	const block = `payment: {id: payment_id, price: {amount: amount, currency: currency},
      outcome: {field: status, paid: [done, settled], pending: [new]}}`
	app := apptest.New(t, nil)
	x := &till{rig: start(t, b.setting()+source(scheme, keys)), app: app}
	x.accepts(callback("erased", "", "done"))
	ask[struct{}](x.rig, "POST events/"+x.events("")[0].ID+"/erase?reason=asked")
	x.accepts(callback("kept", "", "done"))
	x.accepts(callback("open", "", "new"))
	ask[api.Payments](x.rig, "GET payments")

	testenv.Check(t, x.reload(b.setting()+source(scheme, keys, block, to(app, "format: payment"))))
	for _, payment := range []string{"erased", "kept", "open"} {
		x.accepts(callback(payment, "", "settled"))
	}
	x.hears("open payment.paid 20.00")
}

func testMessageIDsSurvive(t *testing.T, b backend) {
	x := openTill(t, b)
	x.stop()
	backup := b.backUp()
	x.run()
	paid, refunded := callback("p", "1", "paid"), callback("p", "1", "refunded")
	for _, body := range []string{callback("p", "1", "waiting"), paid, refunded} {
		x.accepts(body)
	}
	x.hears("p payment.pending 0.00", "p payment.paid 20.00", "p payment.refunded 0.00")
	x.stop()

	x.write(strings.Replace(tillSettings(backup, x.app, "renamed_from: shop"), "  shop:", "  store:", 1))
	x.run()
	for _, body := range []string{callback("p", "1", "finished"), refunded} {
		x.do(http.MethodPost, "/hooks/store", generic(secret, now(0), body), body).Want(t, http.StatusOK, "ok")
	}
	x.hears("p payment.paid 20.00", "p payment.refunded 0.00")
	if got := x.app.Received(); got[1].ID() != got[3].ID() || got[2].ID() != got[4].ID() {
		t.Errorf("the ids were %s and %s, and are now %s and %s", got[1].ID(), got[2].ID(), got[3].ID(), got[4].ID())
	}
}

func testShuffledAcrossNodes(t *testing.T, b backend) {
	x := openTill(t, b)
	nodes := []*rig{x.rig}
	if b.server != nil {
		nodes = append(nodes, start(t, tillSettings(b, x.app)))
	}
	const orders = 15
	var bodies []string
	for order := range orders {
		x.registers(fmt.Sprint(order), "20")
		for _, attempt := range []string{"a", "b"} {
			payment := fmt.Sprint(order, attempt)
			for _, status := range []string{"waiting", "confirming", "expired", "finished", "paid"} {
				bodies = append(bodies, callback(payment, fmt.Sprint(order), status))
			}
		}
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(bodies), func(i, j int) { bodies[i], bodies[j] = bodies[j], bodies[i] })
	const senders = 6
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for i := sender; i < len(bodies); i += senders {
				nodes[sender%len(nodes)].accepts(bodies[i])
			}
		})
	}
	sending.Wait()

	testenv.Eventually(t, "every payment to be paid", func() bool {
		return len(ask[api.Payments](x.rig, "GET payments?outcome=paid&limit=100").Payments) == 2*orders
	})
	x.settled(model.Pending, 0)
	paid, versions := map[string]int{}, map[string]int64{}
	for _, got := range x.app.Received() {
		m := messageOf(t, got)
		if versions[m.Data.PaymentID]++; m.Data.Version != versions[m.Data.PaymentID] {
			t.Errorf("payment %s: message %d has version %d", m.Data.PaymentID, versions[m.Data.PaymentID], m.Data.Version)
		}
		if m.Type == "payment.paid" {
			paid[m.Data.OrderID]++
		}
	}
	for order := range orders {
		if n := paid[fmt.Sprint(order)]; n != 1 {
			t.Errorf("order %d was announced as paid %d times", order, n)
		}
	}
}
