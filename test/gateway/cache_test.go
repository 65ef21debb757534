package gateway_test

import (
	"net/http"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

func (r *rig) cacheHits() string {
	return regexp.MustCompile(`postern_replay_cache_lookups_total\{result="hit"\} \d+`).FindString(r.metrics())
}

// awaitHit repeats a request until the cache is what answers it.
func (r *rig) awaitHit(header http.Header, body string) {
	r.t.Helper()
	before := r.cacheHits()
	testenv.Eventually(r.t, "a hit", func() bool {
		r.post(header, body).Want(r.t, http.StatusOK, "duplicate")
		return r.cacheHits() != before
	})
}

func TestLosingTheCacheChangesNoAnswer(t *testing.T) {
	t.Parallel()
	redis := testenv.NewRedis(t)
	r := start(t, "replay_cache: "+redis.URL+"\n"+source("provider: generic", keys))
	old := generic(secret, now(0), "old")
	r.post(old, "old").Want(t, http.StatusOK, "ok")
	for i, fault := range [][2]func(){
		{func() { redis.Do("FLUSHALL") }, func() {}},
		{redis.Kill, redis.Start},
		{func() { redis.Signal(syscall.SIGSTOP) }, func() { redis.Signal(syscall.SIGCONT) }},
		{func() { redis.Do("CONFIG SET maxmemory 1") }, func() { redis.Do("CONFIG SET maxmemory 0") }},
	} {
		r.awaitHit(old, "old")
		r.refuses(generic("another secret", now(0), "old"), "old", "bad_signature")
		fault[0]()
		r.post(old, "old").Want(t, http.StatusOK, "duplicate")
		r.accepts(strconv.Itoa(i))
		fault[1]()
	}
	testenv.Contains(t, r.log.String(), "the replay cache cannot be used")
}

func TestCacheAnswersWithoutTheStoreUntilThatIsRestored(t *testing.T) {
	t.Parallel()
	server, redis := testenv.NewPostgres(t), testenv.NewRedis(t)
	url := server.Database(t)
	yaml := "store: " + url + "\nreplay_cache: " + redis.URL + "\n" + source("provider: generic", keys)
	first, second := start(t, yaml), start(t, yaml)

	// A node bypasses a cache that is slow for a moment, and then stores the event. So each try has its own event.
	var header http.Header
	body := ""
	testenv.Eventually(t, "an answer from the cache alone", func() bool {
		body += "1"
		header = generic(secret, now(0), body)
		first.post(header, body).Want(t, http.StatusOK, "ok")
		first.awaitHit(header, body)
		// The gateways do not see this, so only the cache still knows the event.
		testenv.Exec(t, url, `DELETE FROM postern.marks; DELETE FROM postern.events; DELETE FROM postern.payloads`)
		return second.post(header, body).Body == "duplicate"
	})

	// This looks like a failover to a standby that lacks the event.
	server.Crash()
	server.Start()
	testenv.Eventually(t, "the event to be new", func() bool { return second.post(header, body).Body == "ok" })
}
