package scheme_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

const byteOrderMark = "\uFEFF"

// checkComparison compares two events in both directions, and returns what differs.
func checkComparison(t testing.TB, one, other scheme.Event, oneBody, otherBody string) []string {
	t.Helper()
	forth, back := one.Compare([]byte(otherBody)), other.Compare([]byte(oneBody))
	if forth.Identity != other.Identity || back.Identity != one.Identity {
		t.Errorf("%.80q and %.80q: Compare does not give the other body's identity", oneBody, otherBody)
	}
	if !slices.Equal(forth.Differs, back.Differs) {
		t.Errorf("%.80q and %.80q: %q differ one way, and %q the other",
			oneBody, otherBody, forth.Differs, back.Differs)
	}
	if equal := one.ContentDigest() == other.ContentDigest(); equal != (len(forth.Differs) == 0) {
		t.Errorf("%.80q and %.80q: %q differ, but equal content is %v", oneBody, otherBody, forth.Differs, equal)
	}
	return forth.Differs
}

func TestCompare(t *testing.T) {
	v := custom(t, plain+"event_id: id\nvaries: [try, retry.count, 'txs[].seen', links, data.sent|meta.*]")
	deep := func(value string) string { return strings.Repeat(`[`, 200) + value + strings.Repeat(`]`, 200) }
	for _, c := range []struct{ one, other, differs string }{
		{`{"id":1,"a":"x","b":{"c":1,"d":2}}`, ` { "b": {"d":2, "c":1}, "a": "\u0078", "id": 1 }`, ""},
		{`{"id":1,"try":1}`, byteOrderMark + `{"id":1,"try":{"n":2}}`, ""},
		{`{"id":1}`, `{"id":1,"retry":{"count":1},"links":[1,{"a":2}],"meta":{"a":1}}`, ""},
		{`{"retry":{"count":1,"why":"a"}}`, `{"retry":{"count":2,"why":"b"}}`, "retry.why"},
		{`{"id":1,"z":1,"b":{"try":1}}`, `{"id":2,"z":2,"b":{"try":2}}`, "b.try id z"},
		{`{"n":1.10}`, `{"n":1.1}`, "n"},
		{`{"n":9007199254740992}`, `{"n":9007199254740993}`, "n"},
		{`{"n":1}`, `{"n":"1"}`, "n"},
		{`{"a":1}`, `{"a":1,"b":null,"c":{},"d":[]}`, "b c d"},
		{`{"a":{}}`, `{"a":[]}`, "a"},
		{`{"a.b":1}`, `{"a":{"b":1}}`, "a.b"},
		{`{"txs":[{"id":1,"seen":1}]}`, `{"txs":[{"id":1,"seen":2}]}`, ""},
		{`{"txs":[{"id":1},{"id":2}]}`, `{"txs":[{"id":2},{"id":1}]}`, "txs[].id"},
		{`{"txs":[{"a":1},{"b":1}]}`, `{"txs":[{"b":1},{"a":1}]}`, "txs[].a txs[].b"},
		{`{"txs":[{"seen":1}]}`, `{"txs":[{"seen":1},{"seen":1}]}`, "txs[]"},
		{`[{"a":1}]`, `[{"a":2}]`, "[].a"},
		{`{"data":"{\"sent\":1,\"sum\":1}"}`, `{"data":"{\"sent\":2,\"sum\":2}"}`, "data.sum"},
		{`{"a":"{1"}`, `{"a":"{2"}`, "a"},
		{"{\"a\":\"\xfe\",\"try\":1}", "{\"a\":\"\xff\",\"try\":2}", "a"},
		{`{"a\u0000\n":1}`, `{"a\u0000\n":2}`, "a??"},
		{deep("1"), deep("2"), strings.Repeat("[]", 50)},

		{"id=1&a=x+y&try=1&links[0]=a", "try=2&a=x%20y&id=1&links[0]=b", ""},
		{"id=1&a=1&trying=1", "id=1&b=1&trying=2", "a b trying"},
		{"a=1&a=2", "a=2&a=1", "a"},
		{"a=%u010D&try=1", "a=%u010D&try=2", ""},
		{"a=%u010D", "a=%25u010D", "a"},

		{"<a>1</a>", "<a>1</a>", ""},
		{"<a>1</a>", "<a>2</a>", "body"},
		{"private words", "other words", "body"},
		{`{"a":1,"a":2}`, `{"a":2,"a":1}`, "body"},
		{`{"a":1}`, `{"a":1} x`, "body"},
		{`{"a":1}`, `{"a":1]`, "body"},
	} {
		got := checkComparison(t, eventOf(t, v, c.one), eventOf(t, v, c.other), c.one, c.other)
		if !slices.Equal(got, strings.Fields(c.differs)) {
			t.Errorf("%.80q and %.80q: got %q, want %q", c.one, c.other, got, c.differs)
		}
	}
}

