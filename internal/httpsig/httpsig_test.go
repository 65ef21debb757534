package httpsig_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/postern/postern/internal/httpsig"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

// The vectors give the RFC's verdict. The RFC does not require any component to be covered.
func TestVectors(t *testing.T) {
	for line := range bytes.Lines(testenv.Vectors(t, "rfc9421.jsonl")) {
		var v struct {
			Case, Alg, Method, URL, Expect string
			KeyID                          string `json:"key_id"`
			PublicKey                      string `json:"public_key"`
			Secret                         []byte
			Now                            int64
			Headers                        map[string]string
			Body                           []byte `json:"body_b64"`
		}
		testenv.Check(t, json.Unmarshal(line, &v))
		key, err := httpsig.SecretKey(v.Secret, v.Alg)
		if v.PublicKey != "" {
			key, err = httpsig.PublicKey(testenv.Must(keyring.ParsePublicKeys(v.PublicKey))(t)[0].Key, v.Alg)
		}
		testenv.Check(t, err)
		u, now := testenv.Must(url.Parse(v.URL))(t), time.Unix(v.Now, 0)
		m := httpsig.Message{Method: v.Method, Scheme: u.Scheme, Host: u.Host, Target: u.RequestURI()}
		m.Header = http.Header{}
		for name, value := range v.Headers {
			m.Header.Add(name, value)
		}
		accepted := slices.ContainsFunc(testenv.Must(httpsig.Parse(m.Header))(t), func(s httpsig.Signature) bool {
			genuine, _ := s.Verify(m, key)
			return genuine && s.KeyID == v.KeyID &&
				(!s.Covers("content-digest") || httpsig.DigestMatches(m.Header, v.Body)) &&
				now.Sub(s.Created) < 5*time.Minute && (s.Expires.IsZero() || now.Before(s.Expires))
		})
		if accepted != (v.Expect == "accept") {
			t.Errorf("%s: accepted is %v", v.Case, accepted)
		}
	}
}

func TestComponents(t *testing.T) {
	key := testenv.Must(httpsig.SecretKey([]byte("key"), ""))(t)
	for identifier, want := range map[string]string{
		`"@scheme"`: "https", `"@authority"`: "api.example", `"host"`: "API.example:443", `"@path"`: "/a%2Fb",
		`"@request-target"`: "/a%2Fb?n+1=x+y~*&d=1&d=2", `"@query-param";name="n%201"`: "x%20y%7E*",
		`"x-list"`: "a, b",
		// These components are absent, ambiguous or not supported.
		`"@query-param";name="d"`: "", `"x-list";sf`: "", `"X-List"`: "", `"absent"`: "",
		`"@status"`: "", `"@path" "@path"`: "", `token`: "",
	} {
		mac := hmac.New(sha256.New, []byte("key"))
		mac.Write([]byte(identifier + ": " + want + "\n\"@signature-params\": (" + identifier + ")"))
		signature := "s=:" + base64.StdEncoding.EncodeToString(mac.Sum(nil)) + ":"
		m := httpsig.Message{Scheme: "https", Host: "API.example:443", Target: "/a%2Fb?n+1=x+y~*&d=1&d=2"}
		m.Header = testenv.Header(
			"X-List", " a", "X-List", "b\t", "Signature-Input", "s=("+identifier+")", "Signature", signature)
		genuine, err := testenv.Must(httpsig.Parse(m.Header))(t)[0].Verify(m, key)
		if genuine != (want != "") || (err == nil) != genuine {
			t.Errorf("%s: got %v, %v", identifier, genuine, err)
		}
	}
}

func TestDigest(t *testing.T) {
	const empty = "sha-256=:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=:"
	for value, want := range map[string]bool{
		empty: true, empty + ", md5=:AAAA:": true,
		empty + ", sha-512=:AAAA:": false, "md5=:AAAA:": false, "sha-256=::": false, "": false,
	} {
		if httpsig.DigestMatches(testenv.Header("Content-Digest", value), nil) != want {
			t.Errorf("%q: want %v", value, want)
		}
	}
}

// No input causes a panic, and no input verifies without the key.
func FuzzParse(f *testing.F) {
	f.Add(`s=("@method" "@query-param";name="a" "x");created=1;keyid="k";nonce="n", t=();expires=@1`,
		"s=:AAAA:, t=%\"a\"", "/?a=1")
	key := testenv.Must(httpsig.SecretKey([]byte("key"), ""))(f)
	f.Fuzz(func(t *testing.T, input, signature, target string) {
		header := testenv.Header("Signature-Input", input, "Signature", signature,
			"Content-Digest", signature, "X", "1")
		signatures, _ := httpsig.Parse(header)
		for _, s := range signatures {
			if genuine, _ := s.Verify(httpsig.Message{Target: target, Header: header}, key); genuine {
				t.Fatal("it verified")
			}
		}
		if httpsig.DigestMatches(header, []byte("unknown")) {
			t.Fatal("the digest matched")
		}
	})
}
