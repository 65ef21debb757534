package redis_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/antireplay/redis"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/noncetest"
)

// writeOldEpoch writes an epoch as an older version would, without a replication id. The epoch is an hour old, and
// keeps nonces for an hour.
func writeOldEpoch(server *testenv.Redis) (record string) {
	run := regexp.MustCompile(`run_id:(\w+)`).FindStringSubmatch(server.Do("INFO"))[1]
	record = fmt.Sprintf("%s %d 3600000 0 0", run, time.Now().Add(-time.Hour).UnixMilli())
	server.Do(fmt.Sprintf("SET postern:nonce-epoch %q", record))
	return record
}

// signedEarlier returns a nonce that an epoch which begins now would refuse.
func signedEarlier(value string) antireplay.Nonce {
	n := noncetest.Nonce(value, time.Hour)
	n.SignedAt = n.SignedAt.Add(-time.Minute)
	n.Expires = n.Expires.Add(-time.Minute)
	return n
}

// The first server keeps its process and its connections, and gets its own
// epoch record back. No node ever talks to the second.
func TestFailoverAndBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ allowEviction, newNode, oldEpoch bool }{
		"the same node":                 {},
		"a new node":                    {newNode: true},
		"eviction is allowed":           {allowEviction: true},
		"an older node began the epoch": {oldEpoch: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b := testenv.NewRedis(t), testenv.NewRedis(t)
			config := redis.Config{URL: a.URL, InsecureAllowEviction: c.allowEviction}
			store := open(t, config)
			if c.oldEpoch {
				writeOldEpoch(a)
			} else {
				noncetest.Admit(t, store, "first", time.Hour)
			}
			b.CopyOnce(a)
			n := noncetest.Admit(t, store, "n", time.Hour)

			a.CopyOnce(b)
			if c.newNode {
				store = open(t, config)
			}
			unavailable(t, store, n, "may have lost data")
			noncetest.Admit(t, store, "new", time.Hour)
		})
	}
}

// relayTo passes each new connection on to the server that target names at that time.
func relayTo(t *testing.T, target *atomic.Pointer[testenv.Redis]) (url string) {
	listener := testenv.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target.Load().Address); err == nil {
				go relay(server, client)
				go relay(client, server)
			}
		}
	}()
	return "redis://" + listener.Addr().String()
}

// A proxy or a DNS name moves to another server and back. The first server never learns of it.
func TestAddressMovesAwayAndBack(t *testing.T) {
	t.Parallel()
	a, b := testenv.NewRedis(t), testenv.NewRedis(t)
	var target atomic.Pointer[testenv.Redis]
	target.Store(a)
	store := open(t, redis.Config{URL: relayTo(t, &target)})
	noncetest.Admit(t, store, "first", time.Hour)

	target.Store(b)
	a.Do("CLIENT KILL TYPE normal")
	n := noncetest.Admit(t, store, "n", time.Hour)

	target.Store(a)
	b.Kill()
	noncetest.Admit(t, store, "new", time.Hour)
	unavailable(t, store, n, "may have lost data")
	unavailable(t, open(t, redis.Config{URL: a.URL}), n, "may have lost data")
}

// A master takes a new replication id for its first replica, and loses nothing.
func TestAddingAReplicaRefusesNothing(t *testing.T) {
	t.Parallel()
	master, replica := testenv.NewRedis(t), testenv.NewRedis(t)
	writeOldEpoch(master)
	store := open(t, redis.Config{URL: master.URL})
	testenv.Check(t, store.Claim(t.Context(), signedEarlier("before")))
	replica.Do("REPLICAOF 127.0.0.1 " + master.Port())
	testenv.Eventually(t, "replication", func() bool {
		testenv.Check(t, store.Check(t.Context()))
		return strings.Contains(replica.Do("INFO"), "master_link_status:up")
	})
	testenv.Check(t, store.Claim(t.Context(), signedEarlier("after")))
}

// During an upgrade, older nodes must find their record and their nonces unchanged.
func TestDataOfAnOlderNodeStaysInForce(t *testing.T) {
	t.Parallel()
	server := testenv.NewRedis(t)
	record := writeOldEpoch(server)
	server.Do(`SET "postern:nonce:payouts billing used" token`)
	store := open(t, redis.Config{URL: server.URL})
	if err := store.Claim(t.Context(), signedEarlier("used")); !errors.Is(err, antireplay.ErrReplay) {
		t.Errorf("got %v, want ErrReplay", err)
	}
	testenv.Check(t, store.Claim(t.Context(), signedEarlier("unused")))
	if got := server.Do("GET postern:nonce-epoch"); got != record {
		t.Errorf("the record changed from %q to %q", record, got)
	}
}

func TestEvictionIsNoticedByTheNextClaim(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]string{"noeviction": "may have lost data", "volatile-lru": "may evict"} {
		server := testenv.NewRedis(t)
		store := open(t, redis.Config{URL: server.URL})
		n := noncetest.Admit(t, store, "n", time.Hour)
		evictNonces(t, server)
		server.Do("CONFIG SET maxmemory-policy " + policy)
		unavailable(t, store, n, want)
	}
}

func TestAllowedEvictionRefusesNothing(t *testing.T) {
	t.Parallel()
	server := testenv.NewRedis(t)
	writeOldEpoch(server)
	store := open(t, redis.Config{URL: server.URL, InsecureAllowEviction: true})
	testenv.Check(t, store.Claim(t.Context(), signedEarlier("before")))
	evictNonces(t, server)
	testenv.Check(t, store.Claim(t.Context(), signedEarlier("after")))
}

// evictNonces leaves the server with room again, and with a policy that evicts.
func evictNonces(t *testing.T, server *testenv.Redis) {
	t.Helper()
	server.Do("CONFIG SET maxmemory-policy volatile-lru maxmemory 1")
	testenv.Eventually(t, "eviction", func() bool { return strings.Contains(server.Do("INFO keyspace"), "expires=0") })
	server.Do("CONFIG SET maxmemory 0")
}

func TestNarrowestACL(t *testing.T) {
	t.Parallel()
	server := testenv.NewRedis(t,
		"user postern on >hunter2 ~postern:nonce:* ~postern:nonce-epoch +set +get +eval +info +ping +select")
	store := open(t, redis.Config{URL: "redis://postern:hunter2@" + server.Address + "/3"})
	testenv.Check(t, store.Check(t.Context()))
	n := noncetest.Admit(t, store, "n", time.Hour)
	if err := store.Claim(t.Context(), n); !errors.Is(err, antireplay.ErrReplay) {
		t.Errorf("got %v, want ErrReplay", err)
	}

	// A server that will not tell its policy cannot be trusted with a nonce.
	server.Do("ACL SETUSER postern -info")
	unavailable(t, store, noncetest.Nonce("blind", time.Hour), "NOPERM")
}
