package scheme_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/verify/presets"
)

func custom(t testing.TB, yaml string) *scheme.Verifier {
	t.Helper()
	s := testenv.Must(scheme.Parse("scheme", []byte(yaml)))(t)
	return testenv.Must(scheme.NewVerifier(s, []keyring.Key{secret("v1", "key")}, scheme.Policy{}))(t)
}

func TestCustomScheme(t *testing.T) {
	v := custom(t, `
algorithm: hmac-sha256
signed: "v1:{method} {url}:{header:X-Nonce}:{timestamp}:{body}"
signature: {header: X-Sig, prefix: "v1=", encoding: base64}
timestamp: {header: X-Time, format: rfc3339}
event_id: header:X-Nonce`)
	const when = "2027-01-15T09:00:00+01:00"
	signature := base64.StdEncoding.EncodeToString(mac("key", "v1:POST https://pay.example/h:n1:"+when+":{}"))
	r := scheme.Request{
		Method: http.MethodPost, URL: "https://pay.example/h", Body: []byte("{}"), At: arrival,
		Header: testenv.Header("X-Sig", "v1="+signature, "X-Time", when, "X-Nonce", "n1"),
	}
	proof := testenv.Must(v.Verify(t.Context(), r))(t)
	if id := proof.Event().ID; id != "n1" {
		t.Errorf("the event is %q, want n1", id)
	}
	r.Header.Add("X-Nonce", "n2")
	if _, err := v.Verify(t.Context(), r); err == nil {
		t.Error("a second value of a signed header was let through")
	}
}

func TestStandardWebhooksNamesAndVersions(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	testenv.Check(t, err)
	toBase64 := base64.StdEncoding.EncodeToString
	v := verifier(t, "standard-webhooks", secret("shared", "whsec_"+toBase64([]byte("key"))),
		keyring.Key{ID: "public", PublicKey: "whpk_" + toBase64(public)})
	const signed = "m1.1800000000.{}"
	for _, family := range []string{"Webhook", "Svix"} {
		for signature, key := range map[string]string{
			"v2,abcd v1," + toBase64(mac("key", signed)):              "shared",
			"v1a," + toBase64(ed25519.Sign(private, []byte(signed))):  "public",
			"v1," + toBase64(mac(string(public), signed)):             "",
			"v1a," + toBase64(ed25519.Sign(private, []byte("other"))): "",
		} {
			header := testenv.Header(family+"-Id", "m1", family+"-Timestamp", "1800000000",
				family+"-Signature", signature)
			proof, err := v.Verify(t.Context(), scheme.Request{Header: header, Body: []byte("{}"), At: arrival})
			if proof.KeyID != key || (err == nil) != (key != "") {
				t.Errorf("%s %.8s: got key %q and %v, want key %q", family, signature, proof.KeyID, err, key)
			}
		}
	}
}

// Moving the start of the body into a header keeps the signed text the same.
func TestHeaderCannotSwallowTheBody(t *testing.T) {
	signature := "t=1800000000,h=x-event-type,v1=" +
		hex.EncodeToString(mac("key", `1800000000.x-event-type.paid.{"amount":1.5}`))
	v := verifier(t, "coinbase-cdp", secret("v1", "key"))
	for eventType, body := range map[string]string{"paid": `{"amount":1.5}`, `paid.{"amount":1`: "5}"} {
		header := testenv.Header("X-Webhook-Signature", signature, "X-Event-Type", eventType, "X-Event-Id", "unsigned")
		proof, err := v.Verify(t.Context(), scheme.Request{Header: header, Body: []byte(body), At: arrival})
		if (err == nil) != (eventType == "paid") || err == nil && proof.Event().ID == "unsigned" {
			t.Errorf("type %q: got %v", eventType, err)
		}
	}
}

func TestTextCannotMoveBetweenHeaders(t *testing.T) {
	const names = "x-event-id x-event-type"
	signature := "t=1800000000,h=" + names + ",v1=" +
		hex.EncodeToString(mac("key", "1800000000."+names+".e1.payments.paid.{}"))
	v := verifier(t, "coinbase-cdp", secret("v1", "key"))
	for id, eventType := range map[string]string{"e1": "payments.paid", "e1.payments": "paid"} {
		header := testenv.Header("X-Webhook-Signature", signature, "X-Event-Type", eventType, "X-Event-Id", id)
		_, err := v.Verify(t.Context(), scheme.Request{Header: header, Body: []byte("{}"), At: arrival})
		if (err == nil) != (id == "e1") {
			t.Errorf("id %q: got %v", id, err)
		}
	}
}

