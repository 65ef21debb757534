package apiproxy_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/apiproxy"
	"github.com/postern/postern/internal/capture"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

const secret, otherSecret, nonce = "the secret of billing", "the secret of support", "0123456789abcdef"

func mac(secret, text string) []byte {
	m := hmac.New(sha256.New, []byte(secret))
	m.Write([]byte(text))
	return m.Sum(nil)
}

func explain(t *testing.T, saved string) apiproxy.Explanation {
	api := spec.API{Name: "payouts", Guard: antireplay.Config{
		Audience: "live", RFC9421: &antireplay.RFC9421{PublicURL: "https://api.example"},
		Clients: map[string][]keyring.Key{
			"billing": {{ID: "k1", Secret: keyring.NewSecret(secret)}},
			"support": {{ID: "k2", Secret: keyring.NewSecret(otherSecret)}},
			"stored":  nil,
		},
	}}
	r := testenv.Must(capture.Parse([]byte(saved), nil))(t)
	return testenv.Must(apiproxy.Explain(t.Context(), &api, []spec.API{api}, r, time.Unix(1700000000, 0)))(t)
}

func TestExplainOwnFormat(t *testing.T) {
	digest := func(body string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(body))) }
	right := "postern-v1\nlive\nk1\n1700000000\n" + nonce + "\nPOST\n/a%20b|c?d=1\ntext/plain\n\n" + digest("[ 1 ]")
	with := func(old, signed string) string { return strings.Replace(right, old, signed, 1) }
	request := func(secret, signed string) string {
		return fmt.Sprintf("POST /a%%20b|c?d=1 HTTP/1.1\nContent-Type: text/plain\nX-Key-Id: k1\nX-Timestamp: 1700000000\n"+
			"X-Nonce: %s\nX-Signature: %x\n\n[ 1 ]", nonce, mac(secret, signed))
	}
	testenv.Check(t, explain(t, request(secret, right)).Err)
	for want, saved := range map[string]string{
		`audience "payouts"`:      request(secret, with("live", "payouts")),
		"without its query":       request(secret, with("?d=1", "")),
		"decoded path":            request(secret, with("%20", " ")),
		`Content-Type ""`:         request(secret, with("text/plain", "")),
		"without its white space": request(secret, with(digest("[ 1 ]"), digest("[1]"))),
		"lower case":              request(secret, with("POST", "post")),
		"line feed at its end":    request(secret, right+"\n"),
		"newline at its end":      request(secret+"\n", right),
		`signed with key "k2"`:    request(otherSecret, right),
		"":                        request("a guess", right),
	} {
		e := explain(t, saved)
		if e.Reason != "bad_signature" || e.Signed != right || !strings.Contains(e.Cause, want) || want == "" && e.Cause != "" {
			t.Errorf("want %q, got %s because %q, for the text %q", want, e.Reason, e.Cause, e.Signed)
		}
	}
}

func TestExplainRFC9421(t *testing.T) {
	const input = `("@method" "@target-uri");created=1700000000;keyid="k1";nonce="` + nonce + `"`
	const right = "\"@method\": GET\n\"@target-uri\": https://api.example/a?b=1\n\"@signature-params\": " + input
	request := func(signed string) string {
		signature := base64.StdEncoding.EncodeToString(mac(secret, signed))
		return "GET /a?b=1\nHost: inside:8090\nSignature-Input: s=" + input + "\nSignature: s=:" + signature + ":\n\n"
	}
	testenv.Check(t, explain(t, request(right)).Err)
	e := explain(t, request(strings.Replace(right, "https://api.example", "http://inside:8090", 1)))
	if e.Signed != right || e.Cause != "the client signed for http://inside:8090, and public_url is https://api.example" {
		t.Errorf("got %q, for the text %q", e.Cause, e.Signed)
	}
}
