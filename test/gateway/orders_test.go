package gateway_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

const (
	shopToken  = "the-token-of-the-shop"
	otherToken = "the-token-of-the-other-shop"
	twentyUSD  = `{"amount": "20.00", "currency": "USD"}`

	// twoShops has a second source in the shared scope, and one in a scope of its own.
	twoShops = `
admin_tokens:
  shop: {token: ` + shopToken + `, role: app}
  other: {token: ` + otherToken + `, role: app, order_scope: other}
sources:
  cards: {provider: stripe, ` + keys + `}
  other: {provider: generic, order_scope: other, ` + keys + `}
  shop:
    provider: generic
    object_id: payment_id
    ` + keys + "\n    "
)

// pay reports a payment of a price of 20 USD to a generic source. More holds further JSON fields.
func (r *rig) pay(source, id, order, status, more string) {
	r.t.Helper()
	body := fmt.Sprintf(`{"event_id":"%s-%s","payment_id":%[1]q,"order_id":%[3]q,"status":%[2]q,"amount":"20","currency":"USD"%[4]s}`,
		id, status, order, strings.TrimSuffix(","+more, ","))
	r.do(http.MethodPost, "/hooks/"+source, generic(secret, now(0), body), body).Want(r.t, http.StatusOK, "ok")
}

// payByCard sends the Stripe events of a payment of 20 USD, of which 5 are refunded. Only the first names the order.
func (r *rig) payByCard(order string) {
	r.t.Helper()
	for i, event := range [][2]string{
		{"payment_intent.succeeded", `"id":"pi_1","amount_received":2000,"metadata":{"order_id":"` + order + `"}`},
		{"charge.refunded", `"id":"ch_1","payment_intent":"pi_1","captured":true,"amount_captured":2000,"amount_refunded":500`},
	} {
		body := fmt.Sprintf(`{"id":"evt_%d","type":%q,"created":%d,"livemode":true,`+
			`"data":{"object":{"status":"succeeded","amount":2000,"currency":"usd",%s}}}`, i+1, event[0], 1800000000+i, event[1])
		r.do(http.MethodPost, "/hooks/cards", stripe(0, body), body).Want(r.t, http.StatusOK, "ok")
	}
}

func (r *rig) orderAs(token, method, path, body string, status int) (order api.Order) {
	r.t.Helper()
	answer := r.adminDo(method, "/api/v1/orders/"+path, bearer(token), body)
	if answer.Status != status {
		r.t.Fatalf("%s %s: %d %s, want %d", method, path, answer.Status, answer.Body, status)
	}
	testenv.Check(r.t, json.Unmarshal([]byte(answer.Body), &order))
	return order
}

// paymentIDs returns the ids of the rows that a filter lists, newest first.
func (r *rig) paymentIDs(query string) string {
	r.t.Helper()
	var ids []string
	for _, p := range ask[api.Payments](r, "GET payments?"+query).Payments {
		ids = append(ids, p.Name)
	}
	return strings.Join(ids, " ")
}

// stepsOf returns the kinds of a timeline's steps. A message is named by its type.
func stepsOf(timeline []api.TimelineEntry) (kinds []string) {
	for _, step := range timeline {
		if step.Message != nil {
			step.Kind = step.Message.Type
		}
		kinds = append(kinds, step.Kind)
	}
	return kinds
}

func TestReadingPayments(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"orders": readOrders, "filters": filterPayments, "timeline": readTimeline, "find": findIDs, "messages": findMessages,
		"unindexed": findUnindexed, "report": sumUpPayments, "long report": sumUpManyPayments,
		"one payment, two orders": keepPaymentWithItsOrder,
	})
}

