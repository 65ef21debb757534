package gateway_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	rotation "github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/sqlstore"
	"github.com/postern/postern/internal/testenv"
)

func testExpiredKeyIsCritical(t *testing.T, store string) {
	pager := testenv.NewApp(t, nil)
	alerts := fmt.Sprintf("alerts: {webhook: {url: %q, secret: %q}}\n", pager.URL, testenv.AppSecret)
	r := start(t, store+master("a")+alerts+source("provider: generic", keys))
	webhookIDs, alertIDs := map[string]bool{}, map[string]bool{}
	wantNotice := func(want string) {
		t.Helper()
		var notice struct{ Data sqlstore.Alert }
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

	ask[rotation.Result](r, "POST keys/extend?source=shop&id=v1&grace=1ms")
	wantNotice("key_expiring firing critical")
	testenv.Contains(t, r.fires("key_expiring").NextStep, "postern keys extend --source shop --id v1")
	testenv.Eventually(t, "the metric", func() bool {
		return strings.Contains(r.metrics(), `postern_alerts_firing{alert="key_expiring",severity="critical",source="shop"} 1`)
	})

	r.post(generic("next", now(0), "2"), "2").Want(t, http.StatusOK, "ok")
	wantNotice("key_expiring resolved critical")
}