const plain = "algorithm: hmac-sha256\nsigned: '{body}'\nsignature: {header: X-Sig}\n"

func eventOf(t testing.TB, v *scheme.Verifier, body string) scheme.Event {
	t.Helper()
	header := testenv.Header("X-Sig", hex.EncodeToString(mac("key", body)))
	proof := testenv.Must(v.Verify(t.Context(), scheme.Request{Header: header, Body: []byte(body)}))(t)
	return proof.Event()
}

// An empty want means that the event is identified by its digest.
func TestFields(t *testing.T) {
	for _, c := range []struct{ fields, body, want string }{
		{"a.b", `{"a":{"b":1.10}}`, "1.10"},
		{"a.b", `{"a":{"b":"\u0078"},"c":1,"c":2}`, "x"},
		{"a.b", `{"a":"{\"b\":7}"}`, "7"},
		{"a.b", `{"a":{"b":1},"a":{}}`, ""},
		{"a.b", `{"a":{"b":1}} x`, ""},
		{"a.b", `{"a":[{"b":1}]}`, ""},
		{"a", `{"a":true}`, ""},
		{"a", `b=1&a=x+%2F`, "x /"},
		{"a", `<x href="?b=1&a=2">`, ""},
		{"a[].b", `{"a":[{"b":1},{"b":2}]}`, "1,2"},
		{"a[].b", `{"a":[{"b":1},{}]}`, ""},
		{"a[].b", `{"a":[]}`, ""},
		{"'[].b'", `[{"b":1}]`, "1"},
		{"a[-1]", `{"a":[1,2,3]}`, "3"},
		{"a|b", `{"a":null,"b":2}`, "2"},
		{"[a, 'b?']", `{"a":1}`, "1"},
		{"[a, b]", `{"a":1}`, ""},
	} {
		got := eventOf(t, custom(t, plain+"event_id: "+c.fields), c.body).ID
		if got != c.want && (c.want != "" || !strings.HasPrefix(got, "sha256:")) {
			t.Errorf("%s of %s: got %q, want %q", c.fields, c.body, got, c.want)
		}
	}
}

