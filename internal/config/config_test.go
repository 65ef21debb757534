package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/verify/presets"
)

func lookup(name string) (string, bool) {
	value, ok := map[string]string{
		"SECRET": "from: env # whole", "EMPTY": "", "QUOTED": `"hunter2"`, "POSTERN_ACCOUNT": "1",
		"POSTERN_API_KEY": "key", "POSTERN_API_SECRET": "secret", "POSTERN_API_URL": "https://api.example",
	}[name]
	return value, ok
}

// write makes a folder with postern.yaml, and other files by name and content.
func write(t testing.TB, yaml string, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for files = append(files, "postern.yaml", yaml); len(files) > 0; files = files[2:] {
		testenv.Check(t, os.WriteFile(filepath.Join(dir, files[0]), []byte(files[1]), 0o600))
	}
	return filepath.Join(dir, "postern.yaml")
}

func load(t testing.TB, yaml string, files ...string) (*config.Config, error) {
	t.Helper()
	return config.NewLoader(write(t, yaml, files...), lookup).Load()
}

// signature stands for the secret of a configuration's first source.
func signature(t *testing.T, c *config.Config) string {
	t.Helper()
	return testenv.Must(c.Sources[0].Verifier.Sign(scheme.Request{}, ""))(t).Header.Get("X-Hub-Signature-256")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "sources:\n  shop:\n    provider: github\n    keys:\n      - id: '1'\n        secret: '0123.10'\n"
	fromFile := strings.Replace(clean, "secret: '0123.10'", "secret_file: key", 1)
	utf16 := func(text string) string {
		return testenv.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))(t)
	}
	want := signature(t, testenv.Must(load(t, clean))(t))
	for name, files := range map[string][2]string{
		"BOM":              {"\uFEFF" + clean},
		"CRLF":             {strings.ReplaceAll(clean, "\n", "\r\n")},
		"UTF-16":           {utf16(clean)},
		"numbers for text": {strings.ReplaceAll(clean, "'", "")},
		"document markers": {"---\n" + clean + "---\n"},
		"JSON with tabs": {"{\n\t\"sources\": {\"shop\": {\"provider\": \"github\",\n" +
			"\t\t\"keys\": [{\"id\": 1, \"secret\": 0123.10}]}}\n}"},
		"one key, no list": {strings.Replace(clean, "- id", "  id", 1)},
		"a merged map": {"sources:\n  shop:\n    <<: {provider: github, keys: []}\n" +
			"    keys: [{id: 1, secret: '0123.10'}]"},
		"secret with LF":   {fromFile, "0123.10\n"},
		"secret with CRLF": {fromFile, "\uFEFF0123.10\r\n"},
		"secret in UTF-16": {fromFile, utf16("0123.10\r\n")},
	} {
		c, err := load(t, files[0], "key", files[1])
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if signature(t, c) != want || c.Sources[0].Verifier.KeyIDs()[0] != "1" || len(c.Warnings) > 0 {
			t.Errorf("%s: got another key, or warnings: %v", name, c.Warnings)
		}
	}
}

func TestVariablesAreReadAfterParsing(t *testing.T) {
	const yaml = "sources: {shop: {provider: github, keys: [{id: v1, secret: '%s'}]}}"
	secret := func(text string) string {
		return signature(t, testenv.Must(load(t, strings.Replace(yaml, "%s", text, 1)))(t))
	}
	if secret("${SECRET}") != secret("from: env # whole") || secret("$${SECRET}") == secret("${SECRET}") {
		t.Error("a variable's text was changed, or $${ was expanded")
	}
}

