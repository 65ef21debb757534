package gateway_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/test/internal/apptest"
)

// master returns the setting for the master keys made of those letters.
func master(letters string) string {
	var all []string
	for _, letter := range letters {
		all = append(all, base64.StdEncoding.EncodeToString([]byte(strings.Repeat(string(letter), 32))))
	}
	return "master_key: [" + strings.Join(all, ", ") + "]\n"
}

// adds stores a secret, and returns the error as text.
func (r *rig) adds(request, secret string) string {
	_, err := try[api.Result](r, "POST "+request, &api.NewKey{Secret: secret})
	return fmt.Sprint(err)
}

func (r *rig) wantKeys(want ...string) {
	r.t.Helper()
	var got []string
	for _, k := range ask[api.Result](r, "GET keys").Keys {
		got = append(got, fmt.Sprint(k.ID, " ", k.Origin, " ", k.State, " ", k.Events, " ", k.SafeToRetire))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Fatalf("the keys are %q, want %q", got, want)
	}
}

func TestEvidenceForRetiring(t *testing.T) {
	t.Parallel()
	r := start(t, master("a")+source("provider: stripe", keys))
	first := stripe(0, "1")
	r.post(first, "1").Want(t, http.StatusOK, "ok")
	usedAt := time.Now()
	for request, want := range map[[2]string]string{
		{"keys?source=shop&id=v1", "whsec_2"}: "has had, a key", {"keys?source=shop&id=v2", secret}: `the same key as "v1"`,
		{"keys?source=shop&id=v2", "sk_live_2"}: "a Stripe API key", {"keys?source=shpo&id=v2", "whsec_2"}: "not found",
		{"keys?source=shop&id=a/b", "whsec_2"}: "id must be", {"keys?id=v2", "whsec_2"}: "name either a source",
		{"keys?source=shop&id=v2", "whsec_2\nwhsec_3"}: "one line", {"keys?source=shop&id=v2&not_after=2020-01-01",
			"whsec_2"}: "must be in the future",
	} {
		testenv.Contains(t, r.adds(request[0], request[1]), want)
	}
	testenv.Contains(t, r.adds("keys?source=shop&id=v2", "whsec_2"), "<nil>")
	r.wantKeys("v1 file active 1 false", "v2 store active 0 false")

	// During its own rotation, Stripe signs with both.
	timestamp := now(0)
	both := fmt.Sprintf("t=%s,v1=%s,v1=%s", timestamp, generic(secret, timestamp, "2").Get("X-Signature"),
		generic("whsec_2", timestamp, "2").Get("X-Signature"))
	r.post(testenv.Header("Stripe-Signature", both), "2").Want(t, http.StatusOK, "ok")
	r.wantKeys("v1 file active 1 false", "v2 store active 1 false")
	testenv.Contains(t, fails(r, "POST keys/retire?source=shop&id=v1"), "senders may retry with it for 3d")

	testenv.Check(t, r.reload(master("a")+source("provider: stripe", keys, "retry_horizon: 1s")))
	time.Sleep(time.Until(usedAt.Add(time.Second)))
	r.repeats(first, "1", "replay")
	r.repeats(stripe(time.Minute, "1"), "1", "duplicate")
	r.wantKeys("v1 file active 1 true", "v2 store active 1 false")
	ask[api.Result](r, "POST keys/retire?source=shop&id=v1")
	r.refuses(stripe(0, "3"), "3", "expired_key")
	testenv.Contains(t, fails(r, "POST keys/extend?source=shop&id=v1"), "was retired")

	// Stored keys and their traffic follow a rename.
	testenv.Check(t, r.reload(master("a")+strings.Replace(source("provider: stripe", "keys: stored",
		"renamed_from: shop"), "shop:", "store:", 1)))
	r.wantKeys("v2 store active 1 false")
	testenv.Contains(t, fails(r, "POST keys/retire?source=store&id=v2"), "last valid key")
	ask[api.Result](r, "POST keys/retire?source=store&id=v2&force=true")
	r.refuses(testenv.Header("Stripe-Signature", both), "2", "bad_signature")
}

