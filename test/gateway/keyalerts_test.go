package gateway_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func testExpiredKeyIsCritical(t *testing.T, b backend) {
	pager := apptest.New(t, nil)
	alerts := fmt.Sprintf("alerts: {webhook: {url: %q, secret: %q}}\n", pager.URL, apptest.Secret)
	r := start(t, b.setting()+master("a")+alerts+source("provider: generic", keys))
	webhookIDs, alertIDs := map[string]bool{}, map[string]bool{}
	wantNotice := func(want string) {
		t.Helper()
		var notice struct{ Data api.Alert }
		n := len(webhookIDs)
		received := pager.Await(n + 1)[n]
		testenv.Check(t, json.Unmarshal([]byte(received.Body), &notice))
		if got := notice.Data.Name + " " + notice.Data.State + " " + notice.Data.Severity; got != want {
			t.Fatalf("the channel was told %q, want %q", got, want)
		}
		webhookIDs[received.ID()], alertIDs[notice.Data.ID] = true, true
		if len(webhookIDs) != n+1 || len(alertIDs) != 1 {
			t.Fatalf("want one alert, and a new webhook-id for each notice; got %v and %v", alertIDs, webhookIDs)
		}
	}
	r.accepts("1")
	testenv.Contains(t, r.adds("keys/rotate?source=shop&grace=30m", "next"), "<nil>")
	wantNotice("key_expiring firing warning")

	ask[api.Result](r, "POST keys/extend?source=shop&id=v1&grace=1ms")
	wantNotice("key_expiring firing critical")
	testenv.Contains(t, r.fires("key_expiring").NextStep, "postern keys extend --source shop --id v1")
	testenv.Eventually(t, "the metric", func() bool {
		return strings.Contains(r.metrics(), `postern_alerts_firing{alert="key_expiring",severity="critical",source="shop"} 1`)
	})

	r.post(generic("next", now(0), "2"), "2").Want(t, http.StatusOK, "ok")
	wantNotice("key_expiring resolved critical")
}

// firstAlert waits for any alert, and returns it.
func (r *rig) firstAlert() api.Alert {
	r.t.Helper()
	var firing []api.Alert
	testenv.Eventually(r.t, "an alert", func() bool {
		firing = ask[api.Alerts](r, "GET alerts").Alerts
		return len(firing) > 0
	})
	return firing[0]
}

func testExpectIsNamed(t *testing.T, b backend) {
	r := start(t, b.setting()+"alerts: {signature_failures: 1}\n"+source("provider: stripe", keys, "expect: {livemode: true}"))
	const test = `{"id":"evt_test","livemode":false}`
	r.refuses(stripe(0, test), test, "unexpected_value")
	alert := r.firstAlert()
	testenv.Contains(t, alert.Summary, "1 genuine requests", "expect")
	if text := alert.Name + alert.Summary + alert.NextStep; strings.Contains(text, "signature") || alert.Severity != "critical" {
		t.Errorf("got %+v, want a critical alert that does not blame the signature", alert)
	}

	// Beside live events, they are only a warning.
	r.acceptsFromStripe(secret, `{"id":"evt_live","livemode":true}`)
	testenv.Eventually(t, "a warning", func() bool { return r.fires("unexpected_values").Severity == "warning" })
	r.wantOnlyAlert("unexpected_values")
}

func testExpiredKeyIsNamed(t *testing.T, b backend) {
	const alerts = "alerts: {signature_failures: 1, disable: key_expiring}\n"
	r := start(t, b.setting()+master("a")+alerts+source("provider: generic", keys)+apiAt(mirror(t)))
	for _, holder := range []string{"source=shop", "api=payouts&client=billing"} {
		testenv.Contains(t, r.adds("keys/rotate?grace=1ms&"+holder, "another-secret-of-enough-bytes"), "<nil>")
	}
	time.Sleep(2 * time.Millisecond) // The grace passes.
	r.refuses(generic(secret, now(0), "1"), "1", "expired_key")
	r.call(signedCall("/", "")).Want(t, http.StatusUnauthorized, "unauthorized")
	testenv.Eventually(t, "two alerts", func() bool { return len(ask[api.Alerts](r, "GET alerts").Alerts) >= 2 })
	r.wantOnlyAlert("expired_key_in_use")
}
