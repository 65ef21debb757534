package keyring_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

func TestSecretsDoNotPrint(t *testing.T) {
	key := keyring.Key{ID: "v1", Secret: keyring.NewSecret("hunter2")}
	hidden := struct{ key keyring.Key }{key}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %s %x %+v %#v", key, key, key, key.Secret, key.Secret, hidden, hidden)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "secret", key.Secret, "key", key)
	out.Write(testenv.Must(json.Marshal(key))(t))
	text := out.String()
	if strings.Contains(text, "hunter2") || strings.Contains(text, hex.EncodeToString([]byte("hunter2"))) {
		t.Errorf("the secret shows in %s", text)
	}
}

var (
	private = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public  = ed25519.PublicKey(private[ed25519.SeedSize:])
)

func jwk(kid string) string {
	return `{"kty":"OKP","crv":"Ed25519","kid":"` + kid + `","x":"` +
		base64.RawURLEncoding.EncodeToString(public) + `"}`
}

func keyForms(t testing.TB) []string {
	der := testenv.Must(x509.MarshalPKIXPublicKey(public))(t)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate := testenv.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))(t)
	armoured := string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	return []string{
		armoured, strings.ReplaceAll(armoured, "\n", "\r\n"),
		strings.ReplaceAll(armoured, "\n", " "), strings.ReplaceAll(armoured, "\n", `\n`),
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		base64.StdEncoding.EncodeToString([]byte(armoured)),
		base64.StdEncoding.EncodeToString(der), hex.EncodeToString(public),
		" 0x" + strings.ToUpper(hex.EncodeToString(public)) + "\n",
		"whpk_" + base64.StdEncoding.EncodeToString(public), jwk(""), `{"keys":[{"kty":"future"},` + jwk("a") + `]}`,
	}
}

func TestPublicKeyForms(t *testing.T) {
	for _, text := range keyForms(t) {
		if keys, err := keyring.ParsePublicKeys(text); err != nil || len(keys) != 1 || !public.Equal(keys[0].Key) {
			t.Errorf("%q: got %v, %v", text, keys, err)
		}
	}
	for text, want := range map[string]string{
		"": "not a public key", "abcd": "not a public key", "{": "malformed", `{"keys":[]}`: "no public signing key",
		"whsk_abcd": "private key", "-----BEGIN PRIVATE KEY-----": "private key",
		base64.StdEncoding.EncodeToString([]byte("-----BEGIN PRIVATE KEY-----\nAA\n-----END")): "private key",
		`{"kty":"oct","k":"YWJj"}`: "private key",
	} {
		if _, err := keyring.ParsePublicKeys(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParsePublicKeys(f *testing.F) {
	for _, text := range keyForms(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		keys, err := keyring.ParsePublicKeys(text)
		if (err == nil) != (len(keys) > 0) {
			t.Fatalf("got %v, %v", keys, err)
		}
		for _, k := range keys {
			// ed25519.Verify panics on a key of another length.
			if key, ok := k.Key.(ed25519.PublicKey); ok && len(key) != ed25519.PublicKeySize {
				t.Fatalf("an Ed25519 key of %d bytes", len(key))
			}
		}
	})
}

func TestKeySet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches int
		served, failure := "a", error(nil)
		set := keyring.NewKeySet(func(context.Context) ([]byte, error) {
			time.Sleep(time.Second)
			fetches++
			return []byte(jwk(served)), failure
		})
		// An empty want means that Keys must return an error.
		ask := func(kid, want string, wantFetches int) {
			t.Helper()
			var got string
			if keys, err := set.Keys(t.Context(), kid); err == nil {
				got = keys[0].ID
			}
			time.Sleep(time.Second)
			synctest.Wait()
			if got != want || fetches != wantFetches {
				t.Fatalf("asked for %s: got %q after %d fetches, want %q after %d",
					kid, got, fetches, want, wantFetches)
			}
		}
		var first sync.WaitGroup
		for range 20 {
			first.Go(func() {
				if _, err := set.Keys(t.Context(), "a"); err != nil {
					t.Error(err)
				}
			})
		}
		first.Wait()
		ask("a", "a", 1)

		served = "b"
		ask("b", "", 1)
		time.Sleep(10 * time.Second)
		ask("b", "b", 2)
		time.Sleep(10 * time.Second)
		ask("forged", "b", 3)
		ask("forged", "", 3)

		failure = errors.New("down")
		time.Sleep(2 * time.Hour)
		ask("b", "b", 4)
		ask("b", "b", 4)
		time.Sleep(10 * time.Second)
		ask("c", "", 5)

		// A key that the provider has withdrawn is dropped at the next refresh.
		served, failure = "c", nil
		time.Sleep(10 * time.Second)
		ask("b", "b", 6)
		ask("b", "", 6)
	})
}