func TestGraceEndsAndIsExtended(t *testing.T) {
	t.Parallel()
	r := start(t, master("a")+source("provider: generic", keys))
	testenv.Contains(t, r.adds("keys/rotate?source=shop&grace=1ms", "next"), "<nil>")
	r.refuses(generic(secret, now(0), "1"), "1", "expired_key")
	r.fires("expired_key_in_use")
	ask[api.Result](r, "POST keys/extend?source=shop&id=v1&grace=1h")
	r.recovers("", 1, 0, 0)
	r.wantKeys("v1 file active 1 false", "v2 store active 0 false")
}

func TestMasterKeyIsReplaced(t *testing.T) {
	t.Parallel()
	const stored = "a-secret-that-only-the-store-has"
	shop := source("provider: generic", keys)
	r := start(t, shop)
	testenv.Contains(t, r.adds("keys?source=shop&id=v2", stored), "needs master_key")
	testenv.Check(t, r.reload(master("a")+shop))
	testenv.Contains(t, r.adds("keys?source=shop&id=v2", stored), "<nil>")
	testenv.Contains(t, fmt.Sprint(r.reload(master("b")+shop)), `key "v2" cannot be used`, "skip_unusable_keys")
	testenv.Check(t, r.reload(master("ba")+shop))
	ask[api.Result](r, "POST keys/reseal")
	r.stop()
	for _, name := range testenv.Must(filepath.Glob(filepath.Join(filepath.Dir(r.file), "postern.db*")))(t) {
		if text := string(testenv.Must(os.ReadFile(name))(t)) + r.log.String(); strings.Contains(text, stored) {
			t.Errorf("the secret is in %s or the log", name)
		}
	}

	r.write(master("a") + shop)
	_, err := server.Open(t.Context(), testenv.Must(r.loader.Load())(t), server.Outputs{Log: slog.New(slog.DiscardHandler)})
	testenv.Contains(t, fmt.Sprint(err), "which master_key does not hold")
	r.write(master("b") + shop)
	r.run()
	r.post(generic(stored, now(0), "1"), "1").Want(t, http.StatusOK, "ok")

	// It is lost.
	testenv.Check(t, r.reload(master("c")+"skip_unusable_keys: true\n"+shop))
	r.fires("key_unusable")
	ask[api.Result](r, "POST keys/retire?source=shop&id=v2&force=true")
	testenv.Check(t, r.reload(master("c")+shop))
	testenv.Contains(t, r.adds("keys?source=shop&id=v3", stored), "<nil>")
	r.wantKeys("v1 file active 0 false", "v2 store retired 1 false", "v3 store active 0 false")
}

func TestStoredKeysInACluster(t *testing.T) {
	t.Parallel()
	url := testenv.NewPostgres(t).Database(t)
	sources := "store: " + url + "\n" + source("provider: generic", keys) + "  other: {provider: generic, keys: stored}\n"
	one, two := start(t, master("ba")+sources), start(t, "node_name: two\n"+master("a")+sources)
	testenv.Contains(t, one.adds("keys?source=shop&id=v2", "next"), "lack the master key", "two")
	testenv.Contains(t, two.adds("keys?source=shop&id=v2", "next"), "<nil>")
	one.post(generic("next", now(0), "1"), "1").Want(t, http.StatusOK, "ok")

	// Whoever can write to the database cannot move a key to another source.
	testenv.Exec(t, url, `UPDATE postern.keys SET revision = revision + 1, owner = (SELECT 'source:' || encode(salt, `+
		`'hex') FROM postern.sources WHERE name = 'other')`)
	testenv.Contains(t, one.fires("key_unusable").Summary, "altered in the store")
	one.do(http.MethodPost, "/hooks/other", generic("next", now(0), "2"), "2").Want(t, http.StatusUnauthorized, "unauthorized")
}

func TestStoredPublicKey(t *testing.T) {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(nil)
	testenv.Check(t, err)
	r := start(t, master("a")+source(`scheme: {algorithm: ed25519, signed: "{body}", signature: {header: X-Sig}}`, "keys: stored"))
	signed := testenv.Header("X-Sig", toHex(ed25519.Sign(private, []byte("1"))))
	r.refuses(signed, "1", "bad_signature")
	testenv.Contains(t, r.adds("keys?source=shop&id=v1", "a secret"), "not a public key")
	testenv.Contains(t, r.adds("keys?source=shop&id=v1", toHex(public)), "<nil>")
	r.post(signed, "1").Want(t, http.StatusOK, "ok")
}

