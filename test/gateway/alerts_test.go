package gateway_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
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

// fires waits for an alert, and returns it.
func (r *rig) fires(name string) (alert api.Alert) {
	r.t.Helper()
	testenv.Eventually(r.t, name, func() bool {
		firing := ask[api.Alerts](r, "GET alerts").Alerts
		i := slices.IndexFunc(firing, func(a api.Alert) bool { return a.Name == name })
		if i >= 0 {
			alert = firing[i]
		}
		return i >= 0
	})
	if alert.Clears == "" || placeholder.MatchString(alert.NextStep) {
		r.t.Errorf("the alert must say when it clears, and have real ids in its next step: %+v", alert)
	}
	return alert
}

// resolves waits until no alert is firing. Those that ever did must be the named ones.
func (r *rig) resolves(want ...string) {
	r.t.Helper()
	testenv.Eventually(r.t, "no alerts", func() bool { return len(ask[api.Alerts](r, "GET alerts").Alerts) == 0 })
	var got []string
	for _, a := range ask[api.Alerts](r, "GET alerts?all=true").Alerts {
		got = append(got, a.Name)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.t.Errorf("the alerts were %v, want %v", got, want)
	}
}

func TestDeliveryAlerts(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) {
		if !up.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	const alerts = "alerts: {backlog_age: 1s}\n"
	r := start(t, alerts+source("provider: generic", keys, to(app, "retry: []")))
	r.accepts("0")
	testenv.Contains(t, r.fires("dead_letters").NextStep, "postern events redeliver --source shop --destination app --state dead")
	testenv.Check(t, r.reload(alerts+source("provider: generic", keys, to(app, "retry: 1h"))))
	for n := range 4 {
		r.accepts(fmt.Sprint(n + 1))
	}
	r.fires("destination_failing")
	r.fires("backlog_growing")
	testenv.Eventually(t, "the metric", func() bool {
		return strings.Contains(r.metrics(), `postern_alerts_firing{alert="destination_failing",severity="critical",source="shop"} 1`)
	})
	r.stop()
	r.run()
	up.Store(true)
	ask[api.Redelivery](r, "POST events/redeliver?all=true")
	r.resolves("backlog_growing", "dead_letters", "destination_failing")
	r.stop()
	if lines := r.log.Lines("alert"); len(lines) != 6 {
		t.Errorf("the log has %v", lines)
	}
}

func TestOrphanedDeliveriesAreReportedAndResume(t *testing.T) {
	t.Parallel()
	with := source("provider: generic", keys, to(apptest.New(t, nil), ""))
	r := start(t, with)
	// A worker stops a moment after the reload that removes it. Without the pause, it could still deliver the event.
	ask[api.Holding](r, "POST sources/shop/pause")
	testenv.Check(t, r.reload(source("provider: generic", keys)))
	r.accepts("1")
	r.fires("deliveries_orphaned")
	ask[api.Holding](r, "POST sources/shop/resume")
	testenv.Check(t, r.reload(with))
	r.settled(model.Delivered, 1)
	r.resolves("deliveries_orphaned")
}

func TestTrafficAlerts(t *testing.T) {
	t.Parallel()
	r := start(t, "alerts: {slow_ack: 1ns}\n"+source("provider: generic", keys, "silent_after: 1s"))
	r.fires("source_silent")
	testenv.Check(t, r.reload("alerts: {slow_ack: 1ns}\n"+source("provider: generic", keys, "silent_after: 1h")))
	for n := range 5 {
		r.accepts(fmt.Sprint(n))
	}
	r.fires("slow_acknowledgements")

	// Where callbacks are few, a few wrong ones in a row are enough.
	for range 3 {
		r.post(generic("wrong", now(0), "1"), "1")
	}
	testenv.Contains(t, r.fires("signature_failures").Summary, "3 signatures in a row")
	r.accepts("5")
	testenv.Check(t, r.reload("alerts: {disable: slow_acknowledgements}\n"+source("provider: generic", keys)))
	r.resolves("signature_failures", "slow_acknowledgements", "source_silent")
}

func TestKeyAlerts(t *testing.T) {
	t.Parallel()
	ending := fmt.Sprintf("keys: {id: v1, secret: %s, not_after: %q}", secret, time.Now().Add(48*time.Hour).Format(time.RFC3339))
	r := start(t, master("a")+"alerts: {old_key_after: 1ms}\n"+source("provider: generic", ending))
	testenv.Contains(t, r.fires("key_expiring").Summary, "no key is valid after it")
	testenv.Contains(t, r.adds("keys/rotate?source=shop", "next"), "<nil>")
	r.post(generic("next", now(0), "1"), "1").Want(t, http.StatusOK, "ok")
	r.resolves("key_expiring")
	r.accepts("2")
	r.fires("old_key_in_use")
	ask[struct{}](r, "POST keys/retire?source=shop&id=v1&force=true")
	r.resolves("key_expiring", "old_key_in_use")
}