func TestDefaults(t *testing.T) {
	file := write(t, "sources: {shop: {provider: stripe, keys: [{id: v1, secret: x}], deliver: [{url: 'http://app', "+
		"insecure_unsigned: true}]}}")
	c := testenv.Must(config.NewLoader(file, lookup).Load())(t)
	if c.Listen != ":8080" || c.Admin.Listen != "127.0.0.1:8081" ||
		c.Store != filepath.Join(filepath.Dir(file), "postern.db") || c.Retention != 30*24*time.Hour {
		t.Errorf("got %+v", c)
	}
	var span time.Duration
	for _, wait := range c.Sources[0].Destinations[0].Retry {
		span += wait
	}
	s := c.Sources[0]
	if s.MaxBody != 1<<20 || s.Verifier.Tolerance() != 5*time.Minute || span < 72*time.Hour || span > 73*time.Hour {
		t.Errorf("max_body %d, tolerance %s, retries over %s", s.MaxBody, s.Verifier.Tolerance(), span)
	}
}

// Each case is the settings of a source, from line 3 on. No message may quote hunter2.
func TestProblems(t *testing.T) {
	const (
		stripe = "provider: stripe\n"
		key    = "keys: [{id: v1, secret: hunter2}]\n"
		custom = key + "scheme: {algorithm: hmac-sha256, signature: {header: X-Sig}, "
	)
	for _, c := range []struct{ settings, want string }{
		{"provider: strpe\n" + key, `:3: sources.shop.provider: unknown provider; did you mean "stripe"?`},
		{stripe + key + "tolerance_: 5m", `:5: sources.shop.tolerance_: unknown field; did you mean "tolerance"?`},
		{stripe + key + "tolerance: 300", ":5: sources.shop.tolerance: must be a positive duration with its unit"},
		{stripe + key + "tolerance_by_type: {a: 1h}", "must be narrower than tolerance"},
		{stripe + key + "max_body: 1,5MiB", "must be a size"},
		{stripe + key + "allow_ips: []", "could mean nobody or everybody"},
		{stripe + key + "allow_ips: published", "has no published addresses"},
		{stripe + key + "event_id: header:X-Id", "X-Id is not signed"},
		{stripe + key + "expect: {livemode: }", "has no value"},
		{stripe + key + key, ":5: sources.shop.keys: is already set on line 4"},
		{stripe + key + "deliver: [{url: 'http://app'}]", "insecure_unsigned"},
		{stripe + key + "deliver: [{url: 'app:hunter2@host', insecure_unsigned: true}]", "must start with http://"},
		{stripe + key + "deliver: [{url: 'http://app', secret: 'v1,whsec_hunter2'}]", "belongs to signatures"},
		{stripe + key + "deliver: {url: 'http://app', secret: [a2V5, a2V5, a2V5]}", "a list of two"},
		{stripe + key + "deliver: {url: 'http://app', secret: }", "has no value"},
		{stripe + key + "rejections: {max_age: 30d}", "must be at most 7d"},
		{stripe + key + "quarantine: {replays: 1}", "from 2 to 1000"},
		{stripe + key + "quarantine: sometimes", "must be true or false"},
		{stripe + key + "reconcile: {url: 'http://app'}", "insecure_unsigned"},
		{stripe + key + "reconcile: {secret: a2V5}", "url: is missing"},
		{"provider: github\n" + key + "reconcile: {after: 1h}", "needs to know when a payment has ended"},
		{stripe + "keys: stored", "needs master_key"},
		{stripe, "keys: is missing"},
		{stripe + "keys: [{id: v1, secret: '${UNSET}'}]",
			":4: sources.shop.keys[0].secret: environment variable UNSET is not set"},
		{stripe + "keys: [{id: v1, secret: '${EMPTY}'}]", "EMPTY is empty"},
		{stripe + "keys: [{id: v1, secret: ${SECRET}}]", `write "${NAME}" in quotes`},
		{stripe + "keys: [{id: v1, secret: $SECRET}]", "without its braces"},
		{stripe + "keys: [{id: v1, secret: '${whsec_hunter2}'}]", "looks like a secret"},
		{stripe + "keys: [{id: v1, secret: ''}]", "is empty"},
		{stripe + "keys: [{id: v1, secret: 'v1,whsec_hunter2'}]", "belongs to signatures"},
		{stripe + "keys: [{id: v1, secret: v1,whsec_hunter2}]", "quote values that hold a comma"},
		{stripe + "keys: [{id: v1, secret: sk_live_hunter2}]", "a Stripe API key"},
		{stripe + "keys: [{id: v1, secret:hunter2}]", `put a space after "secret:"`},
		{stripe + "keys: [{id: v1, secret: *hunter2}]", ":4: not valid YAML"},
		{stripe + "keys: [{id: v1, secret: !hunter2 }]", "put it in quotes"},
		{stripe + "keys: [{id: v1, secret_file: hunter2}]", "cannot read the file"},
		{stripe + "keys: [{id: v1, public_key: hunter2}]", "signs with a shared secret"},
		{stripe + "keys: [{id: v1, secret: a}, {id: v1, secret: b}]", "id of an earlier key"},
		{stripe + "keys: [{id: v1, secret: a, not_after: 01/02/2027}]", "must be a time"},
		{"provider: adyen\n" + key, "must be hex"},
		{"provider: adyen\nkeys: [{id: a, secret: 00}]\nevent_id: live", "does not sign that field"},
		{"provider: wise\n" + key, "give its public key"},
		{"provider: cobo\nkeys: {id: a, jwks_url: 'http://keys.example'}", "must be https"},
		{"provider: cobo\nexpect: {type: x}\nkeys: {id: a, public_key: " + strings.Repeat("ab", 32) + "}",
			"pin yours with expect on data.wallet_id"},
		{custom + `signed: "{header:X-Id}"}`, "leaves the body unsigned"},
		{custom + `signed: "{body}", timestamp: {header: X-Time}}`, "leaves the timestamp unsigned"},
		{custom + `signed: "{timestamp}{body}"}`, "say where it is"},
		{custom + `signed: "{payload}"}`, "unknown or misplaced placeholder"},
		{custom + `signed: "{body}", forward_headers: Postern-Stale}`, "a sender may not"},
	} {
		settings, want := c.settings, c.want
		_, err := load(t, "sources:\n  shop:\n    "+strings.ReplaceAll(settings, "\n", "\n    "))
		_, located := errors.AsType[yamlread.Problems](err)
		if !located || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngot: %v\nwant: %s", settings, err, want)
		}
	}
}

