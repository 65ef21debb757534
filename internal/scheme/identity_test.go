package scheme_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
)

func TestFormerIdentities(t *testing.T) {
	const topic = "insecure_unsigned_headers: {topic: X-Topic}\n"
	const today = plain + topic + "event_id: [a, 'b?']\nformer_event_ids: [[a]]"
	byA, byDigest := custom(t, plain+topic+"event_id: a"), custom(t, plain+topic)
	for _, c := range []struct {
		body   string
		former []*scheme.Verifier
	}{
		{`{"a":1}`, nil},
		{`{"b":1}`, nil},
		{`{"a":1,"b":2}`, []*scheme.Verifier{byA}},
		{`{"a":1,"b":{}}`, []*scheme.Verifier{byA}},
		{byteOrderMark + `{"a":1}`, []*scheme.Verifier{byDigest}},
		{"a=1&b=2&c=%u010D", []*scheme.Verifier{byA, byDigest}},
		{"a=%u010D", nil},
	} {
		var want [][32]byte
		for _, v := range c.former {
			want = append(want, eventOf(t, v, c.body).Identity)
		}
		if got := eventOf(t, custom(t, today), c.body).FormerIdentities; !slices.Equal(got, want) {
			t.Errorf("%s: got %x, want %x", c.body, got, want)
		}
	}
	const body = `{"a":1,"b":2,"c":3}`
	own := testenv.Must(withFields(t, today, "event_id: b\nformer_event_ids: [[c]]"))(t)
	want := [][32]byte{
		eventOf(t, byA, body).Identity, eventOf(t, custom(t, today), body).Identity,
		eventOf(t, custom(t, plain+topic+"event_id: c"), body).Identity,
	}
	if got := eventOf(t, own, body).FormerIdentities; !slices.Equal(got, want) {
		t.Errorf("a source with its own event_id: got %x, want the preset's identities and its own former one, %x",
			got, want)
	}
}

func TestOwnID(t *testing.T) {
	const own = plain + "event_id: id\nown_event_id: true\nvaries: try"
	for _, c := range []struct {
		scheme, settings, body string
		want                   bool
	}{
		{own, "status: s", `{"id":1}`, true},
		{own, "status: s", `{"no":"id"}`, false},
		{own, "event_id: id", `{"id":1}`, false},
		{own, "varies: n", `{"id":1}`, false},
		{plain + "event_id: id", "status: s", `{"id":1}`, false},
	} {
		if got := eventOf(t, testenv.Must(withFields(t, c.scheme, c.settings))(t), c.body).OwnID; got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	_, err := scheme.Parse("scheme", []byte(plain+"own_event_id: true"))
	testenv.Contains(t, fmt.Sprint(err), "scheme:4", "needs event_id")
}

func TestConditionalField(t *testing.T) {
	v := custom(t, plain+"event_id: [id, 'n when data.status|status = new | on hold']")
	for body, want := range map[string]string{
		`{"id":1,"n":2,"status":"NEW"}`:              "1:2",
		`{"id":1,"n":2,"data":{"status":"on hold"}}`: "1:2",
		`{"id":1,"n":2,"status":"paid"}`:             "1",
		`{"id":1,"n":2}`:                             "1",
		`{"id":1,"status":"new"}`:                    "sha256:",
	} {
		if got := eventOf(t, v, body).ID; got != want && (want != "sha256:" || !strings.HasPrefix(got, want)) {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
	for text, want := range map[string]string{
		"n when status":           "needs a field and its values",
		"n when status = a|":      "needs a field and its values",
		"n when header:X-Foo = a": "is not signed",
	} {
		_, err := scheme.Parse("scheme", []byte(plain+"event_id: "+text))
		testenv.Contains(t, fmt.Sprint(err), "scheme:4", want)
	}
}

// An empty want means that the event is identified by its digest.
func TestFlawedBodies(t *testing.T) {
	v := custom(t, plain+"event_id: [a, 'b?']")
	for body, want := range map[string]string{
		byteOrderMark + ` {"a":1}`: "1",
		byteOrderMark + `{"a":1`:   "",
		"a=1&c=A%u010D&b=2":        "1:2",
		"a=1&c=100%&%zz=1":         "1",
		"a=1&c=x;y":                "1",
		"a=1&b=%u010D":             "",
		"a=1&a=%zz":                "",
		"a=1&c=x;a=2":              "",
		"a=1&c=x;%62=2":            "",
	} {
		if got := eventOf(t, v, body).ID; got != want && (want != "" || !strings.HasPrefix(got, "sha256:")) {
			t.Errorf("%q: got %q, want %q", body, got, want)
		}
	}
}

// We read the same form fields as net/url. If net/url rejects the form, a store may hold the event under its digest.
func FuzzForm(f *testing.F) {
	for _, body := range []string{
		"id=a+b&c=%2F", "id=1&c=%u010D", "id=1&c=1;id=2", "%69d=1&&=&id", "id=1" + strings.Repeat("&", 10_000),
	} {
		f.Add(body)
	}
	v, byDigest := custom(f, plain+"event_id: id"), custom(f, plain)
	f.Fuzz(func(t *testing.T, body string) {
		if strings.ContainsAny(body, `"{<[`) || strings.Contains(body, "%22") {
			return
		}
		e, digest := eventOf(t, v, body), eventOf(t, byDigest, body).Identity
		form, err := url.ParseQuery(body)
		if known := e.Identity == digest || slices.Contains(e.FormerIdentities, digest); err != nil && !known {
			t.Fatal("the digest is not among the identities")
		}
		if err == nil && e.FormerIdentities != nil {
			t.Fatal("a valid form has a former identity")
		}
		ids, named := form["id"], e.Identity != digest
		if usable := len(ids) == 1 && ids[0] != ""; err == nil && named != usable {
			t.Fatalf("we read %q from a valid form, and net/url %q", e.ID, ids)
		}
		if named && len(ids) > 0 && ids[0] != e.ID {
			t.Fatalf("we read %q, and net/url %q", e.ID, ids)
		}
	})
}
