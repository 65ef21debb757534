package e2e_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/site"
)

// documentedUser returns the line of the manual that sets up a Redis user.
func documentedUser(t *testing.T, name, password string) string {
	manual := testenv.Must(os.ReadFile("../../docs/apis.md"))(t)
	line := regexp.MustCompile(`(?m)^user ` + name + ` .*$`).Find(manual)
	if line == nil {
		t.Fatalf("the manual has no user %s", name)
	}
	return strings.Replace(string(line), "PASSWORD", password, 1)
}

// The nonce store and the replay cache follow a failover, with TLS, passwords and the manual's ACLs.
// The sentinel's certificate is for localhost alone, and the servers' are for 127.0.0.1 alone.
func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	ca, user := testenv.NewCA(t), documentedUser(t, "postern", "hunter2")
	master := testenv.NewTLSRedis(t, ca, "127.0.0.1", user)
	replica := testenv.NewTLSRedis(t, ca, "127.0.0.1", user, "replicaof 127.0.0.1 "+master.TLSPort)
	testenv.Eventually(t, "replication", func() bool { return strings.Contains(replica.Do("INFO"), "master_link_status:up") })
	sentinel := testenv.NewTLSRedis(t, ca, "localhost", "sentinel monitor m 127.0.0.1 "+master.TLSPort+" 1",
		"sentinel down-after-milliseconds m 1000", "sentinel failover-timeout m 2000",
		"requirepass hunter3", documentedUser(t, "postern-sentinel", "hunter4"))
	url := "rediss://postern:hunter2@localhost:" + sentinel.TLSPort +
		"/1?master_set=m&sentinel_username=postern-sentinel&sentinel_password=hunter4"

	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(upstream.Close)
	s, api := site.New(t), testenv.FreeAddress(t)
	s.Env = []string{"SSL_CERT_FILE=" + ca.File}
	s.Configure(nil, fmt.Sprintf(`replay_cache: %[1]q
apis:
  payouts:
    listen: %[2]s
    upstream: %[3]s
    max_drift: 10ms
    nonces: %[1]q
    clients: {billing: {keys: {id: k1, secret: %[4]q}}}`, url, api, upstream.URL, clientSecret))
	s.Start("serve")
	if strings.Contains(s.Output.String(), "certificate") {
		t.Fatal(s.Output)
	}

	call := func(header http.Header) int {
		answer, _ := testenv.Do(t.Context(), s.Transport, http.MethodPost, "http://"+api, header, strings.NewReader(""))
		return answer.Status
	}
	admit := func() (header http.Header) {
		testenv.Eventually(t, "admission", func() bool {
			printed := testenv.Must(s.Command("send", "--api", "payouts", "--print", "-X", "POST").Output())(t)
			header = testenv.Must(http.ReadRequest(bufio.NewReader(bytes.NewReader(printed))))(t).Header
			return call(header) == http.StatusOK
		})
		return header
	}
	awaitCacheHit := func(body string) {
		hits := regexp.MustCompile(`postern_replay_cache_lookups_total\{result="hit"\} \d+`)
		before, header := hits.FindString(s.Get("/metrics").Body), s.Sign(body)
		s.PostAs(header, body).Want(t, http.StatusOK, "ok")
		testenv.Eventually(t, "a hit", func() bool {
			s.PostAs(header, body).Want(t, http.StatusOK, "duplicate")
			return hits.FindString(s.Get("/metrics").Body) != before
		})
	}

	admit()
	awaitCacheHit(site.Event(1))
	testenv.Eventually(t, "the sentinel to know the replica", func() bool { return strings.Contains(sentinel.Do("INFO"), "slaves=1") })

	// The replica never hears of this request.
	replica.Do("CONFIG SET masteruser nobody masterauth wrong")
	master.Do("CLIENT KILL TYPE replica")
	lost := admit()
	if got := call(lost); got != http.StatusConflict {
		t.Errorf("before the failover, a replay got %d", got)
	}
	master.Kill()

	admit()
	awaitCacheHit(site.Event(2))
	if got := call(lost); got != http.StatusServiceUnavailable {
		t.Errorf("after the failover, a replay got %d", got)
	}
	if strings.Contains(s.Output.String(), "hunter") {
		t.Errorf("the log has a password:\n%s", s.Output)
	}
}