func readOrders(t *testing.T, b backend) {
	r := start(t, b.setting()+twoShops)
	r.orderAs(shopToken, http.MethodGet, "1042", "", http.StatusNotFound)
	for range 2 {
		got := r.adminDo(http.MethodPut, "/api/v1/orders/1042", bearer(shopToken), `{"amount": 20.0, "currency": "usd"}`)
		testenv.Contains(t, got.Body, `"outcome":"pending","amount":"20.00","currency":"USD"`, `"payments":[]`)
	}

	r.pay("shop", "p1", "1042", "expired", "")
	if o := r.orderAs(shopToken, http.MethodGet, "1042", "", http.StatusOK); o.Outcome != "expired" {
		t.Errorf("after one attempt, the order is %+v", o)
	}
	r.pay("shop", "p2", "1042", "paid", `"received":"19"`)
	if o := r.orderAs(shopToken, http.MethodGet, "1042", "", http.StatusOK); o.Outcome != "pending" || o.Review != "short" {
		t.Errorf("paid short, the order is %+v", o)
	}
	testenv.Contains(t, fails(r, "POST payments/p2/accept?reason=+"), "reason must")
	if p := ask[api.Payment](r, "POST payments/p2/accept?source=shop&reason=close+enough"); !p.HasCredit {
		t.Errorf("the accepted payment is %+v", p.Money)
	}
	r.pay("shop", "p3", "1042", "failed", "")
	r.pay("shop", "out", "1042", "paid", `"kind":"payout"`)
	o := r.orderAs(shopToken, http.MethodGet, "1042", "", http.StatusOK)
	if o.Outcome != "paid" || len(o.Payments) != 3 || o.Payments[1].Credit.Amount != "20.00" || o.Payments[1].Timeline != nil {
		t.Errorf("in the end, the order is %+v", o)
	}
	r.orderAs(shopToken, http.MethodPut, "1042", twentyUSD, http.StatusOK)
	r.orderAs(shopToken, http.MethodPut, "1042", `{"amount": "21", "currency": "USD"}`, http.StatusConflict)

	// Each scope has its own numbers.
	r.orderAs(otherToken, http.MethodGet, "1042", "", http.StatusNotFound)
	r.pay("other", "p4", "7", "paid", "")
	if o := r.orderAs(otherToken, http.MethodGet, "7", "", http.StatusOK); o.Outcome != "paid" || o.NewOrder != nil {
		t.Errorf("the order that is not registered is %+v", o)
	}
	if got := r.adminDo(http.MethodGet, "/api/v1/orders/7", bearer(shopToken), ""); got.Status != http.StatusNotFound ||
		strings.Contains(got.Body, "other") {
		t.Errorf("an app learns of another scope: %d %s", got.Status, got.Body)
	}
	testenv.Contains(t, fails(r, "GET orders/7"), "name the order scope other")
	if o := ask[api.Order](r, "GET orders/7?order_scope=other&timeline=true"); len(o.Payments[0].Timeline) == 0 {
		t.Errorf("the order is %+v", o)
	}

	for _, id := range []string{"2027/01/7", ".", "..", "a b?c#d%", "заказ"} {
		r.orderAs(shopToken, http.MethodPut, api.Segment(id), twentyUSD, http.StatusOK)
		if o := r.orderAs(shopToken, http.MethodGet, api.Segment(id), "", http.StatusOK); o.ID != id {
			t.Errorf("%q came back as %q", id, o.ID)
		}
	}
}

func keepPaymentWithItsOrder(t *testing.T, b backend) {
	r := start(t, b.setting()+twoShops)
	register := func(order, fields string, status int) {
		t.Helper()
		r.orderAs(shopToken, http.MethodPut, order, `{"amount": "20", "currency": "USD", `+fields+`}`, status)
	}
	wantOutcome := func(order, want string) {
		t.Helper()
		if o := r.orderAs(shopToken, http.MethodGet, order, "", http.StatusOK); o.Outcome != want {
			t.Errorf("order %s is %s, want %s", order, o.Outcome, want)
		}
	}

	// A payment is given to a second order only after the first has let it go.
	register("1", `"source": "shop", "payment_id": "p1"`, http.StatusOK)
	register("2", `"source": "shop", "payment_id": "p1"`, http.StatusConflict)
	r.orderAs(shopToken, http.MethodGet, "2", "", http.StatusNotFound)
	r.orderAs(otherToken, http.MethodPut, "2", `{"amount": "20", "currency": "USD", "payment_id": "p1"}`, http.StatusOK)
	r.orderAs(shopToken, http.MethodPut, "1", twentyUSD, http.StatusOK)
	register("2", `"source": "shop", "payment_id": "p1"`, http.StatusOK)

	// An order without a source may mean another provider's payment.
	register("0", `"payment_id": "p1"`, http.StatusOK)
	r.pay("shop", "p1", "", "paid", "")
	wantOutcome("2", "paid")
	wantOutcome("0", "pending")

	// A later registration does not take a payment from the order that it has paid.
	register("4", `"payment_id": "p2"`, http.StatusOK)
	r.pay("shop", "p2", "", "paid", "")
	wantOutcome("4", "paid")
	register("3", `"source": "shop", "payment_id": "p2"`, http.StatusOK)
	r.pay("shop", "p2", "", "pending", "")
	wantOutcome("4", "paid")
	wantOutcome("3", "pending")
}

