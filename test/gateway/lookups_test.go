package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestLookups(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"a stolen secret":         testStolenSecret,
		"lost callbacks":          testLostCallbacks,
		"a failure after paid":    testFailureIsLookedUp,
		"an outage":               testAPIOutage,
		"a wrong key":             testWrongAPIKey,
		"a pause":                 testRetryAfter,
		"another payment":         testAnswerAboutAnother,
		"a change of settings":    testLookupSettingsChange,
		"a restart in a lookup":   testRestartInLookup,
		"a raise of old credit":   testRaiseOfOldCredit,
		"one id at two providers": testOneIDAtTwoProviders,
		"a step after a pause":    testLookupAfterEndedPause,
		"a clock set back":        testLookupAfterClockStep,
		"a small step back":       testLookupAfterSmallStep,
		"an overtaken answer":     testOvertakenAnswer,
	})
}

func (r *rig) orderOutcome(id string) string {
	r.t.Helper()
	return ask[api.Order](r, "GET orders/"+id).Outcome
}

// expects registers an order of 20 USD together with its payment's id.
func (r *rig) expects(order, payment string) {
	r.t.Helper()
	if answer := r.register(order, `{"amount":"20","currency":"USD","payment_id":"`+payment+`"}`); answer.Status != http.StatusOK {
		r.t.Fatalf("registering %s: %d %s", order, answer.Status, answer.Body)
	}
}

func testStolenSecret(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b, provider.lookup(""))
	provider.has("real", "1", "paid")
	provider.has("slow", "2", "new")
	provider.has("small", "3", "paid")
	x.accepts(callback("real", "1", "paid"))
	x.accepts(callback("slow", "2", "paid"))
	x.accepts(strings.Replace(callback("small", "expensive", "paid"), `"20"`, `"9000"`, 1))
	x.accepts(callback("madeup", "4", "paid"))
	x.accepts(callback("NO/SUCH FORM", "5", "paid"))
	x.hears("real payment.paid 20.00", "slow payment.review not_confirmed 0.00", "small payment.paid 20.00",
		"madeup payment.review not_confirmed 0.00", "NO/SUCH FORM payment.review not_confirmed 0.00")
	if got := x.orderOutcome("2") + " " + x.orderOutcome("3") + " " + x.orderOutcome("4"); got != "pending paid pending" {
		t.Errorf("the orders are %s", got)
	}

	// The API was only behind.
	provider.has("slow", "2", "paid")
	if via := x.hears("slow payment.paid 20.00")[0].Data.Via; via != "lookup" {
		t.Errorf("via is %s", via)
	}
	// Further callbacks that say the same cost no request.
	x.accepts(callback("real", "1", "paid", `"network":"tron"`))
	x.hears()
	if n := len(provider.requests("real")); n != 1 {
		t.Errorf("a genuine payment took %d requests", n)
	}
}

func testLostCallbacks(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b, provider.lookup(""), "reconcile: {after: 1s}")
	provider.has("open", "1", "new")
	provider.has("late", "2", "expired")
	x.accepts(callback("open", "1", "new"))
	x.accepts(callback("late", "2", "expired"))
	x.accepts(callback("ended", "3", "failed"))
	x.expects("4", "silent")
	x.expects("3", "ended")
	x.hears("open payment.pending 0.00", "late payment.expired 0.00", "ended payment.failed 0.00")
	for _, id := range []string{"open", "late", "silent"} {
		provider.awaits(id, 1)
	}

	provider.has("open", "1", "paid")
	provider.has("late", "2", "paid")
	provider.has("silent", "", "paid")
	x.hears("open payment.paid 20.00", "late payment.paid 20.00", "silent payment.paid 20.00")
	x.accepts(callback("silent", "4", "paid"))
	x.hears()
	if outcome, n := x.orderOutcome("4"), len(provider.requests("ended")); outcome != "paid" || n != 0 {
		t.Errorf("the order without a callback is %s, and a payment that has ended took %d requests", outcome, n)
	}
}