func TestQuarantineIsOptInWithoutASignedTime(t *testing.T) {
	t.Parallel()
	const untimed = `scheme: {algorithm: hmac-sha256, signed: "0.{body}", signature: {header: X-Signature}}`
	app := apptest.New(t, nil)
	r := start(t, source(untimed, keys, to(app, "")))
	send := func(from, to int) {
		for n := from; n < to; n++ {
			r.post(generic(secret, "0", fmt.Sprint(n)), fmt.Sprint(n))
		}
	}
	state := func() string { return ask[api.Sources](r, "GET sources").Sources[0].State }
	send(0, 60)
	send(0, 60)
	if r.fires("replay_burst"); state() != "active" {
		t.Fatal("a bulk resend holds up payments")
	}
	testenv.Check(t, r.reload(source(untimed, keys, to(app, ""), "quarantine: {cooldown: 3s}")))
	send(0, 20)
	testenv.Eventually(t, "the quarantine", func() bool { return len(ask[api.Audit](r, "GET audit").Records) == 1 })
	// Its cool-down ends, although the replays go on.
	testenv.Eventually(t, "its end", func() bool {
		send(0, 21)
		return state() == "active"
	})
	send(0, 61)
	if app.Await(61); state() != "active" || len(ask[api.Audit](r, "GET audit").Records) != 1 {
		t.Error("the same burst began another quarantine")
	}
}

// A chat stands in for Slack's incoming webhooks and Telegram's Bot API. It
// fails, then throttles, then takes messages.
type chat struct {
	mu       sync.Mutex
	calls    []time.Time
	messages []string
}

func (c *chat) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var message struct {
		Text      string `json:"text"`
		ChatID    string `json:"chat_id"`
		ParseMode string `json:"parse_mode"`
	}
	telegram, answer := r.URL.Path == "/bot123:not-for-logs-at-all/sendMessage", "ok"
	if telegram {
		answer = `{"ok":true,"result":{"message_id":1}}`
	}
	switch c.calls = append(c.calls, time.Now()); {
	case r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(r.Body).Decode(&message) != nil || message.Text == "" ||
		telegram != (message.ChatID == "-100") || message.ParseMode != "" || len(message.Text) > 4096:
		http.Error(w, "invalid_payload", http.StatusBadRequest)
	case len(c.calls) == 1:
		http.Error(w, "no route to "+r.URL.Path, http.StatusBadGateway)
	case len(c.calls) == 2 && telegram:
		http.Error(w, `{"ok":false,"error_code":429,"description":"Too Many Requests","parameters":{"retry_after":4}}`,
			http.StatusTooManyRequests)
	case len(c.calls) == 2:
		w.Header().Set("Retry-After", "4")
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		c.messages = append(c.messages, message.Text)
		_, _ = io.WriteString(w, answer)
	}
}

func TestChatChannels(t *testing.T) {
	t.Parallel()
	var slack, telegram chat
	slackServer, telegramServer := httptest.NewServer(&slack), httptest.NewServer(&telegram)
	t.Cleanup(slackServer.Close)
	t.Cleanup(telegramServer.Close)
	r := start(t, fmt.Sprintf("alerts: {slack: {url: %q}, telegram: {token: '123:not-for-logs-at-all', chat_id: -100, api_url: %q}}\n",
		slackServer.URL+"/services/T0/B0/not-for-logs-at-all", telegramServer.URL)+
		source("provider: generic", keys, "object_id: id", "reconcile: {after: 1ms}"))
	r.accepts(`{"id":"<!channel>\u001b[2J","status":"pending"}`)
	r.fires("payment_stuck")
	r.accepts(`{"id":"<!channel>\u001b[2J","status":"paid"}`)

	for c, name := range map[*chat]string{&slack: `&lt;!channel&gt;\x1b[2J`, &telegram: `<!channel>\x1b[2J`} {
		testenv.Eventually(t, "two messages", func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return len(c.messages) == 2
		})
		testenv.Contains(t, c.messages[0], "payment_stuck", name, "Next: ")
		if testenv.Contains(t, c.messages[1], "Resolved", name); c.calls[2].Sub(c.calls[1]) < 4*time.Second {
			t.Error("the wait that the service asked for was not kept")
		}
	}
	if testenv.Contains(t, r.log.String(), "answered 502"); strings.Contains(r.log.String(), "not-for-logs") {
		t.Error("a credential is in the log")
	}
}

func TestEveryAlertCanBeEnded(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) { w.WriteHeader(http.StatusBadRequest) })
	shop := func(after string) string {
		return "alerts: {window: 1s}\n" + source("provider: generic", keys, "object_id: id",
			"reconcile: {after: "+after+"}", to(app, "retry: []"))
	}
	r := start(t, shop("1ms")+"  old: {provider: generic, "+keys+"}\n")
	r.accepts(`{"event_id":"e","id":"p"}`)
	for range 3 {
		r.post(generic("wrong", now(0), "1"), "1")
	}
	ask[api.Holding](r, "POST sources/old/quarantine")
	all := []string{"dead_letters", "payment_stuck", "signature_failures", "source_quarantined"}
	for _, name := range all {
		r.fires(name)
	}
	testenv.Check(t, r.reload(shop("1h")))
	ask[api.Holding](r, "POST sources/old/release")
	ask[api.Event](r, "POST events/e/discard")
	r.resolves(all...)
}

var placeholder = regexp.MustCompile(`\b(ID|SOURCE|ROUTE|CLIENT|DURATION)\b`)
