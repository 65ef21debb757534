package postern_test

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/inbox/postgres"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

func masterKeys(letter string) []keyring.Secret {
	return []keyring.Secret{keyring.NewSecret(base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32))))}
}

// storeKey adds a secret through the admin API, and returns the answer's body.
func storeKey(t *testing.T, g *postern.Gateway, target, secret string) string {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, target,
		strings.NewReader(fmt.Sprintf(`{"secret":%q}`, secret)))
	r.Header.Set("Authorization", "Bearer token")
	answer := call(g.Admin(keyring.NewSecret("token")), r)
	if answer.Status != http.StatusOK {
		t.Fatalf("got %d: %s", answer.Status, answer.Body)
	}
	return answer.Body
}

func TestNewNeedsTheMasterKey(t *testing.T) {
	for name, open := range map[string]func(*testing.T) inbox.Store{
		"SQLite": openStore,
		"PostgreSQL": func(t *testing.T) inbox.Store {
			store := testenv.Must(postgres.Open(t.Context(), testenv.NewPostgres(t).Database(t)))(t)
			t.Cleanup(func() { testenv.Check(t, store.Close()) })
			return store
		},
	} {
		t.Run(name, func(t *testing.T) {
			source := shop()
			source.Verify.Keys[0].Secret = keyring.NewSecret("whsec_old")
			c := postern.Config{Store: open(t), Sources: []postern.Source{source}, Log: slog.New(slog.DiscardHandler)}
			c.MasterKeys = masterKeys("a")
			storeKey(t, testenv.Must(postern.New(t.Context(), c))(t), "/api/v1/keys?source=shop&id=v2", secret)
			(&service{t: t, Gateway: testenv.Must(postern.New(t.Context(), c))(t)}).accepts("evt_1")

			for _, wrong := range [][]keyring.Secret{masterKeys("b"), nil} {
				c.MasterKeys = wrong
				_, err := postern.New(t.Context(), c)
				testenv.Contains(t, fmt.Sprint(err), `the stored key "v2" cannot be used`)
			}

			c.SkipUnusableKeys = true
			s := &service{t: t, Gateway: testenv.Must(postern.New(t.Context(), c))(t)}
			call(s, s.request("/hooks/shop", "evt_2")).Want(t, http.StatusUnauthorized, "unauthorized")
		})
	}
}

func TestRotationStaysInItsGroup(t *testing.T) {
	source := shop()
	source.Verify.Keys = append(source.Verify.Keys, keyring.Key{
		ID: "c1", Secret: keyring.NewSecret("whsec_c1"), Group: "connect",
	})
	c := postern.Config{Store: openStore(t), Sources: []postern.Source{source}, Log: slog.New(slog.DiscardHandler)}
	c.MasterKeys = masterKeys("a")
	changed := storeKey(t, testenv.Must(postern.New(t.Context(), c))(t),
		"/api/v1/keys/rotate?source=shop&id=c2&group=connect", "whsec_c2")
	if !strings.Contains(changed, `"c1"`) || strings.Contains(changed, `"v1"`) {
		t.Errorf("want an end for c1 alone, got %s", changed)
	}

	source.Verify.Keys[1].Group = "two words"
	_, err := postern.New(t.Context(), c)
	testenv.Contains(t, fmt.Sprint(err), `Keys["c1"].Group: must be`)
}
