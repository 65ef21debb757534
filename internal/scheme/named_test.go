package scheme_test

import (
	"crypto/hmac"
	"crypto/md5" //nolint:gosec // A provider's choice.
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"hash"
	"hash/crc32"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

func hmacWithK(function func() hash.Hash, text string) []byte {
	mac := hmac.New(function, []byte("k"))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func robokassaBody(fields, signed string) string {
	return fmt.Sprintf("%s&SignatureValue=%X", fields, md5.Sum([]byte(signed))) //nolint:gosec // A provider's choice.
}

func wayForPayBody(members, signed string) string {
	return fmt.Sprintf(`{%s,"merchantSignature":"%x"}`, members, hmacWithK(md5.New, signed))
}

func transakBody(header, claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(header)) + "." + encode([]byte(claims))
	return `{"data":"` + signed + "." + encode(hmacWithK(sha256.New, signed)) + `"}`
}

func TestFieldRecipes(t *testing.T) {
	data := base64.StdEncoding.EncodeToString([]byte(`{"payment_id":1}`))
	sha3Sum := sha3.Sum256([]byte("k" + data + "k"))
	liqpay := url.Values{"data": {data}, "signature": {base64.StdEncoding.EncodeToString(sha3Sum[:])}}.Encode()
	const plain, hs256 = "OutSum=1&InvId=2", `{"alg":"HS256"}`
	for name, c := range map[string]struct {
		preset, body string
		want         scheme.Reason
	}{
		"pairs in any case":    {"robokassa", robokassaBody(plain+"&Shp_b=1&shp_a=2", "1:2:k:shp_a=2:Shp_b=1"), ""},
		"pairs by byte":        {"robokassa", robokassaBody(plain+"&Shp_b=1&shp_a=2", "1:2:k:Shp_b=1:shp_a=2"), ""},
		"another hash":         {"robokassa", fmt.Sprintf("%s&SignatureValue=%x", plain, sha512.Sum512([]byte("1:2:k"))), ""},
		"merged pairs":         {"robokassa", robokassaBody(plain+"&Shp_a=1:Shp_b=2", "1:2:k:Shp_a=1:Shp_b=2"), scheme.MalformedBody},
		"extended hash":        {"robokassa", robokassaBody(plain+"&Shp_a=%80%00", "1:2:k:Shp_a=\x80\x00"), scheme.MalformedBody},
		"repeated field":       {"robokassa", robokassaBody(plain+"&OutSum=9", "1:2:k"), scheme.MalformedBody},
		"field in other case":  {"robokassa", robokassaBody(plain+"&outsum=9", "1:2:k"), scheme.MalformedBody},
		"field that PHP trims": {"robokassa", robokassaBody(plain+"&+OutSum=9", "1:2:k"), scheme.MalformedBody},
		"pair that PHP mends":  {"robokassa", robokassaBody(plain+"&Shp.user=9", "1:2:k"), scheme.MalformedBody},
		"no signature":         {"robokassa", plain, scheme.MalformedSignature},

		"number as a float":   {"wayforpay", wayForPayBody(`"amount":100.00`, ";;100;;;;;"), ""},
		"number as written":   {"wayforpay", wayForPayBody(`"amount":"100.00"`, ";;100.00;;;;;"), ""},
		"zeros of an integer": {"wayforpay", wayForPayBody(`"amount":100`, ";;1;;;;;"), scheme.BadSignature},
		"free field":          {"wayforpay", wayForPayBody(`"orderReference":"a;b"`, ";a;b;;;;;;"), ""},
		"moved separator":     {"wayforpay", wayForPayBody(`"merchantAccount":";a"`, ";a;;;;;;;"), scheme.MalformedBody},
		"nested field":        {"wayforpay", wayForPayBody(`"amount":[9]`, ";;;;;;;"), scheme.MalformedBody},
		"absent in one case":  {"wayforpay", wayForPayBody(`"Amount":9`, ";;;;;;;"), scheme.MalformedBody},

		"sender's password": {"tbank", fmt.Sprintf(`{"Password":"x","Token":"%x"}`, sha256.Sum256([]byte("x"))), scheme.MalformedBody},
		"older hash alone":  {"yoomoney", "operation_id=1&sha1_hash=" + strings.Repeat("0", 40), scheme.MalformedSignature},
		"version 7":         {"liqpay", liqpay, ""},
		"second envelope":   {"liqpay", liqpay + "&DATA=e30=", scheme.MalformedBody},

		"valid JWT":       {"transak", transakBody(hs256, fmt.Sprintf(`{"exp":%d}`, arrival.Unix()+1)), ""},
		"expired JWT":     {"transak", transakBody(hs256, fmt.Sprintf(`{"exp":%d}`, arrival.Unix())), scheme.UnexpectedValue},
		"far expiry":      {"transak", transakBody(hs256, `{"exp":1.9e19}`), ""},
		"past exponent":   {"transak", transakBody(hs256, `{"exp":1e9}`), scheme.UnexpectedValue},
		"other algorithm": {"transak", transakBody(`{"alg":"HS512"}`, `{}`), scheme.MalformedBody},
		"no envelope":     {"transak", `{"webhookData":{"id":"1"}}`, scheme.MalformedBody},

		"wrapped token": {"coingate", `{"event":"e","data":{"id":1,"token":"k"}}`, ""},
		"padded token":  {"coingate", "id=1&token=k%00", scheme.MissingHeader},
		"two tokens":    {"coingate", "id=1&token=k&token=x", scheme.MissingHeader},
	} {
		r := scheme.Request{Method: http.MethodPost, Body: []byte(c.body), At: arrival}
		_, err := verifier(t, c.preset, secret("v1", "k")).Verify(t.Context(), r)
		if (err == nil) != (c.want == "") || err != nil && !strings.HasPrefix(err.Error(), string(c.want)) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestUnsignedFieldsDoNotCount(t *testing.T) {
	v := verifier(t, "wayforpay", secret("v1", "k"))
	event := func(members string) (scheme.Event, []byte) {
		body := []byte(wayForPayBody(`"orderReference":"a\"b","transactionStatus":"Approved",`+members, `;a"b;1.5;;;;Approved;`))
		proof := testenv.Must(v.Verify(t.Context(), scheme.Request{Method: http.MethodPost, Body: body, At: arrival}))(t)
		signature := hmacWithK(md5.New, fmt.Sprint(`a"b;accept;`, arrival.Unix()))
		want := fmt.Sprintf(`{"orderReference":"a\"b","status":"accept","time":%d,"signature":"%x"}`, arrival.Unix(), signature)
		if got := proof.Answer().Body; got != want {
			t.Errorf("the answer is %s, want %s", got, want)
		}
		return proof.Event(), body
	}
	first, stored := event(`"amount":1.5,"fee":1`)
	second, _ := event(`"amount":"1.500","fee":2`)
	if c := second.Compare(stored); first.Fingerprint != second.Fingerprint || c.Identity != second.Identity || c.Differs != nil {
		t.Errorf("an unsigned change makes another event: %+v", c)
	}
}

func TestTimeCannotMoveIntoTheBody(t *testing.T) {
	const body = `{"id":"1"}`
	for _, c := range []struct{ preset, timeHeader, time, signatureHeader, signature string }{
		{"airwallex", "X-Timestamp", "1780000000000", "X-Signature", fmt.Sprintf("%x", hmacWithK(sha256.New, "1780000000000"+body))},
		{
			"cashfree", "X-Webhook-Timestamp", "1780000000000", "X-Webhook-Signature",
			base64.StdEncoding.EncodeToString(hmacWithK(sha256.New, "1780000000000"+body)),
		},
		{
			"dlocal", "X-Date", "2026-05-28T20:26:40.000Z", "Authorization",
			fmt.Sprintf("V2-HMAC-SHA256, Signature: %x", hmacWithK(sha256.New, "me2026-05-28T20:26:40.000Z"+body)),
		},
	} {
		v := testenv.Must(scheme.NewVerifier(loadPreset(t, c.preset), []keyring.Key{secret("v1", "k")}, scheme.Policy{Account: "me"}))(t)
		for end := range len(c.time) + 1 {
			header := testenv.Header(c.timeHeader, c.time[:end], c.signatureHeader, c.signature)
			r := scheme.Request{Method: http.MethodPost, Header: header, Body: []byte(c.time[end:] + body), At: arrival}
			if _, err := v.Verify(t.Context(), r); (err == nil) != (end == len(c.time)) {
				t.Errorf("%s: got %v for the body %s", c.preset, err, r.Body)
			}
		}
	}
}

func TestMercadoPagoRecipes(t *testing.T) {
	v := verifier(t, "mercadopago", secret("v1", "k"))
	for _, c := range []struct {
		query, requestID, ts, signed string
		ok                           bool
	}{
		{"data.id=AB", "r", "1700000000", "id:AB;request-id:r;ts:1700000000;", true},
		{"data.id=AB", "r", "1700000000000", "id:ab;request-id:r;ts:1700000000000;", true},
		{"data.id=1", "", "1", "id:1;ts:1;", true},
		{"type=payment", "r", "1", "request-id:r;ts:1;", true},
		{"data.id=1", "r", "1", "request-id:r;ts:1;", false},
		{"data.id=1&data.id=2", "r", "1", "id:1;request-id:r;ts:1;", false},
		{"data.id=1%3Brequest-id:r", "", "1", "id:1;request-id:r;ts:1;", false},
	} {
		header := testenv.Header("X-Signature", fmt.Sprintf("ts=%s,v1=%x", c.ts, hmacWithK(sha256.New, c.signed)))
		if c.requestID != "" {
			header.Set("X-Request-Id", c.requestID)
		}
		r := scheme.Request{Method: http.MethodPost, URL: "https://a/h?" + c.query, Header: header, At: arrival}
		if _, err := v.Verify(t.Context(), r); (err == nil) != c.ok {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAccountChecksumAndQuery(t *testing.T) {
	s := testenv.Must(scheme.Parse("s", []byte(`{algorithm: hmac-sha256, signed: "{account}|{query:n}|{body:crc32}", `+
		`signature: {header: Sig}, hint: true, event_id: "query:n"}`)))(t)
	keys := []keyring.Key{secret("v1", "k")}
	_, err := scheme.NewVerifier(s, keys, scheme.Policy{})
	testenv.Contains(t, fmt.Sprint(err), "set account")

	v := testenv.Must(scheme.NewVerifier(s, keys, scheme.Policy{Account: "me", PublicURL: "https://public/h"}))(t)
	signature := hmacWithK(sha256.New, fmt.Sprint("me|a b|", crc32.ChecksumIEEE([]byte("a"))))
	proof := testenv.Must(v.Verify(t.Context(), scheme.Request{
		URL: "https://a/h?n=a+b&x=1", Header: testenv.Header("Sig", fmt.Sprintf("%x", signature)), Body: []byte("a"), At: arrival,
	}))(t)
	if id, x := proof.Event().ID, proof.Query().Get("x"); id != "a b" || x != "1" {
		t.Errorf("the id is %q, and x is %q", id, x)
	}
}

func TestUnsafeFieldSchemesAreRefused(t *testing.T) {
	const hmacOf, inField = "algorithm: hmac-sha256, signature: {header: S}, signed: ", "algorithm: md5, signature: {field: s}, signed: "
	for text, want := range map[string]string{
		`algorithm: none`:                                                                 "set hint: true",
		`algorithm: none, hint: true, signed: x`:                                          "has no use with algorithm: none",
		`algorithm: token, signature: {header: A, query: b}`:                              "needs one of header, field and query",
		hmacOf + `"{body:crc32}", insecure_unsigned_body: true`:                           "set hint: true",
		hmacOf + `"{field:a}{field:b}"`:                                                   "insecure_joined_fields",
		hmacOf + `"{field:a:free};{field:b:free}"`:                                        "insecure_joined_fields",
		hmacOf + `"{field:a}.{body}"`:                                                     "does not go together",
		hmacOf + `"{field:a:odd}"`:                                                        "unknown or misplaced placeholder",
		hmacOf + `"{field:a}", event_id: b`:                                               "does not sign that field",
		hmacOf + `"{field:a}", answer: {body: "{field:b}"}`:                               "does not sign that field",
		hmacOf + `"{field:a}", payment: {id: a, outcome: {field: b}}`:                     "does not sign that field",
		hmacOf + `"{body}", event_id: "query:a"`:                                          "is not signed",
		hmacOf + `"{body}", signed_on_get: "{url}"`:                                       "needs GET under methods",
		hmacOf + `"{body}", answer: {body: "{signature}"}`:                                "go together",
		hmacOf + `"{field:a};{field:b}", base64_event: a`:                                 "must be the only field",
		inField + `"{field:a}"`:                                                           "must have {secret}",
		`algorithm: md5, signature: {header: S}, signed: "{secret}{body}"`:                "extend the hash",
		`algorithm: [sha256, sha3-256], signature: {header: S}, signed: "{body}{secret}"`: "lengths must differ",
	} {
		if _, err := scheme.Parse("s", []byte("{"+text+"}")); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// Whatever stands around a token, what is left of the request must not hold it.
func FuzzTokenIsTakenOut(f *testing.F) {
	f.Add("id=1&token=", "&a=b")
	f.Add("id=1;token=", "")
	f.Add(`{"id":1,"token":"`, `"}`)
	f.Add(`{"token":"x","data":{"token":"`, `"}}`)
	f.Add(`{"token":"`, `",`)
	s := loadPreset(f, "coingate")
	f.Fuzz(func(t *testing.T, before, after string) {
		const token = "hunter2hunter2"
		r := scheme.Request{Method: http.MethodPost, Body: []byte(before + token + after)}
		s.Normalize(&r)
		isOnlyToken := strings.Count(strings.ToLower(before+after), "token") == 1 && !strings.ContainsAny(before+after, `%\`) &&
			(strings.HasSuffix(before, "&token=") || strings.HasSuffix(before, `,"token":"`) && strings.Count(before, "{") == 1)
		if (isOnlyToken || r.Header.Get("Postern-Token-Mac") == "") && strings.Contains(string(r.Body), token) &&
			!strings.Contains(before+after, "hunter2") {
			t.Errorf("the body is still %q", r.Body)
		}
	})
}

// An altered callback that still verifies must report the same payments as the genuine one. T-Bank is left out, because
// its signature does not promise that.
func FuzzSignedFields(f *testing.F) {
	var verifiers []*scheme.Verifier
	var reported []string
	for i, name := range []string{"robokassa", "wayforpay", "yoomoney", "liqpay", "transak"} {
		s := loadPreset(f, name)
		v := testenv.Must(scheme.NewVerifier(s, []keyring.Key{secret("v1", "k")}, scheme.Policy{}))(f)
		sample := scheme.Request{Method: http.MethodPost, At: arrival}
		sample.Body, sample.Header = s.Sample("1")
		body := testenv.Must(v.Sign(sample, ""))(f).Body
		verifiers, reported = append(verifiers, v), append(reported, summary(s.Reports(body)))
		f.Add(uint8(i), false, string(body))
		f.Add(uint8(i), true, string(body))
	}
	f.Fuzz(func(t *testing.T, which uint8, asGet bool, text string) {
		i := int(which) % len(verifiers)
		r := scheme.Request{Method: http.MethodPost, Body: []byte(text), At: arrival}
		if asGet {
			r = scheme.Request{Method: http.MethodGet, URL: "https://a/h?" + text, At: arrival}
		}
		proof, err := verifiers[i].Verify(t.Context(), r)
		if err != nil {
			return
		}
		if got := summary(verifiers[i].Scheme().Reports(proof.Body())); got != reported[i] {
			t.Errorf("it reports %s, want %s", got, reported[i])
		}
	})
}
