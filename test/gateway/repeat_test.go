package gateway_test

import (
	"net/http"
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

func TestIdenticalRequestsAtOnce(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	r := start(t, source("provider: stripe", keys, to(app, "")))
	const body = `{"id":"evt_1"}`
	header := stripe(0, body)
	var fresh atomic.Int32
	var senders sync.WaitGroup
	for range 50 {
		senders.Go(func() {
			got, err := testenv.Do(t.Context(), r.transport, http.MethodPost, "http://"+r.Addr()+"/hooks/shop", header,
				strings.NewReader(body))
			if err != nil || got.Status != http.StatusOK {
				t.Errorf("got %d, %v", got.Status, err)
			}
			if got.Body == "ok" {
				fresh.Add(1)
			}
		})
	}
	senders.Wait()
	r.settled(model.Delivered, 1)
	if fresh.Load() != 1 || len(r.events("")) != 1 || len(app.Received()) != 1 {
		t.Errorf("%d answers of ok, %d events, %d deliveries; want one of each", fresh.Load(), len(r.events("")), len(app.Received()))
	}
}

func TestRetryUnderAnotherKeyIsDuplicate(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys))
	r.accepts(`{"event_id":"e1","attempt":1}`)
	r.stop()
	r.write(source("provider: generic", "keys: [{id: v2, secret: rotated}]"))
	r.run()
	const retry = `{"attempt":2,"event_id":"e1"}`
	r.repeats(generic("rotated", now(time.Minute), retry, "X-Webhook-Id", "new"), retry, "duplicate")
	if e := r.event("e1"); len(e.Variants) != 1 || string(e.Variants[0].Body) != retry {
		t.Errorf("the differing body was not kept: %+v", e.Variants)
	}
}

func TestUnsignedHeadersCannotRenewARequest(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys))
	const body = `{"order":"1001"}`
	first, second := now(0), now(-time.Minute)
	r.post(generic(secret, first, body, "X-Webhook-Id", "w1"), body).Want(t, http.StatusOK, "ok")
	r.repeats(generic(secret, second, body, "X-Webhook-Id", "w1"), body, "duplicate")
	for _, timestamp := range []string{first, second} {
		r.repeats(generic(secret, timestamp, body, "X-Webhook-Id", "w2"), body, "replay")
		r.repeats(generic(secret, timestamp, body), body, "replay")
		r.repeats(generic(secret, timestamp, body, "X-Webhook-Id", "w1", "Content-Type",
			"application/x-www-form-urlencoded"), body, "replay")
	}
	shouted := generic(secret, first, body)
	shouted.Set("X-Signature", strings.ToUpper(shouted.Get("X-Signature")))
	r.repeats(shouted, body, "replay")

	// The replays claimed w2, which belongs to an event still to come.
	r.post(generic(secret, now(time.Minute), body, "X-Webhook-Id", "w2"), body).Want(t, http.StatusOK, "ok")

	testenv.Check(t, r.reload(source("provider: generic", keys, "event_id: order")))
	r.repeats(generic(secret, first, body, "X-Webhook-Id", "w1"), body, "replay")
}

func TestDifferentEventsNeverMerge(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys, "event_id: [a, b]"))
	for _, body := range []string{
		`{"n":1}`, `{"n":2}`,
		`{"a":"x:y","b":"z"}`, `{"a":"x","b":"y:z"}`, `{"a":"xy","b":"z"}`, `{"a":"x","b":"yz"}`,
		`{"a":9007199254740992,"b":1}`, `{"a":9007199254740993,"b":1}`,
		`{"a":"x","b":null,"n":1}`, `{"a":"x","b":null,"n":2}`, `{"a":"x","b":"","n":1}`, `{"a":"x","b":"","n":2}`,
		`{"a":"x","b":"1","b":"2"}`, `{"a":"x","b":"1","b":"3"}`, `{"a":"x","b":"0","b":"3"}`,
		`{"a":"x","b":"\ud800"}`, `{"a":"x","b":"\ud801"}`, "{\"a\":\"x\",\"b\":\"\xfe\"}", "{\"a\":\"x\",\"b\":\"\xff\"}",
		`{"a":"` + strings.Repeat("x", 5000) + `1","b":1}`, `{"a":"` + strings.Repeat("x", 5000) + `2","b":1}`,
		"a=1&b=2&b=3", "a=1&b=2&b=4",
	} {
		r.post(generic(secret, now(0), body, "X-Webhook-Id", "same"), body).Want(t, http.StatusOK, "ok")
	}
}

func TestWrongMergeIsReportedAndCanBeDelivered(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	r := start(t, source("provider: generic", keys, "event_id: invoice", "object_id: invoice", to(app, "")))
	r.accepts(payment("A", "confirming"))
	finished := payment("A", "finished")
	r.repeats(generic(secret, now(0), finished), finished, "duplicate")
	testenv.Contains(t, r.log.String(), "is the same as object_id", "so it may be another one")
	testenv.Contains(t, r.metrics(), `postern_suspect_duplicates_total{provider="generic",source="shop"} 1`)

	ask[api.Redelivery](r, "POST events/A/redeliver?variant=1")
	if got := app.Await(2); got[1].Body != finished || got[1].ID() == got[0].ID() {
		t.Errorf("the app got %+v", got)
	}
}

func TestSourcesAreApart(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys)+"  other: {provider: generic, keys: [{id: v1, secret: theirs}]}\n")
	const body = `{"event_id":1001}`
	r.accepts(body)
	r.refuses(generic("theirs", now(0), body), body, "bad_signature")
	r.do(http.MethodPost, "/hooks/other", generic(secret, now(0), body), body).Want(t, http.StatusUnauthorized, "unauthorized")
	r.do(http.MethodPost, "/hooks/other", generic("theirs", now(0), body), body).Want(t, http.StatusOK, "ok")
}

func TestForgeryClaimsNothing(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys))
	const body = `{"event_id":"e1"}`
	r.refuses(generic("forged", now(0), body), body, "bad_signature")
	r.refuses(generic(secret, "1", body), body, "stale_timestamp")
	r.accepts(body)
}

func TestPrunedEventIsStillKnown(t *testing.T) {
	t.Parallel()
	r := start(t, "retention: 1ms\n"+source("provider: generic", keys))
	const body = `{"event_id":"e1"}`
	r.accepts(body)
	testenv.Eventually(t, "pruning", func() bool { return len(r.events("")) == 0 })
	r.repeats(generic(secret, now(time.Minute), body), body, "duplicate")
}
