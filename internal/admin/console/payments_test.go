package console_test

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/testenv"
)

// pay reports a payment of 20 USD, for which 20 USDT are due.
func (s *site) pay(payment, order, status, received string) {
	s.send(map[string]string{
		"payment_id": payment, "order_id": order, "payment_status": status, "price_amount": "20", "price_currency": "usd",
		"pay_amount": "20", "pay_currency": "usdttrc20", "actually_paid": received,
	})
}

func (s *site) register(order, amount string) {
	body := testenv.Must(json.Marshal(map[string]string{"amount": amount, "currency": "USD"}))(s.t)
	s.do(http.StatusOK, "PUT /api/v1/orders/"+order, string(body), "Authorization", "Bearer operator-token")
}

var tags = regexp.MustCompile(`<[^>]*>`)

// text returns what a page says, with one space for each run of tags and spaces.
func (s *site) text(path string) string {
	s.t.Helper()
	return html.UnescapeString(strings.Join(strings.Fields(tags.ReplaceAllString(s.page(path), " ")), " "))
}

// href returns the first link on a page that starts with a prefix.
func (s *site) href(path, prefix string) string {
	s.t.Helper()
	match := regexp.MustCompile(`href="(` + regexp.QuoteMeta(prefix) + `[^"]*)"`).FindStringSubmatch(s.page(path))
	if match == nil {
		s.t.Fatalf("%s has no link to %s", path, prefix)
	}
	return html.UnescapeString(match[1])
}

// submit posts a form, and returns the text of the page that follows.
func (s *site) submit(action, form, back string) string {
	s.t.Helper()
	s.wantRedirect("POST "+action, form+"&back="+url.QueryEscape(back), back)
	return s.text(back)
}

func lacks(t *testing.T, page string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(page, text) {
			t.Errorf("the page has %q:\n%s", text, page)
		}
	}
}

func TestOrderPage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.signIn("operator-token")
	s.register("1042", "20")
	testenv.Contains(t, s.text("/orders/1042"), "Order 1042 pending", "Registered for 20.00 USD", "No payment names")

	s.pay("first", "1042", "finished", "25")
	s.pay("second", "1042", "finished", "20")
	testenv.Contains(t, s.text("/orders?id=1042"), "Order 1042 paid", "paid overpaid 20.00 USD due 20 USDT 25 USDT 20.00 USD",
		"Another payment has already paid its order", "credits it again",
		"payment.paid Credit 20.00 USD · to books pending", "payment.review order_already_paid Credit 0.00 USD")
	testenv.Contains(t, s.text("/payments?paid_twice=true"), "first", "second")
	lacks(t, s.text("/payments?flag=overpaid"), "second")

	message := s.href("/events?type=payment.paid", "/events/msg_")
	testenv.Contains(t, s.page("/orders?id=1042"), message)
	testenv.Contains(t, s.text(message), "Postern wrote this payment message", "To books", "Order 1042")
	lacks(t, s.text(message), "Signed with")
	testenv.Contains(t, s.text(s.href("/events", "/events/msg_")), "See its order", "Signed with")

	s.do(http.StatusNotFound, "GET /orders?id=1043", "")
	s.do(http.StatusNotFound, "GET /orders?id=1042&scope=other", "")
	s.do(http.StatusBadRequest, "GET /orders", "")
}

func TestAccept(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.pay("p1", "1042", "finished", "18")
	s.signIn("reader-token")
	payment := s.href("/review", "/payments/")
	accept := payment + "/accept"
	for _, path := range []string{"/review", "/orders?id=1042", payment} {
		testenv.Contains(t, s.text(path), "Review 1 ", "Less was received than was due")
		lacks(t, s.page(path), "/accept", "/settle")
	}
	testenv.Contains(t, s.submit(accept, "review=short&reason=x", payment), "is read-only", "In review")

	s.signIn("operator-token")
	testenv.Contains(t, s.page(payment), `action="`+accept+`"`)
	testenv.Contains(t, s.submit(accept, "review=short&reason=+", payment), "Reason is needed", "In review")
	testenv.Contains(t, s.submit(accept, "review=test_payment&reason=x", payment), "reason for its review has changed")

	// A double click sends the form twice at once. The operator may see either answer.
	clicks := []*site{s.copy(), s.copy()}
	var group sync.WaitGroup
	for _, click := range clicks {
		group.Go(func() { click.do(http.StatusSeeOther, "POST "+accept, "review=short&reason=a+regular&once=1") })
	}
	group.Wait()
	for _, click := range clicks {
		testenv.Contains(t, click.page(payment), `class="notice good"`, "Its credit is 20.00 USD.")
	}
	page := s.submit(accept, "review=short&reason=again", payment)
	testenv.Contains(t, page, "Nothing was changed, because the payment was accepted by alice", "By alice: a regular")
	lacks(t, page, "again", "Review 1 ")
	if count := strings.Count(page, "payment.paid"); count != 1 {
		t.Errorf("the page lists payment.paid %d times", count)
	}

	s.pay("p1", "1042", "refunded", "18")
	testenv.Contains(t, s.submit(accept, "review=short&reason=x", payment), "not accepted", "Its outcome is now refunded")
}

