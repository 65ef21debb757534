package browser_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

// reorderedNumbers is a script. For each 12-34-56 on the page, it says whether its digits are drawn out of order.
const reorderedNumbers = `(() => {
	const found = [], texts = document.createTreeWalker(document.querySelector('main'), NodeFilter.SHOW_TEXT);
	while (texts.nextNode()) {
		const node = texts.currentNode, start = node.data.indexOf('12-34-56');
		const box = offset => {
			const range = new Range();
			range.setStart(node, start + offset);
			range.setEnd(node, start + offset + 1);
			return range.getBoundingClientRect();
		};
		if (start >= 0) found.push(box(0).top === box(6).top && box(0).left > box(6).left);
	}
	return found;
})()`

func TestSearch(t *testing.T) {
	t.Parallel()
	const arabic = "طلب 12-34-56"
	s, app := site.New(t), apptest.New(t, nil)
	broken := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) {
		http.Error(w, arabic, http.StatusBadGateway)
	})
	s.Settings = fmt.Sprintf("deliver: [{name: app, url: %q, secret: %q}, {name: books, url: %q, secret: %[2]q, retry: []}]",
		app.URL, apptest.Secret, broken.URL)
	s.Configure(nil, namedTokens)
	s.Start("serve")
	payment := func(id, note string) string {
		return fmt.Sprintf(`{"id":"evt_%s","type":"payment_intent.succeeded","livemode":true,"data":{"object":{"id":"%[1]s",`+
			`"status":"succeeded","amount":20,"amount_received":20,"currency":"usd","metadata":{"order_id":"%[1]s"},"note":"%s"}}}`,
			id, note)
	}
	ids := []string{"#38378", "50%off", "ann+shop@example.com"}
	for _, id := range ids {
		s.PostAs(site.Sign("whsec_wrong", 0, "{}"), payment(id, "")).Want(t, http.StatusUnauthorized, "unauthorized")
	}
	s.Post(payment(ids[0], `INV\/601`)).Want(t, http.StatusOK, "ok")
	s.Post(payment(arabic, "")).Want(t, http.StatusOK, "ok")
	s.Await(`(?s)delivered \(app: delivered, books: dead\).*delivered \(app: delivered, books: dead\)`, "events list --state delivered")

	b := newBrowser(t, s)
	b.open("/events?state=delivered")
	b.signIn(onCallToken)
	b.sees("app: delivered", "books: dead", "Until (UTC, not included)")
	b.until(`[...document.querySelectorAll('#rows .tag')].map(tag => tag.innerText).join() === 'delivered,delivered'`)

	// Each search, and the payment's page, shows its own rejection and no other.
	seesOnlyRejection := func(number int) {
		b.until(fmt.Sprintf(`[...document.querySelectorAll('.found tbody a')].map(a => a.innerText).join() === 'Rejection %d'`, number))
	}
	for i, id := range ids {
		b.open("/events?q=" + url.QueryEscape(id))
		seesOnlyRejection(i + 1)
	}
	b.open("/payments")
	b.press(ids[0])
	seesOnlyRejection(1)

	b.open("/events?state=pending&q=INV/601")
	b.sees("Only the events that pass your filter were searched")
	b.press("Search without the filter")
	b.sees("text match", ids[0])
	s.Run(0, "", "events discard evt_"+ids[0])
	s.Run(0, "", "events erase evt_"+ids[0]+" --reason asked")
	b.open("/events?q=INV/601")
	b.sees("No events match", "The payload of 1 event was erased")
	testenv.Contains(t, s.Run(0, "", "events list --search INV/601 --source stripe"), "1 event was erased", "limited by --source")

	keepsOrder := func(atLeast int) {
		t.Helper()
		b.until(fmt.Sprintf("(found => found.length >= %d && !found.includes(true))(%s)", atLeast, reorderedNumbers))
	}
	b.open("/events?q=" + url.QueryEscape(arabic))
	keepsOrder(4)
	b.press("payment_intent.succeeded")
	keepsOrder(5)
	b.sees(`"id": "` + arabic + `"`)
	b.press("See its order")
	keepsOrder(2)
}
