package gateway_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestAnAPIsAlertNamesTheClientAndKey(t *testing.T) {
	t.Parallel()
	r := start(t, "alerts: {signature_failures: 3}\n"+apiAt(mirror(t)))
	r.call(strings.Replace(signedCall("/", ""), "X-Key-Id: v1", "X-Key-Id: other", 1))
	for range 2 {
		r.call(strings.Replace(signedCall("/", "1"), "\r\n\r\n1", "\r\n\r\n2", 1))
	}
	alert := r.fires("signature_failures")
	want := model.APIRefusal{Reason: "bad_signature", Client: "billing", Key: "v1", Count: 2}
	if got := alert.About.Refusals; len(got) != 2 || got[0] != want || got[1].Reason != "unknown_key" || got[1].Key != "" {
		t.Errorf("the refusals are %+v", got)
	}
	testenv.Contains(t, alert.NextStep, "keys list --api payouts --client billing", "postern verify --api payouts")
	testenv.Contains(t, r.openConsole()("/alerts/"+alert.ID, nil),
		"Bad signature", "Unknown key", `href="/keys?api=payouts&amp;client=billing"`, "Keys of payouts/billing")
}

func TestAReplayBurstListsTheReplayedEvents(t *testing.T) {
	t.Parallel()
	r := start(t, "alerts: {replays: 3}\n"+source("provider: generic", keys))
	header := generic(secret, now(0), "1")
	for range 4 {
		r.post(header, "1")
	}
	r.accepts("2")
	alert := r.fires("replay_burst")
	testenv.Contains(t, alert.NextStep, "postern events list --source shop --replayed-since 5m")
	testenv.Eventually(t, "the replayed event", func() bool { return len(r.events("replayed_since=5m")) == 1 })
	testenv.Contains(t, r.openConsole()("/alerts/"+alert.ID, nil), "Replays <b>3</b>", "Replayed 3 times")
}

func TestAKeyThatTheFileEndsIsNotOfferedMoreTime(t *testing.T) {
	t.Parallel()
	end := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	r := start(t, source("provider: generic", "keys: [{id: v1, secret: "+secret+", not_after: "+end+"}]"))
	alert := r.fires("key_expiring")
	page := r.openConsole()("/alerts/"+alert.ID, nil)
	testenv.Contains(t, alert.NextStep, "add it to the configuration file", "move its not_after")
	if strings.Contains(page, "/keys/extend") || strings.Contains(alert.NextStep, "postern keys") {
		t.Errorf("no command can help, but one is offered: %s\n%s", alert.NextStep, page)
	}
}

func TestDeadLettersOfADestinationThatIsGone(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) {
		w.WriteHeader(http.StatusTeapot)
	})
	r := start(t, source("provider: generic", keys, to(app, "retry: []")))
	r.accepts("1")
	alert, visit := r.fires("dead_letters"), r.openConsole()
	testenv.Contains(t, alert.Summary, "418")
	testenv.Contains(t, alert.NextStep, "postern events discard "+r.events("")[0].ID)
	const redeliver = `href="/events/redeliver?destination=app&amp;source=shop&amp;state=dead"`
	testenv.Contains(t, visit("/alerts/"+alert.ID, nil), redeliver, "418")

	testenv.Check(t, r.reload(source("provider: generic", keys)))
	testenv.Eventually(t, "other advice", func() bool {
		return strings.Contains(r.fires("dead_letters").NextStep, "postern destinations remove --source shop app --force")
	})
	const remove = "/destinations/shop/app/remove"
	if page := visit("/alerts/"+alert.ID, nil); strings.Contains(page, redeliver) || !strings.Contains(page, remove) {
		t.Errorf("want a removal and no redelivery in:\n%s", page)
	}
	testenv.Contains(t, visit(remove, url.Values{"force": {"true"}, "back": {"/alerts/" + alert.ID}}),
		"Dropped: 1 delivery", "has been removed")
	r.resolves("dead_letters")
	if ended := ask[api.Alert](r, "GET alerts/"+alert.ID); ended.State != "resolved" || ended.Clears != "" {
		t.Errorf("the alert is %+v", ended)
	}
}