// Stores keep these digests for ever. If one changes, old events look new again.
func TestStoredDigestsNeverChange(t *testing.T) {
	v := custom(t, plain+"event_id: [a, b]\nobject_id: b\nobject_kind: a")
	byFields, byDigest := eventOf(t, v, `{"a":"x","b":1}`), eventOf(t, v, "{}")
	var got []string
	for _, digest := range [][32]byte{byFields.Identity, byFields.Fingerprint, byFields.ObjectKey, byDigest.Identity} {
		got = append(got, hex.EncodeToString(digest[:8]))
	}
	want := []string{"5a17f89ad1d576e7", "cdab067e9f3beb32", "84327903faab7e70", "597fae90a11e36fb"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIdentityIsEqualExactlyWhenFieldsAre(t *testing.T) {
	v := custom(t, plain+"event_id: [a, 'b[]', 'c?']")
	random := rand.New(rand.NewPCG(1, 2))
	word := func() string {
		return []string{`"x"`, `"x,x"`, `"x:x"`, `"xx"`, `1`, `"1"`, `1.0`, `"\u0001"`}[random.IntN(8)]
	}
	byIdentity, byFields := map[[32]byte]string{}, map[string][32]byte{}
	for range 5000 {
		members := []string{
			`"a":` + word(), `"b":[` + word() + strings.Repeat(","+word(), random.IntN(3)) + "]", `"c":` + word(),
		}[:2+random.IntN(2)]
		fields := strings.Join(members, ",")
		members = append(members, `"noise":`+strconv.Itoa(random.Int()))
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		identity := eventOf(t, v, "{"+strings.Join(members, ", ")+"}").Identity
		if other, seen := byIdentity[identity]; seen && other != fields {
			t.Fatalf("%s and %s merge", fields, other)
		}
		if other, seen := byFields[fields]; seen && other != identity {
			t.Fatalf("%s has two identities", fields)
		}
		byIdentity[identity], byFields[fields] = fields, identity
	}
}

// A field that we read is the one that encoding/json reads.
func FuzzFields(f *testing.F) {
	for _, body := range []string{
		`{"id":"a","b":[{"c":"{\"d\":[1]}"}]}`, `{"id":"a","id":"b"}`, "id=1&b=2", `{"\u0069d":1e5}`,
	} {
		f.Add(body)
	}
	v := custom(f, plain+"event_id: id\nobject_id: 'b[].c.d[-1]|b.*'")
	f.Fuzz(func(t *testing.T, body string) {
		var members map[string]json.RawMessage
		id := eventOf(t, v, body).ID
		if json.Unmarshal([]byte(body), &members) != nil || strings.HasPrefix(id, "sha256:") {
			return
		}
		want := string(members["id"])
		_ = json.Unmarshal(members["id"], &want) // A number stays as written.
		if id != want {
			t.Fatalf("we read %q, and encoding/json %q", id, want)
		}
	})
}

// A signedSample is a genuine request of a preset that takes a secret.
type signedSample struct {
	*scheme.Verifier
	request scheme.Request
	event   scheme.Event
}

func signedSamples(t testing.TB) (samples []signedSample) {
	for _, name := range presets.Names() {
		if s := testenv.Must(scheme.Preset(name))(t); s.TakesSecret() && s.DetectsChanges() {
			v := verifier(t, name, secret("v1", "00112233"))
			r := scheme.Request{Method: http.MethodPost, URL: "https://pay.example/h", At: arrival}
			r.Body, r.Header = s.Sample("1")
			r.Header.Set("X-QN-Nonce", "n") // All fuzzing processes need the same nonce.
			r = testenv.Must(v.Sign(r, ""))(t)
			proof := testenv.Must(v.Verify(t.Context(), r))(t)
			samples = append(samples, signedSample{v, r, proof.Event()})
		}
	}
	return samples
}

// checkTampered checks that a request changed without the key is rejected, or counts as a replay.
func (s signedSample) checkTampered(t testing.TB, header http.Header, body []byte) {
	r := s.request
	r.Header, r.Body = header, body
	proof, err := s.Verify(t.Context(), r)
	if _, refused := errors.AsType[*scheme.Rejection](err); refused {
		return
	}
	testenv.Check(t, err)
	// Shopify's topic header is not signed, and its preset documents that risk.
	const topic = "X-Shopify-Topic"
	if proof.Event().Fingerprint != s.event.Fingerprint && header.Get(topic) == s.request.Header.Get(topic) {
		t.Fatalf("%s takes as new: %v %q", s.Scheme().Name, header, body)
	}
}

func TestTamperingNeverMakesANewRequest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	mutate := func(text string) string {
		const alphabet = " ,.:;=&\"{}[]\\0159aAfF-+%\x00\xff"
		at := random.IntN(len(text))
		return text[:at] + string(alphabet[random.IntN(len(alphabet))])[:random.IntN(2)] + text[at+random.IntN(2):]
	}
	for _, s := range signedSamples(t) {
		for range 200 {
			s.checkTampered(t, s.request.Header, []byte(mutate(string(s.request.Body))))
			for _, name := range slices.Sorted(maps.Keys(s.request.Header)) {
				header := s.request.Header.Clone()
				header.Set(name, mutate(header.Get(name)))
				s.checkTampered(t, header, s.request.Body)
			}
		}
	}
}

func FuzzTampering(f *testing.F) {
	samples := signedSamples(f)
	for i, s := range samples {
		var lines strings.Builder
		testenv.Check(f, s.request.Header.Write(&lines))
		f.Add(uint8(i), lines.String(), s.request.Body)
	}
	f.Fuzz(func(t *testing.T, preset uint8, lines string, body []byte) {
		header := http.Header{}
		for line := range strings.Lines(lines) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
			header.Add(name, value)
		}
		samples[int(preset)%len(samples)].checkTampered(t, header, body)
	})
}