func testFailureIsLookedUp(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b, provider.lookup("confirm: false"))
	for _, id := range []string{"bounced", "fine", "gone"} {
		x.accepts(callback(id, id, "paid"))
	}
	x.hears("bounced payment.paid 20.00", "fine payment.paid 20.00", "gone payment.paid 20.00")
	if n := len(provider.requests("")); n != 0 {
		t.Fatalf("without confirm, there were %d requests", n)
	}
	provider.has("bounced", "bounced", "failed")
	provider.has("fine", "fine", "paid")
	for _, id := range []string{"bounced", "fine", "gone"} {
		x.accepts(callback(id, id, "failed"))
	}
	provider.awaits("fine", 2) // The API may be behind, so it is asked again.
	x.hears("bounced payment.reversed 0.00")
	conflicts := ask[api.Payments](x.rig, "GET payments?conflict=true").Payments
	if len(conflicts) != 1 || conflicts[0].PaymentID != "gone" {
		t.Errorf("these need a person: %+v", conflicts)
	}
}

func testAPIOutage(t *testing.T, b backend) {
	provider, raw, app := openBank(t), apptest.New(t, nil), apptest.New(t, nil)
	deliver := fmt.Sprintf(`deliver: [{name: raw, url: %q, secret: %q}, {name: app, url: %q, secret: %[2]q, format: payment}]`,
		raw.URL, apptest.Secret, app.URL)
	x := &till{rig: start(t, b.setting()+source("provider: generic", keys, deliver, provider.lookup("rate: 200/s"))), app: app}
	provider.fails(refusing(http.StatusBadGateway))
	var want []string
	for i := range 40 {
		id := fmt.Sprint("p", i)
		provider.has(id, id, "paid")
		x.accepts(callback(id, id, "paid"))
		want = append(want, id+" payment.paid 20.00")
	}
	raw.Await(len(want))
	failed := len(provider.requests(""))
	provider.awaits("", failed+3)
	x.hears()
	if n := len(provider.requests("")); n >= len(want) || x.orderOutcome("p0") != "pending" {
		t.Errorf("while the API is down, it got %d requests, and an order is %s", n, x.orderOutcome("p0"))
	}
	provider.fails(nil)
	x.hears(want...)
	x.hasNoKeyInLog()
}

func (r *rig) hasNoKeyInLog() {
	r.t.Helper()
	if strings.Contains(r.log.String(), bankKey) {
		r.t.Errorf("the API key is in the log:\n%s", r.log)
	}
}

func testWrongAPIKey(t *testing.T, b backend) {
	provider, app := openBank(t), apptest.New(t, nil)
	right := tillSettings(b, app, provider.lookup(""))
	x := &till{rig: start(t, strings.Replace(right, bankKey, bankKey+"0", 1)), app: app}
	provider.has("a", "1", "paid")
	x.accepts(callback("a", "1", "paid"))
	testenv.Eventually(t, "the cause in the log", func() bool { return strings.Contains(x.log.String(), "the API key is wrong") })
	x.hears()
	testenv.Check(t, x.reload(right))
	x.hears("a payment.paid 20.00")
	x.hasNoKeyInLog()
}

func testRetryAfter(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b, provider.lookup(""))
	provider.has("a", "1", "paid")
	provider.has("b", "2", "paid")
	provider.fails(refusing(http.StatusTooManyRequests, "Retry-After", "3"))
	x.accepts(callback("a", "1", "paid"))
	testenv.Eventually(t, "the refusal", func() bool { return len(x.log.Lines("lookup")) > 0 })
	provider.fails(nil)
	x.accepts(callback("b", "2", "paid"))
	x.hears("a payment.paid 20.00", "b payment.paid 20.00")
	if all := provider.requests(""); all[1].at.Sub(all[0].at) < 3*time.Second-10*time.Millisecond {
		t.Errorf("the next request came after %s", all[1].at.Sub(all[0].at))
	}
}

