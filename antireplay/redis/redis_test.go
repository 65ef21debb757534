package redis_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/antireplay/redis"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/noncetest"
)

func open(t *testing.T, c redis.Config) *redis.Store {
	store := testenv.Must(redis.New(c))(t)
	t.Cleanup(func() { testenv.Check(t, store.Close()) })
	return store
}

func TestConformance(t *testing.T) {
	noncetest.Run(t, func(t *testing.T) noncetest.Subject {
		server := testenv.NewRedis(t)
		store := open(t, redis.Config{URL: server.URL})
		return noncetest.Subject{Store: store, Restart: func() antireplay.Store {
			server.Kill()
			server.Start()
			return store
		}}
	})
}

// unavailable checks that a claim fails with an error other than ErrReplay.
func unavailable(t *testing.T, store antireplay.Store, n antireplay.Nonce, want string) {
	t.Helper()
	err := store.Claim(t.Context(), n)
	if err == nil || errors.Is(err, antireplay.ErrReplay) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a failure with %q", err, want)
	}
}

func TestLossIsNoticedByEveryNode(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testenv.Redis){
		"flush": func(r *testenv.Redis) { r.Do("FLUSHALL") },
		// The snapshot has the epoch and lacks the nonce.
		"restart from a snapshot": func(r *testenv.Redis) {
			r.Kill()
			r.Start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := testenv.NewRedis(t)
			one, other := open(t, redis.Config{URL: server.URL}), open(t, redis.Config{URL: server.URL})
			noncetest.Admit(t, other, "first", time.Hour)
			server.Do("SAVE")
			n := noncetest.Admit(t, one, "n", time.Hour)
			// This one is from a client whose clock is fast.
			ahead := noncetest.Nonce("ahead", time.Hour)
			ahead.SignedAt, ahead.Expires = ahead.SignedAt.Add(time.Minute), ahead.Expires.Add(time.Minute)
			ahead.MaxDrift = time.Minute
			testenv.Check(t, one.Claim(t.Context(), ahead))
			time.Sleep(30 * time.Millisecond)

			lose(server)
			for _, store := range []*redis.Store{one, other, one, open(t, redis.Config{URL: server.URL})} {
				unavailable(t, store, n, "may have lost data")
				unavailable(t, store, ahead, "may have lost data")
			}
			noncetest.Admit(t, other, "new", time.Hour)
		})
	}
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	master := testenv.NewRedis(t)
	replica := testenv.NewRedis(t, "replicaof 127.0.0.1 "+master.Port())
	testenv.Eventually(t, "replication", func() bool {
		return strings.Contains(replica.Do("INFO"), "master_link_status:up")
	})
	sentinel := testenv.NewRedis(t, "sentinel monitor nonces 127.0.0.1 "+master.Port()+" 1",
		"sentinel down-after-milliseconds nonces 1000", "sentinel failover-timeout nonces 2000")
	store := open(t, redis.Config{URL: sentinel.URL + "?master_set=nonces"})
	noncetest.Admit(t, store, "first", time.Hour)
	testenv.Eventually(t, "the sentinel to know the replica", func() bool {
		return replica.Do("GET postern:nonce-epoch") == master.Do("GET postern:nonce-epoch") &&
			strings.Contains(sentinel.Do("INFO"), "slaves=1")
	})

	// The replica has the epoch, and never hears of this nonce.
	replica.Do("CONFIG SET masteruser nobody masterauth wrong")
	master.Do("CLIENT KILL TYPE replica")
	n := noncetest.Admit(t, store, "n", time.Hour)
	master.Kill()

	noncetest.Admit(t, store, "new", time.Hour)
	unavailable(t, store, n, "may have lost data")
}

func TestServerThatCannotAnswer(t *testing.T) {
	t.Parallel()
	server := testenv.NewRedis(t)
	server.Kill()
	store := open(t, redis.Config{URL: server.URL, CacheSize: 1000})
	unavailable(t, store, noncetest.Nonce("a", time.Hour), "refused")
	server.Start()
	n := noncetest.Admit(t, store, "n", time.Hour)

	server.Do("CONFIG SET maxmemory 1")
	unavailable(t, store, noncetest.Nonce("b", time.Hour), "OOM")
	server.Do("CONFIG SET maxmemory 0")

	server.Signal(syscall.SIGSTOP)
	unavailable(t, store, noncetest.Nonce("c", time.Hour), "deadline")
	if err := store.Claim(t.Context(), n); !errors.Is(err, antireplay.ErrReplay) {
		t.Errorf("got %v, want the cache to know the replay", err)
	}
	server.Signal(syscall.SIGCONT)
	noncetest.Admit(t, store, "d", time.Hour)
}

