package scheme_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

func schemeWith(algorithm, more string) (*scheme.Scheme, error) {
	return scheme.Parse("scheme", []byte("algorithm: "+algorithm+"\nsigned: '{body}'\nsignature: {header: X-Sig, encoding: base64}\n"+more))
}

// OpenSSL made the key, and signed the body "{}".
func TestSecp256k1(t *testing.T) {
	const (
		public = "MFYwEAYHKoZIzj0CAQYFK4EEAAoDQgAEntyvF3vl81yLO6dJjb3KAGI4ktRqiuW/xiy04nJNGV50WbbTLU5HCdgKmvpjN2kuVWhpWIbVCcX/IY5bjKIFfA=="
		lowS   = "MEUCIQCQqerzlWorFIqc8NtzgjNVNF0JfQ2kZcvVR2vTRc7P3QIgLwdJWZ2Ih1nnPnRujBdaAbYjLEY5+4dwUqN+KPP6Csg="
		highS  = "MEYCIQDr/1bK8SCi4gmI/sMO43AbgHCezXE7ikFb2UwUay8KNAIhAO6Xwi+1pRLOYByU2gioNls0UJs4HaRg4d0NadyLmWu7"
	)
	key := keyring.Key{ID: "v1", PublicKey: public}
	s := testenv.Must(schemeWith("ecdsa-secp256k1-sha256", ""))(t)
	v := testenv.Must(scheme.NewVerifier(s, []keyring.Key{key}, scheme.Policy{}))(t)
	for _, signature := range []string{lowS, highS, lowS[:40]} {
		for _, body := range []string{"{}", "[]"} {
			_, err := v.Verify(t.Context(), scheme.Request{Header: testenv.Header("X-Sig", signature), Body: []byte(body)})
			if (err == nil) != (body == "{}" && len(signature) > 40) {
				t.Errorf("%s over %s: got %v", signature, body, err)
			}
		}
	}

	p256 := testenv.Must(schemeWith("ecdsa-p256-sha256", ""))(t)
	testenv.Contains(t, fmt.Sprint(p256.CheckKey(key)), "needs a P-256 key")
	offCurve := keyring.Key{PublicKey: public[:60] + "AAAA" + public[64:]}
	testenv.Contains(t, fmt.Sprint(s.CheckKey(offCurve)), "not a public key")
}

func TestShortRSAKeyNeedsItsSwitch(t *testing.T) {
	private := testenv.Must(rsa.GenerateKey(rand.Reader, 1024))(t) //nolint:gosec // The short key is what is tested.
	key := keyring.Key{PublicKey: base64.StdEncoding.EncodeToString(x509.MarshalPKCS1PublicKey(&private.PublicKey))}
	const allow = "insecure_short_rsa_key: true"
	testenv.Check(t, testenv.Must(schemeWith("rsa-sha256", allow))(t).CheckKey(key))
	testenv.Contains(t, fmt.Sprint(testenv.Must(schemeWith("rsa-sha256", ""))(t).CheckKey(key)), "at least 2048 bits")
	for _, algorithm := range []string{"hmac-sha256", "ed25519"} {
		_, err := schemeWith(algorithm, allow)
		testenv.Contains(t, fmt.Sprint(err), "only to an RSA algorithm")
	}
}
