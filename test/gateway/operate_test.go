package gateway_test

import (
	"context"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestReloadDropsNoRequest(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	version := func(n int) string {
		return source("provider: generic", "keys: [{id: v1, secret: "+secret+"}, {id: extra"+strconv.Itoa(n)+", secret: x}]", to(app, ""))
	}
	r := start(t, version(0))
	sending, done := context.WithCancel(t.Context())
	var senders sync.WaitGroup
	for i := range 4 {
		senders.Go(func() {
			for n := range 25 {
				body := strconv.Itoa(i*100 + n)
				got, err := testenv.Do(t.Context(), r.transport, http.MethodPost, "http://"+r.Addr()+"/hooks/shop",
					generic(secret, now(0), body), strings.NewReader(body))
				if err != nil || got.Body != "ok" {
					t.Errorf("got %d %q, %v", got.Status, got.Body, err)
				}
			}
		})
	}
	go func() {
		senders.Wait()
		done()
	}()
	for n := 1; sending.Err() == nil; n++ {
		if err := r.reload(version(n)); err != nil {
			t.Error(err)
		}
	}
	r.settled(model.Delivered, 100)
	if n := len(app.Received()); n != 100 {
		t.Errorf("%d deliveries, want 100", n)
	}
}

func TestBrokenReloadChangesNothing(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys))
	if err := r.reload(source("provider: generik", "keys: [{id: v2, secret: other}]")); err == nil {
		t.Fatal("a broken file was taken")
	}
	r.accepts("{}")
	testenv.Contains(t, r.log.String(), "the old configuration is still running", "postern.yaml:5:")
	testenv.Contains(t, r.metrics(), `postern_config_reloads_total{result="failed"} 1`)
}

func TestVanishedDestinationIsKeptAndReported(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	with, without := source("provider: generic", keys, to(app, "")), source("provider: generic", keys)
	r := start(t, with)
	if _, err := try[api.Removal](r, "DELETE destinations/shop/app", nil); err == nil {
		t.Error("a configured destination was removed")
	}
	r.stop()
	r.write(without)
	r.run()
	r.accepts("1")
	testenv.Contains(t, r.log.String(), "postern destinations remove --source shop app")
	if d := ask[api.Destinations](r, "GET destinations").Destinations[0]; d.Condition != "unconfigured" || d.Pending != 1 {
		t.Errorf("got %+v, want one delivery pending for an unconfigured destination", d)
	}
	testenv.Check(t, r.reload(with))
	r.settled(model.Delivered, 1)
}

func TestRenamedSourceKeepsHistoryAndURL(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys))
	const body = `{"event_id":"e1"}`
	r.accepts(body)
	testenv.Check(t, r.reload(strings.Replace(source("provider: generic", keys, "renamed_from: shop"), "shop:", "store:", 1)))
	for _, path := range []string{"/hooks/store", "/hooks/shop"} {
		r.do(http.MethodPost, path, generic(secret, now(0), body), body).Want(t, http.StatusOK, "duplicate")
	}
}

func TestAdminAPI(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys))
	for i := range 3 {
		r.accepts(`{"event_id":"e` + strconv.Itoa(i) + `"}`)
	}
	tokenFile := strings.TrimSuffix(r.file, ".yaml") + ".token"
	if mode := testenv.Must(os.Stat(tokenFile))(t).Mode().Perm(); mode != 0o600 {
		t.Errorf("the token file has mode %o", mode)
	}
	token := "Bearer " + strings.TrimSpace(string(testenv.Must(os.ReadFile(tokenFile))(t)))
	for _, c := range []struct {
		method, path, authorization, body string
		status                            int
	}{
		{"GET", "/healthz", "", "", 200}, {"GET", "/readyz", "", "", 200}, {"POST", "/hooks/shop", token, "", 404},
		{"GET", "/api/v1/events", "", "", 401}, {"GET", "/api/v1/events", "Bearer ", "", 401}, {"GET", "/api/v1/events",
			token + "x", "", 401},
		{"POST", "/api/v1/events/redeliver?all=true", "", "", 401}, {"GET", "/api/v1/nothing", "", "", 401},
		{"GET", "/api/v1/events", token, "", 200}, {"GET", "/api/v1/events/e1", token, "", 200}, {"GET",
			"/api/v1/events/e9", token, "", 404},
		{"GET", "/api/v1/events?sorce=shop", token, "", 400}, {"GET", "/api/v1/events?limit=0", token, "", 400},
		{"GET", "/api/v1/events?since=soon", token, "", 400}, {"POST", "/api/v1/events/e1/redeliver", token, "", 409},
		{"POST", "/api/v1/events/redeliver?source=shpo", token, "", 404},
		// None of these may be taken for "everything".
		{"POST", "/api/v1/events/redeliver", token, "", 400}, {"POST", "/api/v1/events/redeliver?source=", token, "", 400},
		{"POST", "/api/v1/events/redeliver?all=true", token, `{"state":"dead"}`, 400},
	} {
		if got := r.adminDo(c.method, c.path, testenv.Header("Authorization", c.authorization), c.body); got.Status != c.status {
			t.Errorf("%s %s: got %d %s, want %d", c.method, c.path, got.Status, got.Body, c.status)
		}
	}
	first := ask[api.Page](r, "GET events?limit=2")
	rest := ask[api.Page](r, "GET events?cursor="+first.NextCursor)
	if len(first.Events) != 2 || len(rest.Events) != 1 || rest.Events[0].EventID != "e0" || rest.NextCursor != "" {
		t.Errorf("the pages are %+v and %+v", first, rest)
	}
}
