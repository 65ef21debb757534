package gateway_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

// A till is a gateway whose generic source sends payment messages to an app.
type till struct {
	*rig
	app *apptest.App
	// heard is how many of the app's messages the test has checked.
	heard int
}

func openTill(t *testing.T, b backend, settings ...string) *till {
	t.Helper()
	app := apptest.New(t, nil)
	return &till{rig: start(t, tillSettings(b, app, settings...)), app: app}
}

func tillSettings(b backend, app *apptest.App, settings ...string) string {
	return b.setting() + source(append([]string{"provider: generic", keys, to(app, "format: payment")}, settings...)...)
}

var callbacks atomic.Int64

// callback returns a new event about a payment of 20 USD. Each of more is a JSON member.
func callback(payment, order, status string, more ...string) string {
	members := fmt.Sprintf(`"event_id":"e%d","payment_id":%q,"order_id":%q,"status":%q,"amount":"20","currency":"USD"`,
		callbacks.Add(1), payment, order, status)
	return "{" + strings.Join(append([]string{members}, more...), ",") + "}"
}

func messageOf(t *testing.T, got apptest.Received) (m inbox.PaymentMessage) {
	t.Helper()
	testenv.Check(t, json.Unmarshal([]byte(got.Body), &m))
	return m
}

// brief returns a message's payment, type, review, credit and opening credit.
func brief(m inbox.PaymentMessage) string {
	words := []string{m.Data.PaymentID, m.Type, m.Data.Review}
	if m.Data.Credit != nil {
		words = append(words, m.Data.Credit.Amount)
	}
	if m.Data.OpeningCredit != nil {
		words = append(words, "from", m.Data.OpeningCredit.Amount)
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// hears checks that the app gets exactly these further messages, in this order for each payment.
func (x *till) hears(want ...string) (messages []inbox.PaymentMessage) {
	x.t.Helper()
	ask[api.Payments](x.rig, "GET payments") // This reads the events that wait.
	x.app.Await(x.heard + len(want))
	x.settled(model.Pending, 0)
	var got []string
	for _, received := range x.app.Received()[x.heard:] {
		messages = append(messages, messageOf(x.t, received))
		got = append(got, brief(messages[len(messages)-1]))
	}
	x.heard += len(got)
	if diff := cmp.Diff(byPayment(want), byPayment(got)); diff != "" {
		x.t.Fatalf("the app's messages (-want +got):\n%s", diff)
	}
	return messages
}

func byPayment(briefs []string) map[string][]string {
	grouped := map[string][]string{}
	for _, text := range briefs {
		payment, rest, _ := strings.Cut(text, " ")
		grouped[payment] = append(grouped[payment], rest)
	}
	return grouped
}

func (r *rig) register(order, body string) testenv.Answer {
	r.t.Helper()
	return r.adminDo(http.MethodPut, "/api/v1/orders/"+order, testenv.Header("Authorization", "Bearer "+r.Token().Reveal()), body)
}

func (r *rig) registers(order, amount string) {
	r.t.Helper()
	if answer := r.register(order, `{"amount":"`+amount+`","currency":"USD"}`); answer.Status != http.StatusOK {
		r.t.Fatalf("registering %s: %d %s", order, answer.Status, answer.Body)
	}
}

// stripeEvent returns an event with that signed time. The object's members follow its id.
func stripeEvent(created int, eventType, id, members string) string {
	return fmt.Sprintf(`{"id":"evt_%d","type":%q,"created":%d,"livemode":true,"data":{"object":{"id":%q,%s}}}`,
		callbacks.Add(1), eventType, 1_790_000_000+created, id, members)
}

func (r *rig) acceptsStripe(body string) {
	r.t.Helper()
	r.post(stripe(0, body), body).Want(r.t, http.StatusOK, "ok")
}