func TestBadOrdersNameTheField(t *testing.T) {
	t.Parallel()
	r := start(t, twoShops)
	refuses := func(id, body, want string) {
		t.Helper()
		got := r.adminDo(http.MethodPut, "/api/v1/orders/"+id, bearer(shopToken), body)
		if got.Status != http.StatusBadRequest || !strings.Contains(got.Body, want) {
			t.Errorf("%.40s with %.60s: %d %s", id, body, got.Status, got.Body)
		}
	}
	for _, amount := range []string{`"-1"`, `-1`, `"0"`, `1e999999`, `"20,00"`, `""`, `null`, `true`, `{}`, strings.Repeat("9", 5000)} {
		refuses("1", `{"currency": "USD", "amount": `+amount+`}`, `"detail":"amount `)
	}
	for fields, want := range map[string]string{
		`"currency": null`: "currency is", `"currency": "US Dollar"`: "currency must", `"currency": 840`: "currency must",
		`"currency": "USD", "amout": "1"`: "amout", `"currency": "USD", "payment_id": "a\u0000"`: "payment_id must",
		`"currency": "USD", "source": "shpo"`: "source", `"currency": "USD", "source": "other"`: "source",
	} {
		refuses("1", `{"amount": "20", `+fields+`}`, want)
	}
	for _, body := range []string{"", "[]", "amount=20", twentyUSD + twentyUSD} {
		refuses("1", body, "the body must")
	}
	for _, id := range []string{strings.Repeat("x", 257), "a%0Ab", "a%00", "%FF"} {
		refuses(id, twentyUSD, "order_id must")
	}
	r.orderAs(shopToken, http.MethodGet, "1", "", http.StatusNotFound)
	r.orderAs(r.Token().Reveal(), http.MethodPut, "1?order_scope=ohter", twentyUSD, http.StatusBadRequest)
}

func TestAnAppReachesOnlyItsOrders(t *testing.T) {
	t.Parallel()
	r := start(t, twoShops)
	for _, op := range append(r.operations(), [2]string{http.MethodDelete, "/api/v1/orders"}) {
		got := r.adminDo(op[0], op[1], bearer(shopToken), "")
		if (got.Status == http.StatusForbidden) == strings.HasPrefix(op[1], "/api/v1/orders/") {
			t.Errorf("%s: %d %s", op, got.Status, got.Body)
		}
	}
	r.orderAs(shopToken, http.MethodGet, "1?timeline=true", "", http.StatusForbidden)
	r.orderAs(shopToken, http.MethodGet, "1?order_scope=other", "", http.StatusForbidden)
	r.orderAs(shopToken, http.MethodPut, "1?order_scope=other", twentyUSD, http.StatusForbidden)
	if got := r.adminDo(http.MethodPost, "/sign-in", form(), "token="+shopToken); got.Status != http.StatusForbidden ||
		got.Header.Get("Set-Cookie") != "" {
		t.Errorf("signing in: %d %v", got.Status, got.Header)
	}

	// A sign-in ends when its token becomes an app's.
	testenv.Check(t, r.reload(strings.Replace(twoShops, "role: app}", "role: operator}", 1)))
	pass := r.signIn(shopToken)
	testenv.Check(t, r.reload(twoShops))
	if got := r.visit(pass, http.MethodGet, "/"); got.Status != http.StatusSeeOther {
		t.Errorf("the old sign-in gets %d", got.Status)
	}
}

