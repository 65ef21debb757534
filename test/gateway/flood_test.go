package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

func TestRefusedCallbacksAreKept(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"beside another source's flood": testKeptBesideAFlood,
		"up to max_body":                testKeptUpToMaxBody,
	})
}

func testKeptBesideAFlood(t *testing.T, b backend) {
	settings := func(keys string) string {
		return b.setting() + "trusted_proxies: 127.0.0.1\n" + source("provider: generic", keys) +
			"  other: {provider: generic, " + wrongKey + ", rejections: {max_bytes: 2MiB}}\n"
	}
	r := start(t, settings(wrongKey))
	const rounds = 4
	for round := range rounds {
		// Smaller and smaller forgeries, from eight networks, use up all the room that they can get.
		for _, size := range []int{1 << 20, 256 << 10, 64 << 10} {
			forgery := strings.Repeat("x", size)
			for network := range 8 {
				header := generic("guess", now(0), "", "X-Forwarded-For", fmt.Sprintf("198.51.%d.1", network))
				r.do(http.MethodPost, "/hooks/other", header, forgery).Want(t, http.StatusUnauthorized, "unauthorized")
			}
		}
		body := fmt.Sprint(round, strings.Repeat(" ", 512<<10))
		r.post(generic(secret, now(0), body, "X-Forwarded-For", "203.0.113.7"), body).Want(t, http.StatusUnauthorized, "unauthorized")
	}
	testenv.Check(t, r.reload(settings(keys)))
	r.recovers("", rounds, 0, 0)
}

func testKeptUpToMaxBody(t *testing.T, b backend) {
	settings := func(keys string) string {
		return b.setting() + source("provider: generic", keys, "max_body: 9MiB", "rejections: {max_bytes: 64KiB}")
	}
	r := start(t, settings(wrongKey))
	// Only one request of the largest size is kept, and it pushes out no small one.
	for _, body := range []string{"small", strings.Repeat("y", 1<<20), strings.Repeat("x", 9<<20)} {
		r.post(generic(secret, now(0), body), body).Want(t, http.StatusUnauthorized, "unauthorized")
	}
	testenv.Check(t, r.reload(settings(keys)))
	r.recovers("&dry_run=true", 2, 0, 0)
	testenv.Check(t, r.Rejections.Prune(t.Context()))
	if kept := ask[api.Rejections](r, "GET rejections").Rejections; len(kept) != 2 || kept[0].BodyBytes != 9<<20 {
		t.Fatalf("these are kept: %+v", kept)
	}
	r.recovers("", 2, 0, 0)
}

func TestRefusedCallbacksOutlastAFailedWrite(t *testing.T) {
	t.Parallel()
	url := testenv.NewPostgres(t).Database(t)
	r := start(t, "store: "+url+"\n"+source("provider: generic", wrongKey))
	testenv.Exec(t, url, `ALTER TABLE postern.rejections ADD CONSTRAINT broken CHECK (false)`)
	r.refuses(generic(secret, now(0), "1"), "1", "bad_signature")
	testenv.Eventually(t, "the failure", func() bool { return strings.Contains(r.log.String(), "rejected requests cannot be kept") })
	testenv.Exec(t, url, `ALTER TABLE postern.rejections DROP CONSTRAINT broken`)
	testenv.Check(t, r.reload("store: "+url+"\n"+source("provider: generic", keys)))
	r.recovers("", 1, 0, 0)
}