func TestRepeatedClientKeyIsReportedOnce(t *testing.T) {
	const key = "{id: k1, secret: hunter2-hunter2-hunter2}"
	_, err := load(t, "apis: {pay: {listen: ':8090', upstream: 'http://app', clients: {a: {keys: ["+key+", "+key+"]}}}}")
	if text := fmt.Sprint(err); !strings.Contains(text, "id of an earlier key") || strings.Contains(text, "\n") {
		t.Errorf("got %v, want one error about the id", err)
	}
}

// Each case is the settings of an API, from line 5 on.
func TestAPIProblems(t *testing.T) {
	const (
		key     = "{id: k1, secret: hunter2-hunter2-hunter2}"
		clients = "clients: {a: {keys: " + key + "}}\n"
	)
	public := "public_key: " + strings.Repeat("ab", 32)
	for _, c := range []struct{ settings, want string }{
		{"", "clients: is missing"},
		{"clients: {a: {keys: {id: k1, secret: hunter2}}}",
			":5: apis.pay.clients.a.keys.secret: key \"k1\": its secret has fewer than 16 bytes"},
		{"clients: {a: {keys: " + key + "}, b: {keys: " + key + "}}", "must be unique"},
		{"clients: {a: {keys: {id: k1, " + public + "}}}", "only RFC 9421"},
		{"clients: {a: {keys: {id: k1, algorithm: hmac-sha256, " + public + "}}}\nrfc9421: {public_url: 'https://a'}",
			"must be ed25519"},
		{clients + "rfc9421: {}", "public_url: is missing"},
		{clients + "window: 30d", "from 1s to 24h"},
		{clients + "nonces: 'rediss//:hunter2@host'", "must be store, memory, or a URL"},
		{clients + "nonce_capacity: 3", "applies only where nonces is memory"},
	} {
		settings, want := c.settings, c.want
		_, err := load(t, "apis:\n  pay:\n    listen: :8090\n    upstream: http://app\n"+
			"    "+strings.ReplaceAll(settings, "\n", "\n    "))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngot: %v\nwant: %s", settings, err, want)
		}
	}
}