func TestCompareIsBounded(t *testing.T) {
	v := custom(t, plain+"varies: try")
	object := func(members, value, try int) string {
		var text strings.Builder
		for i := range members {
			fmt.Fprintf(&text, `"%05d%s":%d,`, i, strings.Repeat("é", 60), value)
		}
		return fmt.Sprintf(`{%s"try":%d}`, text.String(), try)
	}
	few := eventOf(t, v, object(30, 1, 1))
	names := few.Compare([]byte(object(30, 2, 1))).Differs
	if len(names) != 20 || !slices.IsSorted(names) || len(names[0]) > 100 || !utf8.ValidString(names[0]) {
		t.Errorf("got %q, want 20 short and sorted names", names)
	}
	many := eventOf(t, v, object(10_001, 1, 1))
	if got := many.Compare([]byte(object(10_001, 1, 2))).Differs; got != nil {
		t.Errorf("a retry of a wide object differs in %q", got)
	}
	if got := many.Compare([]byte(object(10_001, 2, 1))).Differs; !slices.Equal(got, []string{"body"}) {
		t.Errorf("another wide object differs in %q, want body", got)
	}
}

// signedBy returns the event in a body, and the body with any signature in it.
func signedBy(t testing.TB, v *scheme.Verifier, header http.Header, body string) (scheme.Event, string) {
	t.Helper()
	r := scheme.Request{Method: http.MethodPost, Header: header, Body: []byte(body), At: arrival}
	r = testenv.Must(v.Sign(r, ""))(t)
	proof := testenv.Must(v.Verify(t.Context(), r))(t)
	return proof.Event(), string(r.Body)
}

func TestCompareSeesOnlyWhatIsSigned(t *testing.T) {
	item := func(more string) string {
		return `{"notificationItems":[{"NotificationRequestItem":{"pspReference":"1","eventCode":"CHARGEBACK",` +
			more + `}}]}`
	}
	for _, c := range []struct{ preset, one, other, differs string }{
		{"adyen", item(`"reason":"a"`), item(`"reason":"b"`), ""},
		{"adyen", item(`"amount":{"value":1}`), item(`"amount":{"value":2}`),
			"notificationItems[].NotificationRequestItem.amount.value"},
		{"cryptomus", `{"uuid":"1","status":"paid","from":"a"}`, `{"uuid":"1","status":"paid","from":"b"}`, "from"},
		{"plisio", "txn_id=1&status=new&comment=a", "txn_id=1&status=new&comment=b", "comment"},
		{"nowpayments", `{"id":1,"amount":1.50}`, `{"amount":15e-1,"id":1}`, ""},
		{"nowpayments", `{"id":1,"amount":0.00000001,"a":[1]}`, `{"id":1,"amount":0.00000001,"a":[2]}`, "a[]"},
	} {
		v := verifier(t, c.preset, secret("v1", "00112233"))
		one, oneBody := signedBy(t, v, nil, c.one)
		other, otherBody := signedBy(t, v, nil, c.other)
		if got := checkComparison(t, one, other, oneBody, otherBody); !slices.Equal(got, strings.Fields(c.differs)) {
			t.Errorf("%s, %s and %s: got %q, want %q", c.preset, c.one, c.other, got, c.differs)
		}
		if got := one.Compare([]byte("%")).Differs; !slices.Equal(got, []string{"body"}) {
			t.Errorf("%s: a damaged body differs in %q, want body", c.preset, got)
		}
	}
}

// A sender that writes numbers as PHP does signs a form other than the first one that we try.
func TestCompareFollowsTheSignedSpelling(t *testing.T) {
	v := custom(t, plain+"rewrite: sorted-json\nevent_id: [id, paid]\nvaries: try")
	const body = `{"id":1,"paid":1.0e-8,"try":1}`
	header := testenv.Header("X-Sig", hex.EncodeToString(mac("key", body)))
	proof := testenv.Must(v.Verify(t.Context(), scheme.Request{Header: header, Body: []byte(body)}))(t)
	e := proof.Event()
	got := e.Compare([]byte(`{"id":1,"paid":0.00000001,"try":2}`))
	if diff := cmp.Diff(scheme.Comparison{Identity: e.Identity}, got); diff != "" {
		t.Error(diff)
	}
}

