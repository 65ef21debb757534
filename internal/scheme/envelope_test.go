package scheme_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

// An envelopeKind wraps and unwraps events without any of Postern's code, as a provider and an app do.
type envelopeKind struct {
	signature string
	wrap      func(event string) (body string)
	unwrap    func(data string) ([]byte, error)
}

func envelopeKinds() []envelopeKind {
	const inBase64 = "algorithm: hmac-sha256\nsigned: '{field:data}'\nbase64_event: data\nsignature: {field: signature}"
	wrapAs := func(format string, escape func(string) string) func(string) string {
		return func(event string) string {
			data := base64.StdEncoding.EncodeToString([]byte(event))
			return fmt.Sprintf(format, escape(data), hmacWithK(sha256.New, data))
		}
	}
	return []envelopeKind{
		{inBase64, wrapAs("data=%s&signature=%x", url.QueryEscape), base64.StdEncoding.DecodeString},
		{inBase64, wrapAs(`{"data":"%s","signature":"%x"}`, strings.Clone), base64.StdEncoding.DecodeString},
		{
			"algorithm: jwt-hs256\nsignature: {field: data}",
			func(event string) string { return transakBody(`{"alg":"HS256"}`, event) },
			func(token string) ([]byte, error) {
				_, rest, _ := strings.Cut(token, ".")
				claims, _, _ := strings.Cut(rest, ".")
				return base64.RawURLEncoding.DecodeString(claims)
			},
		},
	}
}

// dataOf returns the envelope's field as an app reads it.
func dataOf(body string) string {
	var fields struct{ Data string }
	if json.Unmarshal([]byte(body), &fields) == nil {
		return fields.Data
	}
	form, _ := url.ParseQuery(body)
	return form.Get("data")
}

// FuzzEnvelopes wraps an event, and then edits the body. An event must mean the same inside an envelope as on its own.
// An edited body must be rejected, or else be that same event to Postern and to the app.
func FuzzEnvelopes(f *testing.F) {
	const paid = `{"charge":{"id":"c1","status":"done","total":2050,"currency":"eur"}}`
	var verifiers []*scheme.Verifier
	var filters []*scheme.Filter
	filterFor := func(s *scheme.Scheme) *scheme.Filter {
		term := testenv.Must(s.FilterTerm("charge.status", []string{"done"}))(f)
		return testenv.Must(scheme.ParseFilter(s.EventFilter([]scheme.Term{term}).Encode()))(f)
	}
	kinds := envelopeKinds()
	for i, kind := range kinds {
		s := testenv.Must(scheme.Parse("scheme", []byte(kind.signature+chargeBlock)))(f)
		verifiers = append(verifiers, testenv.Must(scheme.NewVerifier(s, []keyring.Key{secret("v1", "k")}, scheme.Policy{}))(f))
		filters = append(filters, filterFor(s))
		for _, insert := range []string{"", `"charge":{"id":"c2"},`, `"Data":"e30=",`, "DATA=e30%3D&", "charge.id=2&", `\n`} {
			f.Add(uint8(i), paid, uint16(min(i, 1)), uint8(0), insert)
		}
		f.Add(uint8(i), paid, uint16(len(kind.wrap(paid))-1), uint8(0), `,"Data":"e30="`)
		f.Add(uint8(i), ` {"exp":1e3,"charge":"{\"id\":1}"}`, uint16(20), uint8(1), "A")
		f.Add(uint8(i), "charge.id=1", uint16(0), uint8(0), "")
	}
	plain := testenv.Must(scheme.Parse("scheme", []byte(plainSignature+chargeBlock)))(f)
	plainFilter := filterFor(plain)

	f.Fuzz(func(t *testing.T, which uint8, event string, at uint16, cut uint8, insert string) {
		i := int(which) % len(kinds)
		verify := func(body string) (scheme.Proof, error) {
			return verifiers[i].Verify(t.Context(), scheme.Request{Method: http.MethodPost, Body: []byte(body), At: arrival})
		}
		body := kinds[i].wrap(event)
		start := int(at) % (len(body) + 1)
		edited := body[:start] + insert + body[min(start+int(cut), len(body)):]
		want := summary(plain.Reports([]byte(event)))
		var members map[string]json.RawMessage
		isObject := json.Unmarshal([]byte(event), &members) == nil && members != nil

		original, refusal := verify(body)
		if refusal != nil && isObject && members["exp"] == nil {
			t.Fatalf("a signed event is rejected: %v", refusal)
		}
		for _, text := range []string{body, edited} {
			proof, err := verify(text)
			if err != nil {
				continue
			}
			if refusal != nil || proof.Event().Fingerprint != original.Event().Fingerprint {
				t.Fatalf("the edit makes a new event: %q", text)
			}
			if got := summary(verifiers[i].Scheme().Reports(proof.Body())); got != want {
				t.Errorf("%q reports %s, want %s", text, got, want)
			}
			if got := filters[i].Check(proof.Body(), false); (got == nil) != (plainFilter.Check([]byte(event), false) == nil) {
				t.Errorf("where treats %q otherwise than its event: %+v", text, got)
			}
			if read, _ := kinds[i].unwrap(dataOf(text)); string(read) != event {
				t.Errorf("an app reads %q from %q", read, text)
			}
		}

		// Some providers wrap a part of the event in a string.
		if charge := string(members["charge"]); strings.HasPrefix(charge, "{") && charge == strings.ToValidUTF8(charge, "") {
			quoted := testenv.Must(json.Marshal(charge))(t)
			got := summary(plain.Reports(fmt.Appendf(nil, `{"charge":%s}`, quoted)))
			if want := summary(plain.Reports(fmt.Appendf(nil, `{"charge":%s}`, charge))); got != want {
				t.Errorf("JSON in a string reports %s, want %s", got, want)
			}
		}
	})
}