func filterPayments(t *testing.T, b backend) {
	r := start(t, b.setting()+twoShops)
	// Each list first reads what has arrived. So a row that is made for a payment has its place among the others.
	r.pay("other", "elsewhere", "1", "paid", "")
	r.paymentIDs("")
	r.pay("shop", "first", "1", "paid", "")
	r.pay("shop", "under", "2", "underpaid", `"received":"5"`)
	r.pay("shop", "short", "2", "paid", `"received":"19"`)
	r.pay("shop", "test", "3", "paid", `"test":true`)
	r.pay("shop", "torn", "4", "paid", "")
	r.pay("shop", "torn", "4", "failed", "")
	r.pay("shop", "out", "4", "paid", `"kind":"payout"`)
	r.payByCard("1")
	for query, want := range map[string]string{
		"":                             "ch_1 pi_1 out torn test short under first elsewhere",
		"order_id=1":                   "pi_1 first elsewhere",
		"order_id=1&order_scope=other": "elsewhere",
		"order_id=9":                   "",
		"object_id=ch_1":               "ch_1",
		"outcome=underpaid":            "under",
		"flag=short":                   "short under",
		"review=any":                   "test short",
		"review=short":                 "short",
		"conflict=true":                "torn",
		"paid_twice=true":              "pi_1 first",
		"kind=payout":                  "out",
		"source=cards&since=1h":        "ch_1 pi_1",
		"until=1h":                     "",
	} {
		if got := r.paymentIDs(query); got != want {
			t.Errorf("%s lists %q, want %q", query, got, want)
		}
	}
	page := ask[api.Payments](r, "GET payments?order_id=1&limit=1")
	if got := r.paymentIDs("order_id=1&cursor=" + page.NextCursor); got != "first elsewhere" {
		t.Errorf("the second page is %q", got)
	}
	if charge := ask[api.Payment](r, "GET payments/ch_1"); charge.Money != nil || charge.PartOf == nil || charge.PartOf.Name != "pi_1" {
		t.Errorf("the charge is %+v", charge)
	}
	testenv.Contains(t, fails(r, "POST payments/ch_1/accept?reason=x"), "part of the payment pi_1")
	testenv.Contains(t, fails(r, "GET payments?outcome=done"), "one of pending, confirming")
	ask[api.Payment](r, "POST payments/torn/settle?status=paid")
	if got := r.paymentIDs("conflict=true"); got != "" {
		t.Errorf("after it is settled, the conflicts are %q", got)
	}
}

func readTimeline(t *testing.T, b backend) {
	r := start(t, b.setting()+twoShops+to(apptest.New(t, nil), "format: payment"))
	r.pay("shop", "p1", "1", "paid", `"received":"19"`)
	ask[api.Payment](r, "POST payments/p1/accept?reason=close+enough")
	ask[api.Payment](r, "POST payments/p1/settle?status=refunded")
	r.settled(model.Delivered, 3)
	timeline := ask[api.Payment](r, "GET payments/p1").Timeline
	want := []string{"event", "payment.review", "accepted", "payment.paid", "operator", "payment.refunded"}
	if got := stepsOf(timeline); !slices.Equal(got, want) {
		t.Fatalf("the timeline is %v, want %v", got, want)
	}
	if paid := timeline[3].Message; timeline[0].Report.Received.Amount != "19.00" || timeline[2].Reason != "close enough" ||
		paid.Credit.Amount != "20.00" || len(paid.Deliveries) != 1 || paid.Deliveries[0].State != model.Delivered {
		t.Errorf("the timeline is %s", testenv.Must(json.Marshal(timeline))(t))
	}

	// The charge comes first, so the payment has a row before its intent has one.
	body := `{"id":"evt_0","type":"charge.pending","created":1,"livemode":true,` +
		`"data":{"object":{"id":"ch_1","payment_intent":"pi_1","status":"pending","amount":2000,"currency":"usd"}}}`
	r.do(http.MethodPost, "/hooks/cards", stripe(0, body), body).Want(t, http.StatusOK, "ok")
	early := ask[api.Payment](r, "GET payments/pi_1")
	r.payByCard("2")
	if got := r.paymentIDs("source=cards"); got != "pi_1 ch_1" {
		t.Errorf("the rows are %q", got)
	}
	card := ask[api.Payment](r, fmt.Sprint("GET payments/-?ref=", early.Ref))
	card.Timeline = slices.DeleteFunc(card.Timeline, func(step api.TimelineEntry) bool { return step.Message != nil })
	if got := stepsOf(card.Timeline); !slices.Equal(got, []string{"report", "event", "report"}) ||
		card.Timeline[2].Event.EventID != "evt_2" || card.Timeline[2].Report.Refunded.Amount != "5.00" {
		t.Errorf("the card's timeline is %s", testenv.Must(json.Marshal(card.Timeline))(t))
	}
}
