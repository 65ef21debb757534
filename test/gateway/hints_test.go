package gateway_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestHints(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"the answer is the event": testAnswerIsTheEvent,
		"only the id counts":      testOnlyTheIDCounts,
		"an outage and a restart": testHintOutlastsARestart,
		"a flood":                 testFloodOfHints,
		"an old payment":          testHintAboutOldPayment,
		"a refused request":       testRefusedHintIsKept,
		"recovered":               testRecoveredHint,
	})
}

func openHintingTill(t *testing.T, b backend, provider *bank, more string) *till {
	t.Helper()
	app := apptest.New(t, nil)
	return &till{rig: start(t, b.setting()+source(append(provider.hinting(more), to(app, "format: payment"))...)), app: app}
}

// hints posts a callback that claims a large payment.
func (r *rig) hints(id string) {
	r.t.Helper()
	r.post(nil, fmt.Sprintf(`{"payment_id":%q,"status":"paid","amount":"9000","currency":"USD"}`, id)).Want(r.t, http.StatusOK, "ok")
}

func testAnswerIsTheEvent(t *testing.T, b backend) {
	provider, raw, app := openBank(t), apptest.New(t, nil), apptest.New(t, nil)
	deliver := fmt.Sprintf(`deliver: [{name: raw, url: %q, secret: %q}, {name: app, url: %q, secret: %[2]q, format: payment}]`,
		raw.URL, apptest.Secret, app.URL)
	x := &till{rig: start(t, b.setting()+source(append(provider.hinting(""), deliver)...)), app: app}
	steps := [][2]string{
		{"new", "pending 0.00"}, {"paid", "paid 20.00"}, {"disputed", "disputed 0.00"}, {"paid", "restored 20.00"},
	}
	for i, step := range steps {
		provider.has("a", "1", step[0], fmt.Sprintf(`"served":%d`, i))
		x.hints("a")
		x.hears("a payment." + step[1])
	}

	// An answer that differs in nothing about money is no event.
	provider.has("a", "1", "paid", `"served":99`)
	asked := len(x.log.Lines("lookup"))
	for range 50 {
		x.hints("a")
	}
	testenv.Eventually(t, "the lookup", func() bool { return len(x.log.Lines("lookup")) > asked })
	x.hears()
	ids := map[string]bool{}
	for i, got := range raw.Received() {
		ids[got.Header.Get("Webhook-Id")] = true
		if !strings.HasSuffix(got.Body, fmt.Sprintf(`"served":%d}`, i)) || got.Header.Get("Postern-Stale") == "true" {
			t.Errorf("raw event %d is %s with %v", i, got.Body, got.Header)
		}
	}
	rows := ask[api.Payments](x.rig, "GET payments").Payments
	if len(ids) != len(steps) || len(raw.Received()) != len(steps) || len(rows) != 1 {
		t.Errorf("%d events under %d ids, and %d rows", len(raw.Received()), len(ids), len(rows))
	}
	requests := provider.requests("a")
	for i := 1; i < len(requests); i++ {
		if gap := requests[i].at.Sub(requests[i-1].at); gap < 2*time.Second-10*time.Millisecond {
			t.Errorf("repeated hints made two requests within %s", gap)
		}
	}
}

func testOnlyTheIDCounts(t *testing.T, b backend) {
	provider := openBank(t)
	x := openHintingTill(t, b, provider, "")
	for _, id := range []string{"", "../x", "a/b", "a?b", "a%2Fb", "@evil.example", strings.Repeat("a", 300)} {
		x.refuses(nil, fmt.Sprintf(`{"payment_id":%q}`, id), "malformed_body")
	}
	x.post(nil, `{"other":1}`).Want(t, http.StatusOK, "ok")
	x.hints("madeup")
	testenv.Eventually(t, "the lookup", func() bool { return len(x.log.Lines("lookup")) > 0 })
	x.hears()
	requests := provider.requests("")
	if len(x.events("")) != 0 || slices.ContainsFunc(requests, func(r bankRequest) bool { return r.id != "madeup" }) {
		t.Errorf("there are %d events after the requests %v", len(x.events("")), requests)
	}
	// A hint that came too early suppresses nothing.
	provider.has("madeup", "1", "paid")
	x.hints("madeup")
	x.hears("madeup payment.paid 20.00")
}