func TestTopLevelProblems(t *testing.T) {
	for setting, want := range map[string]string{
		"store: postgres:/user:hunter2@db/name":               "a URL that starts with postgres://",
		"store: Postgres://user:hunter2@db/name":              "a URL that starts with postgres://",
		"store: host=db password=hunter2":                     "a URL that starts with postgres://",
		"store: mysql://user:hunter2@db/name":                 "a URL that starts with postgres://",
		"store: postgres://user:hunter2/@db/name":             "percent-encoded",
		"store: postgres://user:1/hunter2@db/name":            "percent-encoded",
		"store: postgres://user:hunter2@db/name?sslmode=true": "sslmode is invalid",
		"role: deliver":                  "needs a PostgreSQL store",
		"master_key: hunter2":            "must be 32 bytes",
		"master_key: []":                 "master_key: ",
		"alerts: {disable: dead_letter}": "must be one of signature_failures",
		"alerts: {window: 2h}":           "from 1s to 1h",
		"alerts: {slack: {url: 'http://chat.example/hunter2'}}": "must be https",
		"alerts: {telegram: {token: hunter2, chat_id: 1}}":      "must be a bot's token",
		"role: worker":                      "receive",
		"replay_cache: ':hunter2@cache:80'": "must be a URL such as redis://",
	} {
		_, err := load(t, setting+"\nsources: {shop: {provider: stripe, keys: [{id: v1, secret: x}]}}")
		if err == nil || !strings.Contains(err.Error(), ":1: ") || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngot: %v\nwant: %s", setting, err, want)
		}
	}
}

func TestAllProblemsAtOnce(t *testing.T) {
	_, err := load(t, `listen: nowhere
sources:
  a:
    provider: nobody
    keys: [{id: v1, secret: "${UNSET}"}]
  b/c:
    provider: stripe
    keys: [{id: v1, secret: x}]
    deliver: [{url: "http://app", insecure_unsigned: true, retry: [soon]}]
`)
	problems, _ := errors.AsType[yamlread.Problems](err)
	for i, line := range []int{1, 4, 5, 6, 9} {
		if len(problems) != 5 || problems[i].Line != line {
			t.Fatalf("want problems on lines 1, 4, 5, 6 and 9, got:\n%v", err)
		}
	}
}

// These problems come from package spec, and must still have the YAML name and line of their setting.
func TestSharedProblemsAreLocated(t *testing.T) {
	_, err := load(t, `sources:
  shop:
    provider: stripe
    keys:
      - id: v1
        secret: sk_live_1
      - id: a b
        secret: whsec_1
    deliver:
      - url: http://app
        insecure_unsigned: true
        types:
          - a, b
`)
	testenv.Contains(t, fmt.Sprint(err), ":6: sources.shop.keys[0].secret: ", ":7: sources.shop.keys[1].id: must be",
		":13: sources.shop.deliver[0].types[0]: holds a comma")
}

func TestQuotedSecretWarns(t *testing.T) {
	c := testenv.Must(load(t, "sources: {shop: {provider: stripe, keys: [{id: v1, secret: '${QUOTED}'}]}}"))(t)
	if text := c.Warnings.Error(); !strings.Contains(text, "wrapped in quotes") || strings.Contains(text, "hunter2") {
		t.Errorf("the warnings are %q", text)
	}
}

func TestBlankFieldWarns(t *testing.T) {
	c := testenv.Must(load(t, "sources:\n shop:\n  provider: stripe\n  keys: {id: v1, secret: whsec_1}\n"+
		"  event_id:\n  object_id: []"))(t)
	text := c.Warnings.Error()
	if !strings.Contains(text, "event_id: has no value") || strings.Contains(text, "object_id") {
		t.Errorf("the warnings are %q", text)
	}
}

