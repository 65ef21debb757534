package access_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/fixture"
	"github.com/postern/postern/keyring"
)

// newGate returns a gate, and its tokens, which a test may change.
func newGate(store access.Store) (*access.Gate, []access.Token) {
	tokens := []access.Token{
		{Name: "operator", Secret: keyring.NewSecret("operator-token"), Operator: true},
		{Name: "reader", Secret: keyring.NewSecret("reader-token")},
		{Name: "unset", Operator: true},
	}
	sender := func(r *http.Request) netip.Addr { return netip.MustParseAddr(r.RemoteAddr) }
	return access.NewGate(access.Parts{
		Tokens: func() []access.Token { return tokens }, OIDC: func() *spec.OIDC { return nil },
		Sender: sender, Store: store, Log: slog.New(slog.DiscardHandler),
	}), tokens
}

func from(t *testing.T, address string) *http.Request {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	r.RemoteAddr = address
	return r
}

func wantAuthenticate(t *testing.T, gate *access.Gate, address, token string, want error) {
	t.Helper()
	if _, err := gate.Authenticate(from(t, address), token); !errors.Is(err, want) {
		t.Fatalf("Authenticate(%s, %q) = %v, want %v", address, token, err, want)
	}
}

func TestAuthenticate(t *testing.T) {
	gate, _ := newGate(nil)
	for _, name := range []string{"operator", "reader"} {
		got := testenv.Must(gate.Authenticate(from(t, "192.0.2.1"), name+"-token"))(t)
		if got.Name != name || got.Address != "192.0.2.1" || got.Operator != (name == "operator") {
			t.Errorf("the caller with the token of %s is %+v", name, got)
		}
	}
	for _, wrong := range []string{"", "operator", "operator-token "} {
		wantAuthenticate(t, gate, "192.0.2.1", wrong, access.ErrUnknown)
	}
}

func TestGuessingIsLimitedPerNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, _ := newGate(nil)
		for i := range 10 {
			wantAuthenticate(t, gate, fmt.Sprint("2001:db8::", i), fmt.Sprint("guess", i), access.ErrUnknown)
		}
		wantAuthenticate(t, gate, "2001:db8::ff", "one more", access.ErrGuessing)
		wantAuthenticate(t, gate, "2001:db8::ff", "operator-token", nil)
		wantAuthenticate(t, gate, "2001:db8:0:1::1", "one more", access.ErrUnknown)
		time.Sleep(7 * time.Second)
		wantAuthenticate(t, gate, "2001:db8::ff", "one more", access.ErrUnknown)
	})
}

// flood uses up an address's guesses, and then sends it a right token many times at once. Those that pass are all that
// a guesser can have checked.
func flood(t *testing.T, gate *access.Gate, token string, requests int) (passed *atomic.Int64, wait func()) {
	for i := range 10 {
		wantAuthenticate(t, gate, "192.0.2.1", fmt.Sprint("guess", i), access.ErrUnknown)
	}
	passed = new(atomic.Int64)
	var all sync.WaitGroup
	for range requests {
		all.Go(func() {
			if _, err := gate.Authenticate(from(t, "192.0.2.1"), token); err == nil {
				passed.Add(1)
			}
		})
	}
	synctest.Wait()
	return passed, all.Wait
}

func TestATokenWrittenByHandIsGuessedSlowlyAndNotLockedOut(t *testing.T) {
	for _, token := range []string{
		"hunter2", "my-very-secret-admin-token-2026", "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
		strings.Repeat("a", 64), strings.Repeat("0123456789abcdef", 4),
	} {
		synctest.Test(t, func(t *testing.T) {
			gate, tokens := newGate(nil)
			tokens[1].Secret = keyring.NewSecret(token)
			passed, wait := flood(t, gate, token, 1000)
			time.Sleep(time.Second)
			synctest.Wait()
			if n := passed.Load(); n < 20 || n > 21 {
				t.Errorf("%s: %d guesses were checked in a second", token, n)
			}
			wait()
			if n := passed.Load(); n != 1000 {
				t.Errorf("%s: only %d of 1000 right tokens have passed", token, n)
			}
		})
	}
}

func TestAFloodIsBoundedAndDelaysNoGeneratedToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, tokens := newGate(nil)
		start := time.Now()
		passed, wait := flood(t, gate, "operator-token", 1500)
		for _, generated := range []string{"Q3ZK7WD2MXH5RBT6YAJ4NCLPVE", fmt.Sprintf("%x", sha256.Sum256(nil))} {
			tokens[1].Secret = keyring.NewSecret(generated)
			wantAuthenticate(t, gate, "192.0.2.1", generated, nil)
		}
		wantAuthenticate(t, gate, "192.0.2.2", "operator-token", nil)
		if waited := time.Since(start); waited > 0 {
			t.Errorf("a generated token, or another address, has waited %s", waited)
		}
		wait()
		if n := passed.Load(); n > 1025 { // The first one does not wait.
			t.Errorf("%d guesses could wait", n)
		}
	})
}

func TestOneOldTokenLocksNobodyOut(t *testing.T) {
	gate, _ := newGate(nil)
	for range 30 {
		wantAuthenticate(t, gate, "192.0.2.1", "an-old-token", access.ErrUnknown)
	}
	wantAuthenticate(t, gate, "192.0.2.1", "operator-token", nil)
}

func TestSessionFollowsItsToken(t *testing.T) {
	gate, tokens := newGate(fixture.Store(t).Audit)
	r := from(t, "192.0.2.1")
	session := testenv.Must(gate.SignIn(r, "reader-token"))(t)
	wantUnknown := func(what, session string) {
		if _, err := gate.Resume(r, session); !errors.Is(err, access.ErrUnknown) {
			t.Errorf("Resume with %s = %v, want ErrUnknown", what, err)
		}
	}
	wantUnknown("another token's name", "operator"+session[len("reader"):])
	wantUnknown("a made-up session", "reader:made-up")

	for _, operator := range []bool{false, true} {
		tokens[1].Operator = operator
		if got := testenv.Must(gate.Resume(r, session))(t); got.Name != "reader" || got.Operator != operator {
			t.Errorf("the caller is %+v, want reader with Operator = %v", got, operator)
		}
	}
	tokens[1].Secret = keyring.NewSecret("a-new-token")
	wantUnknown("a changed token", session)
}
