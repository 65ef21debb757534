package gateway_test

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestCluster(t *testing.T) {
	t.Parallel()
	server := testenv.NewPostgres(t)
	pooled := server.PgBouncer()
	for name, test := range map[string]func(*testing.T, string){
		"identical requests": testIdenticalRequests, "roles": testRoles, "a smaller configuration": testSmallerNode,
	} {
		t.Run(name, func(t *testing.T) { test(t, "store: "+server.Database(t)+"\n") })
		t.Run(name+", pooled", func(t *testing.T) { test(t, "store: "+pooled(server.Database(t))+"\n") })
	}
}

func testIdenticalRequests(t *testing.T, store string) {
	app := apptest.New(t, nil)
	yaml := store + source("provider: generic", keys, to(app, "")) + apiAt(mirror(t))
	nodes, header := []*rig{start(t, yaml), start(t, yaml)}, generic(secret, now(0), "{}")
	var senders sync.WaitGroup
	var fresh atomic.Int32
	for i := range 50 {
		senders.Go(func() {
			r := nodes[i%2]
			got, err := testenv.Do(t.Context(), r.transport, http.MethodPost, "http://"+r.Addr()+"/hooks/shop",
				header.Clone(), strings.NewReader("{}"))
			if err != nil || got.Status != http.StatusOK {
				t.Errorf("got %d, %v", got.Status, err)
			} else if got.Body == "ok" {
				fresh.Add(1)
			}
		})
	}
	senders.Wait()
	if nodes[1].settled(model.Delivered, 1); fresh.Load() != 1 || len(app.Received()) != 1 {
		t.Errorf("it was new %d times, and delivered %d times", fresh.Load(), len(app.Received()))
	}
	request := signedCall("/", "")
	if first, second := nodes[0].call(request), nodes[1].call(request); first.Status != http.StatusCreated ||
		second.Status != http.StatusConflict {
		t.Errorf("one API request got %d from one node and %d from the other", first.Status, second.Status)
	}
}

func testRoles(t *testing.T, store string) {
	app := apptest.New(t, nil)
	yaml := store + source("provider: generic", keys, to(app, "")) + apiAt(mirror(t))
	receiver := start(t, yaml+"role: receive")
	receiver.accepts("1")
	deliverer := start(t, yaml+"role: deliver")
	app.Await(1)
	receiver.accepts("2")
	receiver.settled(model.Delivered, 2)
	if n := len(receiver.log.Lines("attempt")); n != 0 {
		t.Errorf("the receiver made %d attempts", n)
	}
	if deliverer.Addr() != "" || len(deliverer.log.Lines("api listening")) > 0 {
		t.Error("the deliverer has a public address")
	}
	testenv.Check(t, receiver.reload(strings.Replace(yaml, "/test", "/other", 1)))
	if lines := receiver.log.Lines("this setting changes only at a restart"); len(lines) != 2 ||
		strings.Contains(receiver.log.String(), "not-for-logs") {
		t.Errorf("want warnings of store and role, without the password:\n%s", receiver.log)
	}
}

func testSmallerNode(t *testing.T, store string) {
	app := apptest.New(t, nil)
	full := start(t, store+source("provider: generic", keys, to(app, "")))
	small := start(t, store+source("provider: generic", keys))
	small.accepts("1")
	full.settled(model.Delivered, 1)
	if d := ask[api.Destinations](small, "GET destinations").Destinations[0]; d.Condition != "elsewhere" ||
		strings.Contains(small.log.String(), "is missing") {
		t.Errorf("the condition is %s, and the log:\n%s", d.Condition, small.log)
	}
	if _, err := try[api.Removal](small, "DELETE destinations/shop/app?force=true", nil); err == nil ||
		!strings.Contains(err.Error(), "on every node") {
		t.Errorf("removing another node's destination: %v", err)
	}
}

func TestDatabaseAway(t *testing.T) {
	t.Parallel()
	server, app := testenv.NewPostgres(t), apptest.New(t, nil)
	r := start(t, "store: "+server.Database(t)+"\n"+source("provider: generic", keys, to(app, "")))
	drained := func() {
		testenv.Eventually(t, "an empty backlog", func() bool {
			return strings.Contains(r.metrics(), `postern_delivery_backlog{destination="app",source="shop"} 0`)
		})
	}
	r.accepts("0")
	for i, outage := range [][2]func(){{server.Crash, server.Start}, {server.Freeze, server.Thaw}} {
		drained()
		outage[0]()
		body := strings.Repeat("1", i+1)
		header := generic(secret, now(0), body)
		if got := r.post(header, body); got.Status != http.StatusServiceUnavailable || got.Header.Get("Retry-After") == "" {
			t.Errorf("outage %d: got %+v", i, got)
		}
		if got := r.adminDo(http.MethodGet, "/readyz", nil, ""); got.Status != http.StatusServiceUnavailable {
			t.Errorf("outage %d: /readyz is %d", i, got.Status)
		}
		outage[1]()
		testenv.Eventually(t, "readiness", func() bool { return r.adminDo(http.MethodGet, "/readyz", nil, "").Status == http.StatusOK })
		testenv.Eventually(t, "success", func() bool { return r.post(header, body).Status == http.StatusOK })
	}
	if drained(); len(app.Received()) != 3 {
		t.Errorf("%d deliveries, want 3", len(app.Received()))
	}
	if strings.Contains(r.log.String(), "store_lost_commits") {
		t.Error("an outage was taken for a loss")
	}
}

func TestWarnsOfUnsyncedCommits(t *testing.T) {
	t.Parallel()
	server := testenv.NewPostgres(t, "fsync=off", "synchronous_commit=off")
	r := start(t, "store: "+server.Database(t)+"\n"+source("provider: generic", keys))
	testenv.Eventually(t, "both warnings", func() bool {
		return strings.Contains(r.log.String(), "has synchronous_commit off") && strings.Contains(r.log.String(), "has fsync off")
	})
}
