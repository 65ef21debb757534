package yamlread_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/yamlread"
)

// secret stands for any value. No problem may quote it.
const secret = "hunter2"

func env(name string) (string, bool) {
	value, set := map[string]string{"KEY": secret, "EMPTY": "", "TRICKY": "a: ${KEY} #b"}[name]
	return value, set
}

func parse(t *testing.T, text string) (*yamlread.Document, yamlread.Value) {
	t.Helper()
	doc, top, err := yamlread.Parse("f.yaml", []byte(text), env)
	testenv.Check(t, err)
	return doc, top
}

// wantProblem checks that err is one problem that starts with want and does not quote the secret.
func wantProblem(t *testing.T, input string, err error, want string) {
	t.Helper()
	problems, _ := errors.AsType[yamlread.Problems](err)
	if len(problems) != 1 || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), secret) {
		t.Errorf("%q: got %v, want one problem that starts with %q and quotes no value", input, err, want)
	}
}

func TestScalars(t *testing.T) {
	type values = map[string]string
	for name, c := range map[string]struct {
		read func(yamlread.Value) any
		// absent is the result for a field that is not written.
		absent string
		// valid maps YAML to the result, and invalid maps YAML to the start of the message.
		valid, invalid values
	}{
		"text": {
			read:  func(v yamlread.Value) any { return v.Text() },
			valid: values{"007": "007", "1.10": "1.10", "no": "no", `" a "`: " a "},
			invalid: values{
				"": "has no value", `" "`: "is empty",
				"[hunter2]": "must be a single value", "!hunter2": "starts with !",
			},
		},
		"variables": {
			read: func(v yamlread.Value) any { return v.Text() },
			valid: values{
				"${KEY}": secret, "a${KEY}b${KEY}": "ahunter2bhunter2", "$${KEY}": "${KEY}", "pa$$word": "pa$$word",
				"${TRICKY}": "a: ${KEY} #b", // A variable's value is neither parsed nor expanded.
			},
			invalid: values{
				"${UNSET}":        "environment variable UNSET is not set",
				"${EMPTY}":        "environment variable EMPTY is empty",
				"${hunter2}":      "that environment variable is not set",
				"${KEY:-hunter2}": "holds ${ without a plain variable name",
				"${KEY":           "holds ${ without a plain variable name",
				"$KEY":            "looks like a variable without its braces",
			},
		},
		"word": {
			read:   func(v yamlread.Value) any { return v.Word("default") },
			absent: "default", valid: values{`" a b "`: "a b"},
		},
		"words": {
			read:   func(v yamlread.Value) any { return v.Words() },
			absent: "[]", valid: values{"a": "[a]", "[a, b]": "[a b]", "": "[]"},
		},
		"option": {
			read:   func(v yamlread.Value) any { return v.OneOf("hex", "base64") },
			absent: "hex", valid: values{"Base64": "base64"}, invalid: values{secret: "must be one of hex, base64"},
		},
		"bool": {
			read:   func(v yamlread.Value) any { return v.Bool() },
			absent: "false", valid: values{"true": "true", "Yes": "true", "on": "true", "OFF": "false"},
			invalid: values{"1": "must be true or false", secret: "must be true or false"},
		},
		"int": {
			read:   func(v yamlread.Value) any { return v.Int(5, 1, 10) },
			absent: "5", valid: values{"1": "1", "010": "10"},
			invalid: values{"0": "must be a whole number from 1 to 10", "11": "must", "1.5": "must", secret: "must"},
		},
		"duration": {
			read:   func(v yamlread.Value) any { return v.Duration(time.Minute) },
			absent: "1m0s", valid: values{"1h 30m": "1h30m0s", "30d": "720h0m0s", "1.5d": "36h0m0s"},
			invalid: values{
				"30": "must be a positive duration", "0s": "must", "-1s": "must", "1h1d": "must", secret: "must",
				"40000d": "must", "213504d": "must", // The second would overflow to a few minutes.
			},
		},
		"size": {
			read:   func(v yamlread.Value) any { return v.Size(7, 32<<20) },
			absent: "7", valid: values{"100": "100", "1kB": "1000", "1.5 MiB": "1572864", "32MiB": "33554432"},
			invalid: values{"0": "must be a size", "33554433": "must", "1,5MiB": "must", "-1": "must", secret: "must"},
		},
		"time": {
			read:    func(v yamlread.Value) any { return v.Time().UTC().Format(time.DateTime) },
			absent:  "0001-01-01 00:00:00",
			valid:   values{"2027-01-02": "2027-01-02 00:00:00", "2027-01-02 03:00:00+01:00": "2027-01-02 02:00:00"},
			invalid: values{"2027-01-02T03:00:00": "must be a time with its zone", secret: "must"},
		},
		"JSON": {
			read:  func(v yamlread.Value) any { return v.JSONOrText() },
			valid: values{`{"keys": [{"e": "AQAB"}]}`: `{"keys":[{"e":"AQAB"}]}`, "text": "text"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			read := func(text string) (string, error) {
				doc, top := parse(t, text)
				got := c.read(top.Object("a").Get("a"))
				return fmt.Sprint(got), doc.Err()
			}
			if got, err := read(""); got != c.absent || err != nil {
				t.Errorf("absent: got %q, %v; want %q", got, err, c.absent)
			}
			for text, want := range c.valid {
				if got, err := read("a: " + text); got != want || err != nil {
					t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
				}
			}
			for text, want := range c.invalid {
				_, err := read("# A comment.\na: " + text)
				wantProblem(t, text, err, "f.yaml:2: a: "+want)
			}
		})
	}
}

