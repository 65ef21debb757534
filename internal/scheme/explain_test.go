package scheme_test

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

var arrival = time.Unix(1800000000, 0)

func verifier(t testing.TB, provider string, keys ...keyring.Key) *scheme.Verifier {
	t.Helper()
	return testenv.Must(scheme.NewVerifier(testenv.Must(scheme.Preset(provider))(t), keys, scheme.Policy{Account: "a1"}))(t)
}

func secret(id, text string) keyring.Key { return keyring.Key{ID: id, Secret: keyring.NewSecret(text)} }

func mac(key, message string) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(message))
	return h.Sum(nil)
}

func stripe(key, timestamp, body string) http.Header {
	return testenv.Header("Stripe-Signature", "t="+timestamp+",v1="+hex.EncodeToString(mac(key, timestamp+"."+body)))
}

func TestExplanations(t *testing.T) {
	const (
		key  = "whsec_aHVudGVyMg=="
		now  = "1800000000"
		body = `{"b":"a/é","a":1.10}`
	)
	toBase64 := base64.StdEncoding.EncodeToString
	genuine := stripe(key, now, body)
	expired := secret("old", "retired")
	expired.NotAfter = arrival.Add(-time.Hour)
	others := map[string]*scheme.Verifier{
		"live": verifier(t, "stripe", secret("k", "theirs")),
		"code": verifier(t, "github", secret("k", "octo")),
	}
	const indented = "{\n  \"b\": \"a/é\",\n  \"a\": 1.10\n}"
	for name, c := range map[string]struct {
		provider, secret string
		header           http.Header
		body             string
		reason           scheme.Reason
		hint             string
	}{
		"newline added": {header: genuine, body: body + "\n", hint: "final newline, which was added"},
		"newline lost":  {header: stripe(key, now, body+"\n"), hint: "final newline on the body, which was lost"},
		"line endings":  {header: stripe(key, now, "a\nb"), body: "a\r\nb", hint: "became CRLF"},
		"pretty-printed": {
			header: genuine, body: indented, hint: "re-serialised: the signature matches it as compact JSON",
		},
		"compacted":      {header: stripe(key, now, indented), hint: "indented by two spaces"},
		"written by PHP": {header: genuine, body: `{"b":"a\/\u00e9","a":1.10}`, hint: "re-serialised"},
		"quotes":         {secret: `"` + key + `"`, header: genuine, hint: "without the quotes"},
		"white space":    {secret: key + " ", header: genuine, hint: "without the white space"},
		"sender decodes": {header: stripe("hunter2", now, body), hint: "base64-decoded first"},
		"two faults":     {secret: "'" + key + "'", header: genuine, body: body + "\r\n", hint: "two things are wrong"},
		"another source": {header: stripe("theirs", now, body), hint: `key "k" of source "live"`},
		"expired key": {
			header: stripe("retired", now, body),
			reason: scheme.ExpiredKey, hint: `key "old", which expired at 2027-01-15T07:00:00Z`,
		},
		"base64 for hex": {
			header: testenv.Header("Stripe-Signature", "t="+now+",v1="+toBase64(mac(key, now+"."+body))),
			reason: scheme.MalformedSignature, hint: "when read as base64",
		},
		"hex for base64": {
			provider: "bitpay", header: testenv.Header("X-Signature", hex.EncodeToString(mac(key, body))),
			reason: scheme.MalformedSignature, hint: "when read as hex",
		},
		"milliseconds": {
			header: stripe(key, now+"000", body),
			reason: scheme.FutureTimestamp, hint: "in milliseconds where this scheme has seconds",
		},
		"301 s old": {header: stripe(key, "1799999699", body), reason: scheme.StaleTimestamp, hint: "5m1s ago"},
		"301 s ahead": {
			header: stripe(key, "1800000301", body), reason: scheme.FutureTimestamp, hint: "5m1s ahead of our clock",
		},
		"no header": {reason: scheme.MissingHeader, hint: "no Stripe-Signature header"},
		"another provider": {
			header: testenv.Header("X-Hub-Signature-256", "sha256="+strings.Repeat("0", 64)),
			reason: scheme.MissingHeader, hint: "another provider: github",
		},
		"another source's request": {
			header: testenv.Header("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac("octo", body))),
			reason: scheme.MissingHeader, hint: "post to /hooks/code",
		},
		"forged": {
			header: stripe("unknown", now, body), hint: "no usual cause makes the signature match. Ruled out: quotes",
		},
		"altered": {header: genuine, body: strings.Replace(body, "1.10", "9.10", 1), hint: "no usual cause"},
		"sender does not decode": {
			provider: "standard-webhooks", hint: "used as it is",
			header: testenv.Header("Webhook-Id", "1", "Webhook-Timestamp", now,
				"Webhook-Signature", "v1,"+toBase64(mac(key, "1."+now+"."+body))),
		},
		"seconds": {
			provider: "revolut", reason: scheme.StaleTimestamp, hint: "in seconds where this scheme has milliseconds",
			header: testenv.Header("Revolut-Request-Timestamp", now,
				"Revolut-Signature", "v1="+hex.EncodeToString(mac(key, "v1."+now+"."+body))),
		},
		"proxy": {
			provider: "square", hint: `matches the URL "https://pay.example/api/h"`,
			header: testenv.Header("X-Forwarded-Host", "pay.example", "X-Forwarded-Prefix", "/api",
				"X-Square-Hmacsha256-Signature", toBase64(mac(key, "https://pay.example/api/h"+body))),
		},
	} {
		t.Run(name, func(t *testing.T) {
			keys := []keyring.Key{secret("v1", cmp.Or(c.secret, key))}
			if c.provider == "" {
				keys = append(keys, expired)
			}
			v := verifier(t, cmp.Or(c.provider, "stripe"), keys...)
			r := scheme.Request{
				Method: http.MethodPost, URL: "https://gateway:8080/h",
				Header: c.header, Body: []byte(cmp.Or(c.body, body)), At: arrival,
			}
			hint := v.Explain(t.Context(), r, others)
			if !strings.Contains(hint, c.hint) || strings.Contains(hint, "aHVudGVy") {
				t.Errorf("the hint is %q, want %q in it", hint, c.hint)
			}
			// Explain must not change the verdict.
			_, err := v.Verify(t.Context(), r)
			rejection, ok := errors.AsType[*scheme.Rejection](err)
			if !ok || rejection.Reason != cmp.Or(c.reason, scheme.BadSignature) {
				t.Errorf("the verdict is %v", err)
			}
		})
	}
}

func TestWindowIncludesItsEnds(t *testing.T) {
	v := verifier(t, "stripe", secret("v1", "key"))
	for _, timestamp := range []string{"1799999700", "1800000300"} {
		r := scheme.Request{Header: stripe("key", timestamp, ""), At: arrival}
		if _, err := v.Verify(t.Context(), r); err != nil || v.Explain(t.Context(), r, nil) != "" {
			t.Errorf("%s: %v", timestamp, err)
		}
	}
}
