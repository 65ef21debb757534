package browser_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

func TestAcceptAShortPayment(t *testing.T) {
	t.Parallel()
	const orderID = `../<b>"№ 7"`
	s, app := site.New(t), apptest.New(t, nil)
	s.Settings = fmt.Sprintf("order_scope: eu\n    deliver: {url: %q, secret: %q, format: payment}", app.URL, apptest.Secret)
	s.Configure(nil, namedTokens)
	s.Start("serve")
	s.Post(fmt.Sprintf(`{"id":"evt_1","type":"payment_intent.succeeded","livemode":true,"data":{"object":{"id":"pi_1",`+
		`"status":"succeeded","amount":2000,"amount_received":1800,"currency":"usd","metadata":{"order_id":%q}}}}`, orderID)).
		Want(t, http.StatusOK, "ok")
	testenv.Contains(t, app.Await(1)[0].Body, `"payment.review"`)

	// The takings are in the browser's time zone.
	b := newBrowser(t, s)
	tokyo := emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"}
	testenv.Must(chromedp.Call(b.tab, emulation.SetTimezoneOverride, tokyo))(t)
	b.open("/")
	b.signIn(onCallToken)
	b.sees("by day in Asia/Tokyo", "18.00", "Review 1")
	// They stay when the rest of the overview is refreshed.
	evaluate[string](b, "window.made = document.getElementById('content').dataset.made")
	b.until("document.getElementById('content').dataset.made !== window.made && document.body.innerText.includes('18.00')")

	b.fill("q", orderID)
	b.submit()
	b.sees("Exact matches")
	b.press("Order " + orderID)
	b.sees("Less was received than was due", "20.00 USD", "18.00 USD", "payment.review")
	b.fill("reason", "the rest was paid in cash")
	b.press("Accept")
	b.sees("The payment is accepted. Its credit is 20.00 USD.", "By on-call: the rest was paid in cash")
	testenv.Contains(t, app.Await(2)[1].Body, `"type":"payment.paid"`, `"credit":{"amount":"20.00","currency":"USD"}`)

	// The page follows the delivery, and leads to the message.
	b.until(`document.body.innerText.match(/to app delivered/g)?.length === 2`)
	b.press("payment.paid")
	b.sees("Postern wrote this payment message", "Delivered on attempt 1")
	b.press("Redeliver")
	if got := app.Await(3); got[2].ID() != got[1].ID() {
		t.Errorf("the redelivery has the id %s, want %s", got[2].ID(), got[1].ID())
	}
	b.press("See its order")
	b.sees("Order " + orderID + " paid")
}