func TestClientKeysRotate(t *testing.T) {
	t.Parallel()
	const next = "another-secret-of-enough-bytes"
	r := start(t, master("a")+strings.Replace(apiAt(mirror(t)), "clients: {", "clients: {audit: {keys: stored}, ", 1))
	calls := func(id, secret string, want int) {
		t.Helper()
		transport := testenv.Must(antireplay.NewTransport(antireplay.Signer{Audience: "payouts",
			Key: keyring.Key{ID: id, Secret: keyring.NewSecret(secret)}}, r.transport))(t)
		if got := testenv.Must(testenv.Do(t.Context(), transport, http.MethodGet, "http://"+r.APIAddr("payouts"), nil,
			nil))(t); got.Status != want {
			t.Fatalf("key %s got %d, want %d", id, got.Status, want)
		}
	}
	calls("v1", secret, http.StatusCreated)
	calls("v2", next, http.StatusUnauthorized)
	testenv.Contains(t, r.adds("keys?api=payouts&client=audit&id=v1", next), "must be unique")
	testenv.Contains(t, r.adds("keys?api=payouts&client=audit&id=a1", secret), "the same secret")
	testenv.Contains(t, r.adds("keys/rotate?api=payouts&client=billing", "short"), "fewer than 16 bytes")
	testenv.Contains(t, r.adds("keys/rotate?api=payouts&client=billing", next), "<nil>")
	calls("v2", next, http.StatusCreated)
	calls("v1", secret, http.StatusCreated)
	r.wantKeys("v1 file active 2 false", "v2 store active 1 false")
	ask[api.Result](r, "POST keys/retire?api=payouts&client=billing&id=v1&force=true")
	r.stop()
	r.run()
	calls("v1", secret, http.StatusUnauthorized)
	calls("v2", next, http.StatusCreated)

	// The other client has had v1 and v2.
	testenv.Contains(t, r.adds("keys/rotate?api=payouts&client=audit", "a-third-secret-of-enough-bytes"), "<nil>")
	calls("v3", "a-third-secret-of-enough-bytes", http.StatusCreated)
}

func TestDestinationWithTwoSecrets(t *testing.T) {
	t.Parallel()
	secrets, verdicts := []string{apptest.Secret, secret}, make(chan error, 2)
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		for _, one := range secrets {
			verdicts <- testenv.Must(standardwebhooks.NewWebhook(one))(t).Verify([]byte("1"), r.Header)
		}
	}))
	defer app.Close()
	start(t, source("provider: generic", keys, fmt.Sprintf("deliver: {url: %q, secret: [%s]}", app.URL,
		strings.Join(secrets, ", ")))).accepts("1")
	testenv.Check(t, <-verdicts)
	testenv.Check(t, <-verdicts)
}

func TestRetiredKeysDoNotComeBackSilently(t *testing.T) {
	t.Parallel()
	// The node that is asked has the wrong secret under that id.
	r := start(t, master("a")+source("provider: generic", wrongKey))
	ask[api.Result](r, "POST keys/retire?source=shop&id=v1&force=true")
	testenv.Check(t, r.reload(master("a")+source("provider: generic", keys)))
	r.refuses(generic(secret, now(0), "1"), "1", "expired_key")
	testenv.Check(t, r.reload(master("a")+source("provider: generic", strings.Replace(wrongKey, "v1", "v2", 1))))
	testenv.Contains(t, r.log.String(), "give it a new id", "is the one that was retired")
}

func TestRotationIsUndone(t *testing.T) {
	t.Parallel()
	r := start(t, master("a")+source("provider: generic", keys))
	testenv.Contains(t, r.adds("keys/rotate?source=shop", "next"), "<nil>")
	ask[api.Result](r, "POST keys/retire?source=shop&id=v2")
	if k := ask[api.Result](r, "POST keys/extend?source=shop&id=v1&forever=true").Keys[0]; !k.NotAfter.IsZero() ||
		!k.ReplacedAt.IsZero() {
		t.Errorf("got %+v", k)
	}
}