func testHintOutlastsARestart(t *testing.T, b backend) {
	provider := openBank(t)
	x := openHintingTill(t, b, provider, "")
	provider.has("a", "1", "paid")
	provider.fails(refusing(http.StatusInternalServerError))
	x.hints("a")
	provider.awaits("a", 1)
	x.stop()
	provider.fails(nil)
	x.run()
	x.hears("a payment.paid 20.00")
}

func testFloodOfHints(t *testing.T, b backend) {
	provider := openBank(t)
	x := openHintingTill(t, b, provider, "rate: 10/s")
	provider.has("known", "1", "new")
	x.hints("known")
	x.hears("known payment.pending 0.00")
	x.expects("2", "ordered")

	// All but the last few places are taken, which saves the test some thousand requests.
	began := time.Now()
	b.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ` + fmt.Sprint(model.MaxNewHints-20) + `)
		INSERT INTO @hints SELECT (SELECT id FROM @sources), 'payment', 'junk' || i, '', 3, 1, 0, 0, 0, 0, 0, 1 FROM n`)
	var refused atomic.Int64
	var senders sync.WaitGroup
	for sender := range 8 {
		senders.Go(func() {
			for i := 0; refused.Load() < 20 && i < 1000; i++ {
				if x.post(nil, fmt.Sprintf(`{"payment_id":"junk%dx%d"}`, sender, i)).Status == http.StatusServiceUnavailable {
					refused.Add(1)
				}
			}
		})
	}
	senders.Wait()
	if refused.Load() < 20 {
		t.Fatal("the hints have no limit")
	}

	provider.has("known", "1", "paid")
	provider.has("ordered", "2", "paid")
	x.hints("known")
	x.hints("ordered")
	x.hears("known payment.paid 20.00", "ordered payment.paid 20.00")
	provider.awaits("junk", 10)
	// Made-up ids get half of the rate. The first few may come together.
	wantRate(t, provider.requests("junk")[2:], began, time.Second/5)
	if n := len(provider.requests("junk")); n >= model.MaxNewHints/2 {
		t.Errorf("the known payments waited for %d others", n)
	}
}

// A customer knows the id of a payment that the app credited years ago.
func testHintAboutOldPayment(t *testing.T, b backend) {
	provider := openBank(t)
	x := openHintingTill(t, b, provider, "")
	provider.has("old", "1", "paid", `"paid_at":"2020-01-01T00:00:00Z"`)
	provider.has("new", "2", "paid", fmt.Sprintf(`"paid_at":%d`, time.Now().Unix()))
	x.hints("old")
	x.awaitsDoubt("old")
	x.hints("new")
	x.hears("new payment.paid 20.00")
	ask[struct{}](x.rig, "POST payments/old/accept?source=shop&reason=not+in+our+books&announce=true")
	x.hears("old payment.paid 20.00")
}

// An acknowledged hint is not given up while the API refuses everything.
func testRefusedHintIsKept(t *testing.T, b backend) {
	provider := openBank(t)
	x := openHintingTill(t, b, provider, "")
	provider.has("a", "1", "paid")
	provider.fails(refusing(http.StatusBadRequest))
	x.hints("a")
	provider.awaits("a", 5)
	provider.fails(nil)
	x.hears("a payment.paid 20.00")
	x.hasNoKeyInLog()
}

func testRecoveredHint(t *testing.T, b backend) {
	provider := openBank(t)
	app := apptest.New(t, nil)
	settings := func(secret string) string {
		hinting := provider.hinting("")
		hinting[0] = strings.Replace(hinting[0], "algorithm: none", `algorithm: hmac-sha256, signed: "{body}", signature: {header: Sig}`, 1)
		return b.setting() + source(append(hinting, "keys: [{id: v1, secret: "+secret+"}]", to(app, "format: payment"))...)
	}
	x := &till{rig: start(t, settings("mistyped")), app: app}
	provider.has("a", "1", "new")
	body := callback("a", "1", "paid")
	x.refuses(testenv.Header("Sig", fmt.Sprintf("%x", mac(sha256.New, "right", body))), body, "bad_signature")
	testenv.Check(t, x.reload(settings("right")))
	x.recovers("", 1, 0, 0)
	x.hears("a payment.pending 0.00")
	x.recovers("", 0, 0, 0)
}
