package gateway_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

const wrongKey = "keys: [{id: v1, secret: whsec_wrong}]"

func (r *rig) recovers(query string, recovered, duplicates, refused int) {
	r.t.Helper()
	if got := ask[api.Outcome](r, "POST rejections/recover?source=shop"+query); got.Recovered != recovered ||
		got.Duplicates != duplicates || got.Refused != refused {
		r.t.Fatalf("got %+v, want %d recovered, %d known and %d refused", got, recovered, duplicates, refused)
	}
}

func TestFloodIsBoundedAndSparesTheGenuine(t *testing.T) {
	t.Parallel()
	settings := func(keys string) string {
		return "trusted_proxies: 127.0.0.1\n" + source("provider: generic", keys, "rejections: {max_bytes: 32KiB}")
	}
	r := start(t, settings(wrongKey))
	for n := range 200 {
		key, sender, body := "guess", fmt.Sprint("198.51.100.", n), fmt.Sprint(n, strings.Repeat("x", 1000))
		if n%40 == 0 {
			key, sender = secret, "203.0.113.7"
		}
		r.post(generic(key, now(0), body, "X-Forwarded-For", sender), body)
	}
	kept := len(ask[api.Rejections](r, "GET rejections").Rejections)
	if kept < 15 || kept > 21 {
		t.Errorf("%d requests are kept in 32 KiB", kept)
	}
	testenv.Contains(t, r.metrics(), fmt.Sprintf(`postern_rejections_dropped_total{source="shop"} %d`, 200-kept))
	testenv.Check(t, r.reload(settings(keys)))
	r.recovers("", 5, 0, kept-5)

	testenv.Check(t, r.reload(source("provider: generic", keys, "rejections: {max_age: 1s}")))
	testenv.Eventually(t, "their expiry", func() bool { return len(ask[api.Rejections](r, "GET rejections").Rejections) == 0 })
}

func TestRecoveryNeedsOnlyWhatWasKept(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	const custom = `scheme: {algorithm: hmac-sha256, signed: "{url}{header:X-Token}.{body}", signature: {header: ` +
		`Authorization}, gzip: compressed}`
	r := start(t, source(custom, wrongKey, to(app, "")))
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	testenv.Must(zipper.Write([]byte("\xff\x00 paid")))(t)
	testenv.Check(t, zipper.Close())
	signature := toHex(mac(sha256.New, secret, "https://"+r.Addr()+"/hooks/shop?order=1n\xe9."+zipped.String()))
	r.do(http.MethodPost, "/hooks/shop?order=1", testenv.Header("Authorization", signature, "X-Token", "n\xe9", "Content-Encoding", "gzip",
		"Cookie", "hunter2", "X-Hmac-Secret", "hunter2", "X-Api-Key", "hunter2", "X-Original-Uri", "/?t=hunter2"), zipped.String())
	testenv.Check(t, r.reload(source("provider: generic", wrongKey, to(app, ""))))
	r.do(http.MethodPost, "/hooks/shop?token=hunter2", testenv.Header("Authorization", "hunter2"), "")

	for _, listed := range ask[api.Rejections](r, "GET rejections").Rejections {
		if kept := fmt.Sprint(ask[api.Rejection](r, fmt.Sprint("GET rejections/", listed.ID))); strings.Contains(kept, "hunter2") {
			t.Errorf("a credential is kept in %s", kept)
		}
	}
	testenv.Check(t, r.reload(source(custom, keys, to(app, ""))))
	r.recovers("", 1, 0, 1)
	if got := app.Await(1)[0].Body; got != "\xff\x00 paid" {
		t.Errorf("the app got %q", got)
	}
}

func TestRecoveryAdmitsNoMoreThanTheDoor(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys))
	accepted := generic(secret, now(0), "{}", "X-Webhook-Id", "a")
	r.post(accepted, "{}").Want(t, http.StatusOK, "ok")
	testenv.Check(t, r.reload(source("provider: generic", wrongKey)))
	accepted.Set("X-Webhook-Id", "b")
	r.refuses(accepted, "{}", "bad_signature")
	r.refuses(generic("leaked", now(0), "1"), "1", "bad_signature")
	r.refuses(generic(secret, now(0), `{"live":false}`), `{"live":false}`, "bad_signature")

	testenv.Check(t, r.reload(source("provider: generic", "keys: [{id: v1, secret: "+secret+
		"}, {id: v0, secret: leaked}]", "expect: {live: true}")))
	r.recovers("&dry_run=true", 0, 0, 3)
	testenv.Check(t, r.reload(source("provider: generic", "keys: [{id: v1, secret: "+secret+"}, {id: v0, secret: leaked}]")))
	ask[struct{}](r, "POST keys/retire?source=shop&id=v0")
	r.recovers("", 1, 1, 1)
	if n := len(r.events("")); n != 2 {
		t.Errorf("%d events, want 2", n)
	}
}

func TestRecoveryMovesNoPaymentBackwards(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	settings := func(keys string) string { return source("provider: generic", keys, "object_id: id", to(app, "")) }
	status := func(status string) string { return `{"id":"p","status":"` + status + `"}` }
	r := start(t, settings(wrongKey))
	for _, early := range []string{"waiting", "expired", "refunded"} {
		r.refuses(generic(secret, now(0), status(early)), status(early), "bad_signature")
	}
	testenv.Check(t, r.reload(settings(keys)))
	time.Sleep(2 * time.Millisecond)
	r.accepts(status("finished"))
	r.recovers("", 3, 0, 0)
	var got []string
	for _, d := range app.Await(4) {
		got = append(got, d.Header.Get("Postern-Status")+d.Header.Get("Postern-Stale"))
	}
	if p := ask[api.Payment](r, "GET payments/p"); fmt.Sprint(got) != "[finished waitingtrue expiredtrue refunded]" ||
		p.Status != "refunded" {
		t.Errorf("the app got %v, and the payment is %s", got, p.Status)
	}
}