func TestAcceptNoticesThatTheOrderWasPaidMeanwhile(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.pay("p1", "1042", "finished", "18")
	s.signIn("operator-token")
	payment := s.href("/review", "/payments/")
	testenv.Contains(t, s.text("/review"), "p1 1042 shop Short")
	testenv.Contains(t, s.text(payment), "In review: Short payment p1 at shop")
	lacks(t, s.page(payment), "order_is_paid")

	s.pay("p2", "1042", "finished", "20")
	const form = "review=short&reason=x"
	testenv.Contains(t, s.submit(payment+"/accept", form, payment), "not accepted", "credits it again")
	testenv.Contains(t, s.page(payment), `name="order_is_paid" value="true"`)
	testenv.Contains(t, s.submit(payment+"/accept", form+"&order_is_paid=true", "/orders?id=1042"),
		"The payment is accepted", "2 payments have credit")
}

func TestSettle(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.pay("p1", "1042", "finished", "20")
	s.pay("p1", "1042", "failed", "20")
	s.signIn("operator-token")
	testenv.Contains(t, s.text("/review"), "No payment is in review", "Conflicts", "paid conflict")
	payment := s.href("/review", "/payments/")
	testenv.Contains(t, s.text(payment), "also reported failed", "Correct its status")

	settle := func(form string) string { return s.submit(payment+"/settle", form, payment) }
	testenv.Contains(t, settle("status=finishd"), "not settled", `did you mean "finished"`, "choose “Force this status”")
	testenv.Contains(t, settle("status=waiting"), "not a final status")
	page := settle("status=refunded")
	testenv.Contains(t, page, "Its outcome is refunded", "Settled by alice")
	lacks(t, page, "also reported")
	testenv.Contains(t, settle("status=finished"), "Its outcome is paid")
	testenv.Contains(t, settle("status=waiting&force=true"), "Its outcome is pending")
}

func TestSearchGivesExactMatchesFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.pay("p1", "1042", "finished", "20")
	s.pay("p2", "910427", "finished", "20")
	s.signIn("reader-token")
	exact, rest, _ := strings.Cut(s.text("/events?q=1042"), "Events with this id or text")
	testenv.Contains(t, exact, "Order 1042 order id paid")
	lacks(t, exact, "p2")
	testenv.Contains(t, rest, "finished order id", "finished text match")
	testenv.Contains(t, s.text("/search?q=p2"), "Payment p2 payment id paid")
	testenv.Contains(t, s.text("/events?q=104"), "No order, payment, event or transaction has this id")
}

func TestAnyOrderIDHasAPage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.signIn("operator-token")
	for i, id := range []string{"..", ".", "/", "/a/", "a/../b", `a\b`, `"><img src=x>'`, "a b+c&scope=d#e", "%2F", "заказ №7"} {
		name := fmt.Sprint(i, id)
		s.pay(name, id, "finished", "1")
		payment := s.href("/payments?object_id="+url.QueryEscape(name), "/payments/")
		order := s.href(payment, "/orders")
		testenv.Contains(t, s.text(order), "Order "+id+" pending", name)
		for _, path := range []string{payment, order, "/payments", "/review", "/events?q=" + url.QueryEscape(id)} {
			lacks(t, s.page(path), "<img src=x")
		}
		testenv.Contains(t, s.submit(payment+"/accept", "review=short&reason=x", order), "Order "+id+" paid")
	}
}

func TestTakings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t) // It is midnight in UTC, on Saturday 1 January.
		s.pay("p1", "1", "finished", "20.1")
		time.Sleep(6 * time.Hour)
		s.pay("p2", "2", "finished", "20.2")
		s.pay("p3", "3", "refunded", "20")
		s.pay("p4", "4", "waiting", "0")
		s.send(map[string]string{"id": "out", "batch_withdrawal_id": "1", "status": "FINISHED", "amount": "5", "currency": "btc"})
		s.signIn("reader-token")

		testenv.Contains(t, s.text("/takings?tz=America/New_York"), "by day in America/New_York", "Fri 31 Dec Sat 1 Jan",
			"USDT 20.1 1 paid 20.2 1 paid 1 refunded 40.3 2 paid 1 refunded Each sum")
		page := s.text("/takings?tz=Nowhere")
		testenv.Contains(t, page, "by day in UTC", "USDT 40.3 2 paid")
		lacks(t, page, "BTC")

		friday := s.text(s.href("/takings?tz=America/New_York", "/payments?since=1999-12-31"))
		testenv.Contains(t, friday, "p1")
		lacks(t, friday, "p2")
		lacks(t, s.text("/"), "USDT") // The overview never waits for the report.
	})
}

func TestDecisionsNoticeThatThePaymentHasChanged(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.pay("p1", "1042", "finished", "18")
	s.signIn("operator-token")
	payment := s.href("/review", "/payments/")
	shown := func(path string) string {
		return "&if_match=" + regexp.MustCompile(`name="if_match" value="(\w+)"`).FindStringSubmatch(s.page(path))[1]
	}
	const accept, changed = "review=short&reason=x", "Nothing was changed, because the payment has changed"

	// It is still short, but by another amount.
	old := shown(payment)
	s.pay("p1", "1042", "finished", "19")
	testenv.Contains(t, s.submit(payment+"/accept", accept+old, payment), changed, "In review")
	testenv.Contains(t, s.submit(payment+"/settle", "status=failed"+old, payment), changed, "In review")

	testenv.Contains(t, s.submit(payment+"/accept", accept+shown("/orders?id=1042"), payment), "The payment is accepted")
	settle := "status=refunded" + shown(payment)
	testenv.Contains(t, s.submit(payment+"/settle", settle, payment), "Its outcome is refunded")
	testenv.Contains(t, s.submit(payment+"/settle", settle, payment), changed)
}
