package keys_test

import (
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/fixture"
	"github.com/postern/postern/keyring"
)

var shop = keys.Holder{Source: "shop"}

// A node is a ring, and the ids of the keys that it last gave to the source's verifier.
type node struct {
	*keys.Ring
	ids []string
}

// start returns a node whose master keys each repeat one letter.
func start(t *testing.T, s *store.Store, strict bool, masters ...string) (*node, error) {
	g, n := fixture.Gateway(t), new(node)
	for _, letter := range masters {
		text := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
		g.MasterKeys = append(g.MasterKeys, keyring.NewSecret(text))
	}
	noPeers := func(context.Context) ([]model.Node, error) { return nil, nil }
	publish := func(g *spec.Gateway) { n.ids = g.Sources[0].Verifier.KeyIDs() }
	n.Ring = keys.New(s.Keys, noPeers, publish, slog.New(slog.DiscardHandler))
	return n, n.Configure(g, nil, strict, func(check model.KeyCheck) error {
		_, err := s.Routes.Configure(t.Context(), fixture.Registration(check))
		return err
	})
}

func (n *node) uses(t *testing.T, ids ...string) {
	t.Helper()
	if !slices.Equal(n.ids, ids) {
		t.Fatalf("the verifier has the keys %v, want %v", n.ids, ids)
	}
}

func addition(secret string) keys.Addition {
	return keys.Addition{Holder: shop, Material: keyring.NewSecret(secret)}
}

func wantError[E error](t *testing.T, err error, text string) {
	t.Helper()
	if _, ok := errors.AsType[E](err); !ok || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want a %T with %q", err, *new(E), text)
	}
}

func TestAddedKeyReachesOtherNodes(t *testing.T) {
	s := fixture.Store(t)
	first, second := testenv.Must(start(t, s, true, "a"))(t), testenv.Must(start(t, s, true, "a"))(t)
	testenv.Must(first.Add(t.Context(), addition("second")))(t)
	first.uses(t, "v1", "v2")
	second.uses(t, "v1")
	testenv.Check(t, second.Refresh(t.Context()))
	second.uses(t, "v1", "v2")
}

func TestStoredKeyNeedsItsMasterKey(t *testing.T) {
	s := fixture.Store(t)
	_, err := testenv.Must(start(t, s, true))(t).Add(t.Context(), addition("second"))
	wantError[model.Refusal](t, err, "needs master_key")
	testenv.Must(testenv.Must(start(t, s, true, "a"))(t).Add(t.Context(), addition("second")))(t)

	_, err = start(t, s, true, "b")
	wantError[model.Refusal](t, err, `the stored key "v2" cannot be used`)
	testenv.Must(start(t, s, false, "b"))(t).uses(t, "v1")

	testenv.Must(testenv.Must(start(t, s, true, "b", "a"))(t).Reseal(t.Context()))(t)
	testenv.Must(start(t, s, true, "b"))(t).uses(t, "v1", "v2")
}

func TestRefusedChanges(t *testing.T) {
	n := testenv.Must(start(t, fixture.Store(t), true, "a"))(t)
	_, err := n.Add(t.Context(), addition(" "))
	wantError[model.Invalid](t, err, "the key is empty")
	_, err = n.Add(t.Context(), addition(fixture.Secret))
	wantError[model.Refusal](t, err, `the same key as "v1"`)
	_, err = n.Retire(t.Context(), shop, "v1", false)
	wantError[model.Refusal](t, err, "the last valid key")
	if _, err := n.Retire(t.Context(), shop, "v9", true); !errors.Is(err, model.ErrNotFound) {
		t.Errorf("got %v, want ErrNotFound", err)
	}
	n.uses(t, "v1")
}

func TestRotatedKeyExpiresAfterItsGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := testenv.Must(start(t, fixture.Store(t), true, "a"))(t)
		oldKeyIs := func(want keys.State) {
			t.Helper()
			if got := testenv.Must(n.List(t.Context()))(t)[0]; got.ID != "v1" || got.State != want {
				t.Fatalf("got %+v, want v1 to be %s", got, want)
			}
		}
		rotation := addition("second")
		rotation.Rotate, rotation.Grace = true, time.Minute
		testenv.Must(n.Add(t.Context(), rotation))(t)
		time.Sleep(59 * time.Second)
		oldKeyIs(keys.Active)
		time.Sleep(2 * time.Second)
		oldKeyIs(keys.Expired)
		testenv.Must(n.Extend(t.Context(), shop, "v1", keys.Extension{}))(t)
		oldKeyIs(keys.Active)
	})
}