func testAnswerAboutAnother(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b, provider.lookup(""))
	provider.has("other", "2", "paid")
	provider.has("fine", "3", "paid")
	provider.mu.Lock()
	provider.objects["a"] = provider.objects["other"]
	provider.mu.Unlock()
	x.accepts(callback("a", "1", "paid"))
	provider.awaits("a", 2)
	x.accepts(callback("fine", "3", "paid"))
	x.hears("fine payment.paid 20.00", "a payment.review not_confirmed 0.00")
	if n := len(ask[api.Payments](x.rig, "GET payments").Payments); n != 2 {
		t.Errorf("there are %d payments", n)
	}
}

func testLookupSettingsChange(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b)
	x.accepts(callback("old", "1", "paid"))
	x.accepts(callback("open", "2", "new"))
	x.hears("old payment.paid 20.00", "open payment.pending 0.00")

	// A new lookup takes no credit back, and asks about what is still open.
	provider.has("open", "2", "paid")
	testenv.Check(t, x.reload(tillSettings(b, x.app, provider.lookup(""), "reconcile: {after: 1s}")))
	x.accepts(callback("old", "1", "paid", `"network":"tron"`))
	provider.awaits("old", 1)
	x.hears("open payment.paid 20.00")

	// An operator may accept what waits for the API, and removing the lookup releases the rest.
	provider.fails(refusing(http.StatusServiceUnavailable))
	x.accepts(callback("urgent", "3", "paid"))
	x.accepts(callback("held", "4", "paid"))
	x.hears()
	ask[struct{}](x.rig, "POST payments/urgent/accept?source=shop&reason=seen+in+the+dashboard")
	x.hears("urgent payment.paid 20.00")
	testenv.Check(t, x.reload(tillSettings(b, x.app)))
	x.hears("held payment.paid 20.00")
}

func testOneIDAtTwoProviders(t *testing.T, b backend) {
	provider, app := openBank(t), apptest.New(t, nil)
	other := "  other: {provider: generic, " + keys + "}\n"
	x := &till{rig: start(t, tillSettings(b, app, provider.lookup(""), "reconcile: {after: 1s}")+other), app: app}
	x.register("1", `{"amount":"20","currency":"USD","source":"other","payment_id":"9"}`)
	body := callback("9", "1", "paid")
	x.do(http.MethodPost, "/hooks/other", generic(secret, now(0), body), body).Want(t, http.StatusOK, "ok")
	x.hears()
	provider.has("9", "2", "paid")
	x.expects("2", "9")
	x.hears("9 payment.paid 20.00")
}

func testRaiseOfOldCredit(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b)
	x.accepts(callback("old", "1", "paid"))
	x.hears("old payment.paid 20.00")
	testenv.Check(t, x.reload(tillSettings(b, x.app, provider.lookup(""))))
	x.accepts(strings.Replace(callback("old", "1", "paid"), `"20"`, `"9000"`, 1))
	testenv.Eventually(t, "the conflict", func() bool { return len(ask[api.Payments](x.rig, "GET payments?conflict=true").Payments) == 1 })
	x.hears("old payment.updated 20.00")
}

func testLookupAfterClockStep(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b, provider.lookup(""))
	provider.has("a", "1", "paid")
	provider.fails(refusing(http.StatusBadGateway))
	x.accepts(callback("a", "1", "paid"))
	provider.awaits("a", 1)
	x.stop()
	b.exec(`UPDATE @payments SET ask_at = ask_at + 86400000`)
	b.exec(`UPDATE @provider_apis SET probe_at = probe_at + 86400000, next_at = next_at + 86400000`)
	provider.fails(nil)
	x.run()
	x.hears("a payment.paid 20.00")
}

// stalls makes the bank hold its answers until the returned function is called. Each is as of when it was asked for.
func (b *bank) stalls() (release func()) {
	released := make(chan struct{})
	b.fails(func(_ http.ResponseWriter, r *http.Request) bool {
		select {
		case <-released:
		case <-r.Context().Done():
		}
		return false
	})
	return func() { close(released) }
}

