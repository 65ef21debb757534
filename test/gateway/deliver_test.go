package gateway_test

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func payment(invoice, status string) string {
	return `{"event_id":"` + invoice + status + `","type":"payment.updated","invoice":"` + invoice + `","status":"` + status + `"}`
}

func TestDeliveryHeaders(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	r := start(t, source("provider: generic", keys, "object_id: invoice", to(app, "")))
	const body = `{"type":"paid\r\nX-Evil: é","invoice":"A","status":"finished"}`
	r.post(generic(secret, now(0), body, "X-Webhook-Id", "w1", "Content-Type", "application/json", "Postern-Stale", "true",
		"Postern-Source", "bank", "Webhook-Id", "mine", "Authorization", "Basic "+
			"abc", "Traceparent", "00-11-22-01"), body).Want(t, http.StatusOK, "ok")

	got, e := app.Await(1)[0].Header.Clone(), r.events("")[0]
	if !regexp.MustCompile(`^00-` + e.TraceID + `-[0-9a-f]{16}-01$`).MatchString(got.Get("Traceparent")) {
		t.Errorf("traceparent is %q, want the trace %s", got.Get("Traceparent"), e.TraceID)
	}
	for _, varying := range []string{"Traceparent", "Webhook-Signature", "Webhook-Timestamp", "Content-Length"} {
		got.Del(varying)
	}
	if diff := cmp.Diff(testenv.Header("Webhook-Id", e.ID, "Content-Type", "application/json", "User-Agent", "Postern",
		"X-Webhook-Id", "w1",
		"Postern-Source", "shop", "Postern-Event-Type", "paid%0D%0AX-Evil: %C3%A9", "Postern-Attempt", "1",
		"Postern-Object", "A", "Postern-Status", "finished", "Postern-Sequence", "1"), got); diff != "" {
		t.Errorf("headers (-want +got):\n%s", diff)
	}
}

func TestLateStatusIsStale(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	target := `secret: "` + apptest.Secret + `", url: "` + app.URL
	r := start(t, source("provider: generic", keys, "object_id: invoice", `deliver:
      - {name: flag, `+target+`/flag"}
      - {name: skip, `+target+`/skip", on_stale: skip}
      - {name: payouts, `+target+`/payouts", types: ["payout.*"]}`))
	for _, status := range []string{"finished", "confirming", "refunded"} {
		r.accepts(payment("A", status))
	}
	r.settled(model.Pending, 0)
	got := map[string][]string{}
	for _, d := range app.Received() {
		got[d.Path] = append(got[d.Path], d.Header.Get("Postern-Sequence")+" "+d.Header.Get("Postern-Status")+" "+
			d.Header.Get("Postern-Stale"))
	}
	if diff := cmp.Diff(map[string][]string{
		"/flag": {"1 finished ", "2 confirming true", "3 refunded "},
		"/skip": {"1 finished ", "3 refunded "},
	}, got); diff != "" {
		t.Errorf("deliveries (-want +got):\n%s", diff)
	}
	r.settled(model.Skipped, 1)
}

func TestCloudEvents(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	r := start(t, source("provider: generic", keys, "object_id: invoice", to(app, "format: cloudevents")))
	const exact = `{ "type":"paid", "invoice":"A", "n":1.10 }`
	r.accepts(exact)
	app.Await(1)
	r.accepts("a=1")
	type envelope struct {
		Specversion, ID, Source, Type, Subject, Posternsequence string
		Data                                                    json.RawMessage
		Base64                                                  []byte `json:"data_base64"`
	}
	for i, want := range []envelope{
		{Type: "paid", Subject: "A", Posternsequence: "1", Data: json.RawMessage(exact)},
		{Type: "postern.event", Base64: []byte("a=1")},
	} {
		d := app.Await(2)[i]
		var got envelope
		testenv.Check(t, json.Unmarshal([]byte(d.Body), &got))
		want.Specversion, want.ID, want.Source = "1.0", d.ID(), "shop"
		if diff := cmp.Diff(want, got); diff != "" || d.Header.Get("Content-Type") != "application/cloudevents+json" {
			t.Errorf("%s (-want +got):\n%s", d.Header.Get("Content-Type"), diff)
		}
	}
}