func TestEvictingServerIsRefused(t *testing.T) {
	t.Parallel()
	server := testenv.NewRedis(t)
	store := open(t, redis.Config{URL: server.URL})
	noncetest.Admit(t, store, "n", time.Hour)
	server.Do("CONFIG SET maxmemory-policy volatile-lru")
	for _, err := range []error{store.Check(t.Context()), store.Claim(t.Context(), noncetest.Nonce("a", time.Hour))} {
		if !errors.Is(err, redis.ErrMayEvict) {
			t.Errorf("got %v, want ErrMayEvict", err)
		}
	}
	noncetest.Admit(t, open(t, redis.Config{URL: server.URL, InsecureAllowEviction: true}), "b", time.Hour)
}

func TestEvictionUnderATemporaryPolicy(t *testing.T) {
	t.Parallel()
	server := testenv.NewRedis(t)
	store := open(t, redis.Config{URL: server.URL})
	n := noncetest.Admit(t, store, "n", time.Hour)
	server.Do("CONFIG SET maxmemory-policy volatile-lru maxmemory 1")
	testenv.Eventually(t, "eviction", func() bool { return strings.Contains(server.Do("INFO"), "evicted_keys:1") })
	server.Do("CONFIG SET maxmemory-policy noeviction maxmemory 0")
	testenv.Check(t, store.Check(t.Context()))
	unavailable(t, store, n, "may have lost data")
	noncetest.Admit(t, store, "new", time.Hour)
}

func TestNarrowNodeKeepsNoncesForAWideOne(t *testing.T) {
	t.Parallel()
	server := testenv.NewRedis(t)
	narrow, wide := open(t, redis.Config{URL: server.URL}), open(t, redis.Config{URL: server.URL})
	noncetest.Admit(t, narrow, "a", 50*time.Millisecond)
	noncetest.Admit(t, wide, "b", time.Hour)
	n := noncetest.Admit(t, narrow, "n", 50*time.Millisecond)
	time.Sleep(time.Until(n.Expires) + 50*time.Millisecond)
	n.Expires = n.SignedAt.Add(time.Hour)
	if err := wide.Claim(t.Context(), n); !errors.Is(err, antireplay.ErrReplay) {
		t.Errorf("got %v, want ErrReplay", err)
	}
}

// A cutter closes the connection instead of returning the reply to one command.
type cutter struct {
	net.Conn
	word        []byte
	sent, armed *atomic.Bool
}

func (c cutter) Write(p []byte) (int, error) {
	if bytes.Contains(p, c.word) && c.armed.Swap(false) {
		c.sent.Store(true)
	}
	return c.Conn.Write(p)
}

func (c cutter) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.sent.Load() {
		return 0, io.EOF
	}
	return n, err
}

func TestLostReplyIsNoReplay(t *testing.T) {
	t.Parallel()
	server := testenv.NewRedis(t)
	listener := testenv.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	defer func() { _ = listener.Close() }()
	var armed atomic.Bool
	armed.Store(true)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Address); err == nil {
				relay := func(to, from net.Conn) {
					_, _ = io.Copy(to, from)
					_ = to.Close()
				}
				cut := cutter{conn, []byte("unlucky"), new(atomic.Bool), &armed}
				go relay(cut, client)
				go relay(client, cut)
			}
		}
	}()
	store := open(t, redis.Config{URL: "redis://" + listener.Addr().String()})
	noncetest.Admit(t, store, "first", time.Hour)
	n := noncetest.Nonce("unlucky", time.Hour)
	if err := store.Claim(t.Context(), n); err != nil || armed.Load() {
		t.Fatalf("got %v; the reply was lost: %v", err, !armed.Load())
	}
	if err := store.Claim(t.Context(), n); !errors.Is(err, antireplay.ErrReplay) {
		t.Errorf("got %v, want ErrReplay", err)
	}
}