func TestUnusedListenIsNoConflict(t *testing.T) {
	testenv.Must(load(t, "admin_listen: ':8080'\napis: {a: {listen: ':8090', upstream: 'http://app', "+
		"clients: {b: {keys: {id: k, secret: 0123456789abcdef}}}}}"))(t)
}

func TestChangeMustSettle(t *testing.T) {
	file := write(t, "sources: {shop: {provider: stripe, keys: [{id: v1, secret_file: key}]}}", "key", "one")
	loader := config.NewLoader(file, lookup)
	testenv.Must(loader.Load())(t)
	for i, step := range []struct {
		content string
		changed bool
	}{{"one", false}, {"one", false}, {"t", false}, {"two", false}, {"two", true}} {
		testenv.Check(t, os.WriteFile(filepath.Join(filepath.Dir(file), "key"), []byte(step.content), 0o600))
		if loader.Changed() != step.changed {
			t.Errorf("step %d: Changed is not %v", i, step.changed)
		}
	}
}

func TestStartersLoad(t *testing.T) {
	for _, name := range presets.Names() {
		starter := config.Starter{Provider: name, Source: "shop", Forward: "http://127.0.0.1:3000/a#b",
			Listen: ":8080", AdminListen: "[::1]:8081"}
		c, err := load(t, testenv.Must(starter.Text())(t))
		if s := testenv.Must(scheme.Preset(name))(t); s.NeedsKeys() && !s.TakesSecret() {
			if err == nil || !strings.Contains(err.Error(), "public_key_file") {
				t.Errorf("%s: got %v, want to be asked for the public key", name, err)
			}
		} else if err != nil || len(c.Warnings) > 0 || c.Sources[0].Destinations[0].URL != starter.Forward {
			t.Errorf("%s: got %+v, %v", name, c, err)
		}
	}
}

func TestStarterLeadsToPayments(t *testing.T) {
	starter := config.Starter{Provider: "stripe", Source: "shop", Forward: "http://127.0.0.1:3000/",
		Listen: ":8080", AdminListen: "127.0.0.1:8081"}
	source := testenv.Must(load(t, testenv.Must(starter.Text())(t)))(t).Sources[0]
	if source.Review.AcceptTests || source.Destinations[0].Payments {
		t.Errorf("by default: got %+v", source)
	}
	starter.Format, starter.AcceptTests = "payment", true
	c := testenv.Must(load(t, testenv.Must(starter.Text())(t)))(t)
	if source := c.Sources[0]; !source.Review.AcceptTests || !source.Destinations[0].Payments || len(c.Warnings) > 0 {
		t.Errorf("got %+v, %v", source, c.Warnings)
	}
	starter.Provider = "github"
	if _, err := starter.Text(); err == nil || !strings.Contains(err.Error(), "github does not") {
		t.Errorf("for a provider without payments: got %v", err)
	}
}

// A configuration either loads whole or is refused with its lines.
func FuzzLoad(f *testing.F) {
	for _, name := range presets.Names() {
		text, _ := presets.Source(name)
		f.Add("sources:\n a:\n  keys: {id: a, secret: '00'}\n  scheme:\n   " + strings.ReplaceAll(string(text),
			"\n", "\n   "))
	}
	f.Add("a: &a {<<: *a}\nsources: {a: {provider: stripe, keys: *a, expect: {a: b}, deliver: [{url: 'http://a', " +
		"rate_limit: 1/s}]}}")
	file := write(f, "")
	f.Fuzz(func(t *testing.T, yaml string) {
		if strings.Contains(yaml, "_file") {
			t.Skip("it could name any file")
		}
		testenv.Check(t, os.WriteFile(file, []byte(yaml), 0o600))
		c, err := config.NewLoader(file, lookup).Load()
		if err != nil {
			if _, located := errors.AsType[yamlread.Problems](err); !located {
				t.Fatalf("an error without a line: %v", err)
			}
			return
		}
		for _, source := range c.Sources {
			if source.Verifier == nil || source.MaxBody <= 0 {
				t.Fatalf("source %s is incomplete", source.Name)
			}
		}
	})
}
