// Package noncetest is the suite that every nonce store must pass.
package noncetest

import (
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/testenv"
)

// A Subject is an empty store under test.
type Subject struct {
	antireplay.Store
	// Sweep does any periodic work, and may be nil.
	Sweep func()
	// Restart returns the store after the worst restart that it can have.
	Restart func() antireplay.Store
}

// Nonce returns a nonce that is signed slightly in the future, because a store may reject its own start time.
func Nonce(value string, lifetime time.Duration) antireplay.Nonce {
	signedAt := time.Now().Add(20 * time.Millisecond).Truncate(time.Millisecond)
	return antireplay.Nonce{
		Audience: "payouts", Client: "billing", Value: value, SignedAt: signedAt, Expires: signedAt.Add(lifetime),
	}
}

// Admit claims new nonces until the store accepts one, and returns that nonce.
func Admit(t testing.TB, store antireplay.Store, value string, lifetime time.Duration) (n antireplay.Nonce) {
	t.Helper()
	try := 0
	testenv.Eventually(t, "the store to admit", func() bool {
		try++
		n = Nonce(value+strconv.Itoa(try), lifetime)
		return store.Claim(t.Context(), n) == nil
	})
	time.Sleep(time.Until(n.SignedAt))
	return n
}

// Run runs the suite. It uses the real clock, because a server's clock cannot be faked.
func Run(t *testing.T, open func(*testing.T) Subject) {
	for name, test := range map[string]func(*testing.T, Subject){
		"scope": testScope, "race": testRace, "restart": testRestart, "expiry": testExpiry,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

func testScope(t *testing.T, s Subject) {
	n := Admit(t, s, "n", time.Hour)
	later, client, audience, joined := n, n, n, n
	later.SignedAt, later.Expires = n.SignedAt.Add(time.Second), n.Expires.Add(time.Second)
	client.Client, audience.Audience = "support", "refunds"
	joined.Client, joined.Value = n.Client+n.Value[:1], n.Value[1:]
	for i, c := range []struct {
		antireplay.Nonce
		want error
	}{
		{n, antireplay.ErrReplay}, {later, antireplay.ErrReplay},
		{client, nil}, {audience, nil}, {joined, nil}, {client, antireplay.ErrReplay},
	} {
		if err := s.Claim(t.Context(), c.Nonce); !errors.Is(err, c.want) {
			t.Errorf("claim %d: got %v, want %v", i, err, c.want)
		}
	}
}

func testRace(t *testing.T, s Subject) {
	Admit(t, s, "ready", time.Hour)
	var admitted, replayed atomic.Int32
	var claims sync.WaitGroup
	for i := range 20 {
		n := Nonce(strconv.Itoa(i), time.Hour)
		for range 25 {
			claims.Go(func() {
				if err := s.Claim(t.Context(), n); err == nil {
					admitted.Add(1)
				} else if errors.Is(err, antireplay.ErrReplay) {
					replayed.Add(1)
				}
			})
		}
	}
	claims.Wait()
	if admitted.Load() != 20 || replayed.Load() != 480 {
		t.Errorf("%d admitted and %d replays, want 20 and 480", admitted.Load(), replayed.Load())
	}
}

func testRestart(t *testing.T, s Subject) {
	n := Admit(t, s, "before", time.Hour)
	store := s.Restart()
	Admit(t, store, "after", time.Hour)
	if store.Claim(t.Context(), n) == nil {
		t.Error("a replay was admitted after a restart")
	}
}

// A nonce is kept until it expires, and is then dropped. A wider window must not let its request be replayed.
func testExpiry(t *testing.T, s Subject) {
	const lifetime = 300 * time.Millisecond
	n := Admit(t, s, "n", lifetime)
	testenv.Eventually(t, "the nonce to expire", func() bool {
		if s.Sweep != nil {
			s.Sweep()
		}
		err := s.Claim(t.Context(), n)
		if err == nil || !errors.Is(err, antireplay.ErrReplay) && time.Now().Before(n.Expires) {
			t.Fatalf("got %v, %s after the nonce's end", err, time.Since(n.Expires))
		}
		return !errors.Is(err, antireplay.ErrReplay)
	})
	testenv.Eventually(t, "the nonce to be dropped", func() bool {
		return s.Claim(t.Context(), Nonce(n.Value, lifetime)) == nil
	})

	old := Admit(t, s, "old", lifetime)
	time.Sleep(time.Until(old.Expires) + time.Second)
	if s.Sweep != nil {
		s.Sweep()
	}
	old.Expires = old.Expires.Add(time.Hour)
	if s.Claim(t.Context(), old) == nil {
		t.Error("a replay was admitted under a wider window")
	}
}