func TestNetwork(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.1": "192.0.2.1/32", "::ffff:192.0.2.1": "192.0.2.1/32", "192.0.2.9/24": "192.0.2.0/24",
		"2001:db8::1": "2001:db8::1/128",
	} {
		doc, top := parse(t, text)
		if got := top.Network().String(); got != want || doc.Err() != nil {
			t.Errorf("%s: got %s, %v; want %s", text, got, doc.Err(), want)
		}
	}
	for _, text := range []string{secret, "192.0.2.0/33", "::ffff:192.0.2.0/120", "192.0.2.1, 192.0.2.2"} {
		doc, top := parse(t, text)
		top.Network()
		wantProblem(t, text, doc.Err(), "f.yaml:1: must be an IP address")
	}
}

func TestVariablesStayTextWithoutAnEnvironment(t *testing.T) {
	doc, top, err := yamlread.Parse("f.yaml", []byte(`["${KEY}", $KEY]`), nil)
	testenv.Check(t, err)
	if diff := cmp.Diff([]string{"${KEY}", "$KEY"}, top.Words()); diff != "" {
		t.Error(diff)
	}
	testenv.Check(t, doc.Err())
}

func TestFormatDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		250 * time.Millisecond: "250ms", 1600 * time.Millisecond: "2s", 90 * time.Second: "1m30s",
		10 * time.Minute: "10m", time.Hour + 20*time.Second: "1h", 610 * time.Minute: "10h10m",
		36 * time.Hour: "36h", 72 * time.Hour: "3d",
	} {
		got := yamlread.FormatDuration(d)
		if _, readable := yamlread.ParseDuration(got); got != want || !readable {
			t.Errorf("%s: got %q, want %q; readable: %v", d, got, want, readable)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	for _, c := range []struct{ text, start, advice string }{
		{"a: 1\nb: *hunter2", "f.yaml:2: not valid YAML", "quote values"},
		{"a:\n\tb: hunter2", "f.yaml:2: not valid YAML", "indent with spaces"},
		{"a: 1\nb: {c: ${KEY}}", "f.yaml:2: not valid YAML", `write "${NAME}" in quotes`},
		{"a: 1\n---\nb: hunter2", "f.yaml:2: a second YAML document", "remove the --- line"},
	} {
		_, _, err := yamlread.Parse("f.yaml", []byte(c.text), env)
		wantProblem(t, c.text, err, c.start)
		testenv.Contains(t, fmt.Sprint(err), c.advice)
	}
}

func TestFileFromAWindowsEditor(t *testing.T) {
	doc, top := parse(t, "\uFEFFa: x\r\nb: |\r\n  one\r\n  two\r\nc: maybe\r\n---\r\n")
	o := top.Object("a", "b", "c")
	if a, b := o.Get("a").Text(), o.Get("b").Text(); a != "x" || b != "one\ntwo\n" {
		t.Errorf("got %q and %q", a, b)
	}
	o.Get("c").Bool()
	wantProblem(t, "c", doc.Err(), "f.yaml:5: c: must be true or false")
}

func TestFieldNames(t *testing.T) {
	for text, want := range map[string]string{
		"secert: hunter2":        `f.yaml:1: secert: unknown field; did you mean "secret"?`,
		"Secret: hunter2":        `f.yaml:1: Secret: unknown field; did you mean "secret"?`,
		"colour: hunter2":        "f.yaml:1: colour: unknown field; the fields here are id, secret",
		"{secret:hunter2}":       `f.yaml:1: ?: put a space after "secret:"`,
		"{secret: a,hunter2}":    "f.yaml:1: ?: unknown field; quote values that hold a comma",
		"{secret: a,password}":   "f.yaml:1: ?: unknown field; quote values that hold a comma",
		"id: a\nid: hunter2":     "f.yaml:2: id: is already set on line 1",
		"hunter2":                `f.yaml:1: must be a set of "name: value" lines`,
		"<<: hunter2":            "f.yaml:1: << must refer to another map",
		"&self {<<: *self}":      "f.yaml:1: << must refer to another map",
		`{"i\nd": a, "i\nd": b}`: `f.yaml:1: i\nd: is already set`,
	} {
		doc, top := parse(t, text)
		top.Object("id", "secret", "i\nd")
		wantProblem(t, text, doc.Err(), want)
	}
}

func TestMergedMaps(t *testing.T) {
	doc, top := parse(t, "x: &x {a: 1, b: 1}\ny: &y {b: 2, c: 2}\nz: {<<: [*x, *y], a: 3}")
	var got []string
	for _, e := range top.Object("x", "y", "z").Get("z").Entries() {
		got = append(got, e.Name+"="+e.Text())
	}
	if diff := cmp.Diff([]string{"a=3", "b=1", "c=2"}, got); diff != "" {
		t.Error(diff)
	}
	testenv.Check(t, doc.Err())
}

func TestProblemsAreCollectedInLineOrder(t *testing.T) {
	doc, top := parse(t, `key: fine
keys:
  - {id: a}
  - id: b
    bits: many
debug: maybe`)
	o := top.Object("key", "keys", "debug")
	o.Get("debug").Bool()
	o.Get("debug").Errorf("a second error for the same value is dropped")
	o.Get("key").Warnf("is deprecated")
	for _, item := range o.Get("keys").List() {
		item.Object("id", "bits").Require("bits", "add it").Int(1, 1, 8)
	}

	const want = `f.yaml:3: keys[0].bits: is missing; add it
f.yaml:5: keys[1].bits: must be a whole number from 1 to 8
f.yaml:6: debug: must be true or false`
	if diff := cmp.Diff(want, fmt.Sprint(doc.Err())); diff != "" {
		t.Error(diff)
	}
	wantProblem(t, "warnings", doc.Warnings(), "f.yaml:1: key: is deprecated")
	if !top.Failed() || !o.Get("keys").Failed() || o.Get("key").Failed() {
		t.Error("Failed must be true for keys and the top value, and false for key")
	}
}

// No input causes a panic or a problem without a line.
func FuzzParse(f *testing.F) {
	for _, text := range []string{"a: [1, {b: '${KEY}'}]", "a: &a {<<: *a}", "a:\n\tb", "a: \"\r\r\r", "\xff\xfe"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		doc, top, err := yamlread.Parse("f.yaml", []byte(text), env)
		if err == nil {
			for _, item := range top.Object("a").Get("a").List() {
				item.JSONOrText()
			}
			err = doc.Err()
		}
		problems, ok := errors.AsType[yamlread.Problems](err)
		if err != nil && (!ok || problems[0].Line < 1) {
			t.Errorf("got %#v", err)
		}
	})
}