func testRestartInLookup(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b, provider.lookup("timeout: 1m"))
	provider.has("a", "1", "paid")
	release := provider.stalls()
	x.accepts(callback("a", "1", "paid"))
	provider.awaits("a", 1)
	x.stop()
	release()
	x.run()
	x.hears("a payment.paid 20.00")
}

// An answer from before the payment must not put it in review.
func testOvertakenAnswer(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b, provider.lookup("timeout: 1m"), "reconcile: {after: 1s}")
	provider.has("a", "1", "new")
	release := provider.stalls()
	x.accepts(callback("a", "1", "new"))
	provider.awaits("a", 1)
	provider.has("a", "1", "paid")
	x.accepts(callback("a", "1", "paid"))
	x.hears("a payment.pending 0.00")
	release()
	x.hears("a payment.paid 20.00")
}

func TestClusterSharesTheRateLimit(t *testing.T) {
	t.Parallel()
	provider, app := openBank(t), apptest.New(t, nil)
	yaml := tillSettings(backend{location: testenv.NewPostgres(t).Database(t)}, app, provider.lookup("rate: 10/s"))
	nodes := []*rig{start(t, yaml), start(t, yaml), start(t, yaml)}
	const count = 30
	began := time.Now()
	for i := range count {
		id := fmt.Sprint("p", i)
		provider.has(id, id, "paid")
		nodes[i%len(nodes)].accepts(callback(id, id, "paid"))
	}
	app.Await(count)
	nodes[0].settled(model.Pending, 0)
	requests := provider.requests("")
	if len(requests) != count || len(app.Received()) != count {
		t.Errorf("%d payments took %d requests and %d messages", count, len(requests), len(app.Received()))
	}
	wantRate(t, requests, began, time.Second/10)
}

// wantRate checks that no request came before its turn. A busy machine can only make one later.
func wantRate(t *testing.T, requests []bankRequest, began time.Time, interval time.Duration) {
	t.Helper()
	for i, r := range requests {
		if earliest := time.Duration(i)*interval - 10*time.Millisecond; r.at.Sub(began) < earliest {
			t.Fatalf("request %d came after %s, and the rate limit allows it after %s", i+1, r.at.Sub(began), earliest)
		}
	}
}

// The API has asked for a short pause while the store's clock was 20 minutes ahead.
func testLookupAfterSmallStep(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b, provider.lookup(""))
	provider.has("a", "1", "paid")
	x.accepts(callback("a", "1", "paid"))
	x.hears("a payment.paid 20.00")
	x.stop()
	ahead := time.Now().Add(20 * time.Minute).UnixMilli()
	b.exec(`UPDATE @provider_apis SET failures = 1, failed_at = $1, failing_since = $2, paused_until = $3`, ahead, ahead, ahead+1000)
	x.run()
	provider.has("b", "2", "paid")
	x.accepts(callback("b", "2", "paid"))
	x.hears("b payment.paid 20.00")
}

// The pause has ended, and the API has answered again, before the clock is set back by 20 minutes.
func testLookupAfterEndedPause(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b, provider.lookup(""))
	provider.has("a", "1", "paid")
	provider.fails(refusing(http.StatusTooManyRequests, "Retry-After", "1"))
	x.accepts(callback("a", "1", "paid"))
	provider.awaits("a", 1)
	provider.fails(nil)
	x.hears("a payment.paid 20.00")
	x.stop()
	for _, column := range []string{"failed_at", "paused_until"} {
		b.exec(`UPDATE @provider_apis SET `+column+` = `+column+` + $1 WHERE `+column+` > 0`, (20 * time.Minute).Milliseconds())
	}
	x.run()
	provider.has("b", "2", "paid")
	x.accepts(callback("b", "2", "paid"))
	x.hears("b payment.paid 20.00")
}