func TestCompareOutlivesTheRequest(t *testing.T) {
	v := custom(t, `
algorithm: hmac-sha256
signed: "{header:X-Id}.{body}"
signature: {header: X-Sig}
event_id: [header:X-Id, a]
insecure_unsigned_headers: {topic: X-Topic, identity: X-Try}`)
	for _, body := range []string{`{"a":1}`, `{"no":"id"}`} {
		signature := hex.EncodeToString(mac("key", "1."+body))
		header := testenv.Header("X-Id", "1", "X-Topic", "paid", "X-Try", "2", "X-Sig", signature)
		proof := testenv.Must(v.Verify(t.Context(), scheme.Request{Header: header, Body: []byte(body)}))(t)
		e := proof.Event()
		clear(header)
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				if diff := cmp.Diff(scheme.Comparison{Identity: e.Identity}, e.Compare([]byte(body))); diff != "" {
					t.Errorf("%s: %s", body, diff)
				}
			})
		}
		group.Wait()
	}
	if got := new(scheme.Event).Compare([]byte("a=1")).Differs; !slices.Equal(got, []string{"a"}) {
		t.Errorf("an empty event differs in %q, want a", got)
	}
}

// withFields returns a scheme's verifier for a source that has these settings.
func withFields(t testing.TB, yaml, settings string) (*scheme.Verifier, error) {
	t.Helper()
	s := testenv.Must(scheme.Parse("scheme", []byte(yaml)))(t)
	doc, top, err := yamlread.Parse("source", []byte(settings), nil)
	testenv.Check(t, err)
	s.ReadFields(top.Object(scheme.FieldNames()...))
	if err := doc.Err(); err != nil {
		return nil, err
	}
	return scheme.NewVerifier(s, []keyring.Key{secret("v1", "key")}, scheme.Policy{})
}

func TestSourceAddsToVaries(t *testing.T) {
	v := testenv.Must(withFields(t, plain+"varies: a", "varies: b"))(t)
	e := eventOf(t, v, `{"a":1,"b":1,"c":1}`)
	if got := e.Compare([]byte(`{"a":2,"b":2,"c":2}`)).Differs; !slices.Equal(got, []string{"c"}) {
		t.Errorf("got %q, want c", got)
	}
}

func TestBadVaries(t *testing.T) {
	const adyen = "algorithm: hmac-sha256\nrewrite: adyen-fields\nsigned: '{body}'\nsignature: {field: s}"
	for _, c := range []struct{ scheme, value, want string }{
		{plain, "a..b", "must be a path"},
		{plain, "header:X-Try", "only bodies are compared"},
		{plain, "a?", `remove the "?"`},
		{plain, "a[-1].b", "write [] for every item"},
		{adyen, "live", "does not sign that field"},
	} {
		_, err := withFields(t, c.scheme,
			"varies:\n  - notificationItems[].NotificationRequestItem.amount\n  - "+c.value)
		testenv.Contains(t, fmt.Sprint(err), "source:3", c.want)
	}
}

// Two documents are the same event only if encoding/json reads the same from both.
func FuzzCompare(f *testing.F) {
	f.Add(`{"id":1,"a":[{"b":1.0},{}]}`, `{"a":[{"b":1.0},{}],"id":1}`)
	f.Add(`{"a":"{\"b\":[1]}"}`, byteOrderMark+`{"a":{"b":[1]}}`)
	f.Add("id=1&a=%zz;b=2&try=1", "a=1&a=2")
	v := custom(f, plain+"event_id: [id, 'a[].b? when id = 1']\nvaries: [try, 'a[].try']")
	// encoding/json sees differences in fields that vary and in the layout of JSON inside a string. Compare does not.
	mayDiffer := regexp.MustCompile(`try|\\u|"(\s|\\.)*[{[]`)
	decode := func(text string) (value any) {
		d := json.NewDecoder(strings.NewReader(text))
		d.UseNumber()
		_ = d.Decode(&value) // What is not JSON is nil.
		return value
	}
	f.Fuzz(func(t *testing.T, one, other string) {
		differs := checkComparison(t, eventOf(t, v, one), eventOf(t, v, other), one, other)
		for _, name := range differs {
			if name == "" || len(name) > 100 || !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
				t.Errorf("the name %q cannot be stored", name)
			}
		}
		if len(differs) > 0 || mayDiffer.MatchString(one+other) {
			return
		}
		if json.Valid([]byte(one)) && json.Valid([]byte(other)) && !reflect.DeepEqual(decode(one), decode(other)) {
			t.Errorf("%q and %q are taken for the same", one, other)
		}
	})
}