func TestRetryKeepsItsIDAndIsSignedAfresh(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, d apptest.Received) {
		if d.Header.Get("Postern-Attempt") == "1" {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	r := start(t, source("provider: generic", keys, to(app, "retry: [1ms]")))
	r.accepts("{}")
	got := app.Await(2)
	if got[0].ID() != got[1].ID() || got[0].Header.Get("Webhook-Timestamp") == got[1].Header.Get("Webhook-Timestamp") {
		t.Errorf("want one id and two timestamps, got %v and %v", got[0].Header, got[1].Header)
	}
}

func TestDeadLetterAndRedelivery(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, d apptest.Received) {
		if d.Header.Get("Postern-Object") == "A" && !mended.Load() {
			http.Error(w, "no such invoice", http.StatusInternalServerError)
		}
	})
	r := start(t, source("provider: generic", keys, "object_id: invoice", to(app, "retry: [1ms, 1ms]")))
	r.accepts(payment("A", "finished"))
	r.accepts(payment("B", "finished"))
	dead := r.settled(model.Dead, 1)[0]
	r.settled(model.Delivered, 1)
	history := r.event(dead.ID).Deliveries[0].History
	if dead.Object != "A" || len(history) != 3 || history[2].HTTPStatus != 500 || history[2].Response != "no such invoice\n" {
		t.Errorf("the dead letter is about %s, with the history %+v", dead.Object, history)
	}
	testenv.Contains(t, r.metrics(), `postern_dead_letters{destination="app",source="shop"} 1`,
		`postern_delivery_attempts_total{destination="app",result="failed",source="shop"} 2`)

	mended.Store(true)
	if n := ask[api.Redelivery](r, "POST events/redeliver?state=dead").Deliveries; n != 1 {
		t.Errorf("redelivered %d, want 1", n)
	}
	r.settled(model.Delivered, 2)
	if last := app.Await(5)[4]; last.ID() != dead.ID || last.Header.Get("Postern-Attempt") != "4" {
		t.Errorf("the redelivery has %v, want the id %s and attempt 4", last.Header, dead.ID)
	}
}

func TestOddAnswers(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, func(w http.ResponseWriter, r *http.Request, d apptest.Received) {
		switch d.Body {
		case "redirect":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case "binary":
			http.Error(w, "\xff\x00", http.StatusBadRequest)
		case "endless":
			for w.WriteHeader(http.StatusBadGateway); r.Context().Err() == nil; {
				_, _ = io.WriteString(w, strings.Repeat("x", 1024))
			}
		case "silent":
			<-r.Context().Done()
		}
	})
	r := start(t, source("provider: generic", keys, to(app, "retry: [], timeout: 3s")))
	want := map[string]api.Attempt{
		"redirect": {HTTPStatus: 307, Error: "answered 307; redirects are not followed, so set url to the final address"},
		"binary":   {HTTPStatus: 400, Error: "answered 400", Response: "\uFFFD\uFFFD\n"},
		"endless":  {HTTPStatus: 502, Error: "answered 502", Response: strings.Repeat("x", 512)},
		"silent":   {Error: "no answer within 3s"},
	}
	for body := range want {
		r.accepts(body)
	}
	for _, dead := range r.settled(model.Dead, len(want)) {
		e := r.event(dead.ID)
		got := e.Deliveries[0].History[0]
		got.Number, got.StartedAt, got.DurationMS = 0, time.Time{}, 0
		if diff := cmp.Diff(want[string(e.Body)], got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", e.Body, diff)
		}
	}
	if n := len(app.Received()); n != len(want) {
		t.Errorf("the app had %d requests, want %d", n, len(want))
	}
}

func TestPauseStopsDeliveryAlone(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	r := start(t, source("provider: generic", keys, to(app, "paused: true")))
	for i := range 3 {
		r.accepts(strconv.Itoa(i))
	}
	r.stop()
	if n := len(app.Received()); n != 0 {
		t.Fatalf("%d deliveries while paused", n)
	}
	r.run()
	testenv.Check(t, r.reload(source("provider: generic", keys, to(app, ""))))
	r.settled(model.Delivered, 3)
}

func TestShutdownEndsAHungAttempt(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, func(_ http.ResponseWriter, r *http.Request, d apptest.Received) {
		if d.Header.Get("Postern-Attempt") == "1" {
			<-r.Context().Done()
		}
	})
	r := start(t, "shutdown_timeout: 10ms\n"+source("provider: generic", keys, to(app, "retry: [], timeout: 1h")))
	r.accepts("{}")
	app.Await(1)
	r.stop()
	r.run()
	history := r.event(r.settled(model.Delivered, 1)[0].ID).Deliveries[0].History
	if len(history) != 2 || history[0].Error != "cut short by shutdown" {
		t.Errorf("the history is %+v", history)
	}
}

func TestGoneDisablesTheDestination(t *testing.T) {
	t.Parallel()
	var gone atomic.Bool
	gone.Store(true)
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, got apptest.Received) {
		if gone.Load() || got.Body == "unwanted" {
			w.WriteHeader(http.StatusGone)
		}
	})
	r := start(t, source("provider: generic", keys, to(app, "retry: []")))
	r.accepts("1")
	testenv.Contains(t, r.fires("destination_disabled").NextStep, "postern sources resume --source shop --destination app")
	r.accepts("2")
	r.stop()
	r.run()
	testenv.Eventually(t, "the metric", func() bool {
		return strings.Contains(r.metrics(), `postern_source_held{kind="disabled",source="shop"} 1`)
	})
	if r.settled(model.Pending, 2); len(app.Received()) != 1 {
		t.Errorf("the app got %+v after it answered 410", app.Received())
	}
	gone.Store(false)
	ask[api.Holding](r, "POST sources/shop/resume?destination=app")
	r.settled(model.Delivered, 2)
	r.resolves("destination_disabled")

	r.accepts("unwanted")
	r.fires("destination_disabled")
	r.accepts("3")
	ask[api.Event](r, "POST events/"+r.events("q=unwanted")[0].ID+"/discard")
	ask[api.Holding](r, "POST sources/shop/resume")
	r.settled(model.Delivered, 3)
}
