package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

func bodiesOf(received []apptest.Received) (bodies []string) {
	for _, r := range received {
		bodies = append(bodies, r.Body)
	}
	return bodies
}

func TestReplay(t *testing.T) {
	t.Parallel()
	production, paid := site.New(t), apptest.New(t, nil)
	production.Settings = fmt.Sprintf("forward_target: true\n    deliver: {url: %q, secret: %q, format: payment}", paid.URL, apptest.Secret)
	production.Configure(nil, "")
	production.Start("serve")
	production.URL += "/4711?x=1"
	bodies := []string{site.Event(0), site.Event(1), strings.Replace(site.Event(2), "xx", "é<", 1)}
	for _, body := range append(bodies, site.Event(3)) {
		production.Post(body).Want(t, http.StatusOK, "ok")
	}
	production.Run(0, "", "events erase evt_3")
	export := production.Run(0, "", "events export")
	lines := strings.SplitAfter(export, "\n")[:4]
	var oldest api.Event
	testenv.Check(t, json.Unmarshal([]byte(lines[3]), &oldest))

	// newLaptop has another key than production, and no gateway runs on it yet.
	newLaptop := func(t *testing.T, app *apptest.App, more string) *site.Site {
		s := site.New(t)
		s.Secret, s.Settings = "whsec_local", "forward_target: true"
		s.Configure(app, more)
		s.Write("export.jsonl", export)
		return s
	}

	t.Run("at a gateway", func(t *testing.T) {
		app := apptest.New(t, nil)
		s := newLaptop(t, app, "")
		testenv.Contains(t, s.Run(1, "", "events replay export.jsonl"), "after 0 of 4 events", "is it running?")
		s.Start("serve")
		testenv.Contains(t, s.Run(0, "", "events replay export.jsonl --dry-run"), "3 would be played")
		output := s.Run(0, "", "events replay export.jsonl")
		testenv.Contains(t, output, oldest.ID+"  charge.updated  200 ok", "has been erased", "3 accepted, 0 failed, 1 skipped")
		got := app.Await(3)
		if !slices.Equal(bodiesOf(got), bodies) || got[0].Header.Get("Postern-Unverified-Target") != "/4711?x=1" {
			t.Errorf("the app got %v", got)
		}
		testenv.Contains(t, s.Run(0, lines[3], "events replay - --json"), `"status":200,"body":"duplicate"`)
	})

	t.Run("at an app", func(t *testing.T) {
		app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, r apptest.Received) {
			if r.Body == bodies[1] {
				http.Error(w, "oops\x1b[2J", http.StatusInternalServerError)
			}
		})
		s := newLaptop(t, app, "")
		testenv.Contains(t, s.Run(1, "", "events replay export.jsonl --destination app"), `500 oops\u001b[2J`, "2 accepted, 1 failed")
		got := app.Received()
		if header := got[0].Header; !slices.Equal(bodiesOf(got), bodies) || got[0].ID() != oldest.ID ||
			header.Get("Postern-Unverified-Target") != "/4711?x=1" || header.Get("Postern-Object") != "ch_0" {
			t.Errorf("the app got %v", got)
		}
		s.Run(0, lines[3], "events replay - --url "+app.URL+"/elsewhere")
		if got := app.Received()[3]; got.Path != "/elsewhere" || got.ID() != oldest.ID {
			t.Errorf("the app got %v", got)
		}
		s.Settings = fmt.Sprintf("deliver: {url: %q, secret: %q, where: {id: evt_0}}", app.URL, apptest.Secret)
		s.Configure(nil, "")
		testenv.Contains(t, s.Run(0, export, "events replay - --destination app"), "where wanted id", "1 accepted, 0 failed, 3 skipped")
	})

	t.Run("as people type it", func(t *testing.T) {
		app := apptest.New(t, nil)
		s := site.New(t)
		s.Write("export.jsonl", export)
		s.Write("secret", apptest.Secret)
		const replay = "events replay export.jsonl"
		testenv.Contains(t, s.Run(2, "", replay+" --url "+app.URL), "--secret-file FILE", "-c FILE")
		testenv.Contains(t, s.Run(2, "", "events replay "+oldest.ID), "postern events redeliver "+oldest.ID)
		s.Run(0, "", replay+" --secret-file secret --forward "+app.URL)
		if got := bodiesOf(app.Received()); !slices.Equal(got, bodies) {
			t.Errorf("the app got %q", got)
		}

		s.Configure(nil, "")
		s.Start("serve")
		gateway := "http://" + s.Listen
		testenv.Contains(t, s.Run(0, "", replay+" --url "+gateway), "200 ok", "3 accepted")
		testenv.Contains(t, s.Run(0, "", replay+" --forward "+gateway+"/hooks/"), "200 duplicate", "3 accepted")
		renamed := strings.ReplaceAll(lines[2], `"stripe"`, `"shop"`)
		testenv.Contains(t, s.Run(0, renamed, "events replay - --url "+gateway+"/hooks/stripe"), "200 duplicate")
		testenv.Contains(t, s.Run(2, renamed+lines[3], "events replay - --url "+gateway+"/hooks/stripe"), "only one source")
		testenv.Contains(t, s.Run(1, "", replay+" --secret-file secret --url "+gateway), "is a gateway", "after 0 of 4")
	})

	t.Run("as people save it", func(t *testing.T) {
		s := site.New(t)
		s.Write("secret", apptest.Secret+"\n")
		indented := testenv.Must(json.MarshalIndent(json.RawMessage("["+strings.Join(lines, ",")+"]"), "", "  "))(t)
		utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
		for name, text := range map[string]string{
			"PowerShell":  testenv.Must(utf16.String(strings.NewReplacer("\n", "\r\n", "é", "├⌐").Replace(export)))(t),
			"blank lines": "\uFEFF\n" + strings.ReplaceAll(export, "\n", "\n \n"),
			"jq -s":       string(indented),
			"overlapping": lines[2] + lines[3] + export,
			"only text":   strings.ReplaceAll(export, "body_b64", "unknown"),
		} {
			app := apptest.New(t, nil)
			s.Run(0, text, "events replay - --secret-file secret --url "+app.URL)
			if got := bodiesOf(app.Received()); !slices.Equal(got, bodies) {
				t.Errorf("%s: the app got %q", name, got)
			}
		}
		app := apptest.New(t, nil)
		for text, want := range map[string]string{
			"\n":                    "it has no events",
			export[:len(export)-40]: "line 4: the file is cut off",
			lines[1] + "\nDone.\n":  "line 3: this is not an event",
			"[" + lines[1] + "] 1":  "line 2: this is not an event",
			`{"id":"evt_1"}`:        "line 1: this is not an event",
			"\x1f\x8b\x08":          "it is compressed",
			strings.Replace(export, oldest.BodySHA256, "00", 1): "line 4: the payload does not match",
			production.Run(0, "", "events list --json"):         "line 2: this event has no payload",
		} {
			testenv.Contains(t, s.Run(2, text, "events replay - --secret-file secret --url "+app.URL), want)
		}
		damaged := strings.Replace(lines[3], "{", `{"damage":"a bad digest",`, 1)
		testenv.Contains(t, s.Run(1, damaged, "events replay - --secret-file secret --url "+app.URL), "so it is not signed")
		if got := app.Received(); len(got) > 0 {
			t.Errorf("a bad file was played: %v", got)
		}
	})

	t.Run("not at production", func(t *testing.T) {
		// Each is a dry run, so that nothing leaves this machine even if a guard fails.
		const replay = "events replay export.jsonl --dry-run"
		s := newLaptop(t, nil, "trusted_proxies: 127.0.0.1")
		testenv.Contains(t, s.Run(2, "", replay), "may be production: the gateway has tls or trusted_proxies")
		s.Run(0, "", replay+" --insecure-anywhere")
		s.Configure(nil, "store: postgres://db.invalid/payments")
		testenv.Contains(t, s.Run(2, "", replay), "store is at db.invalid")
		s.Configure(&apptest.App{URL: "https://app.invalid/hooks"}, "")
		testenv.Contains(t, s.Run(2, "", replay), "destination app is at app.invalid")
		testenv.Contains(t, s.Run(2, "", replay+" --destination app"), "the app is at app.invalid")
		s.Configure(nil, "")
		testenv.Contains(t, s.Run(2, "", replay+" --url https://pay.invalid/hooks/stripe"), "the gateway is at pay.invalid")
		testenv.Contains(t, s.Run(2, "", replay+" --url="), "--url is empty")
		testenv.Contains(t, s.Run(2, strings.ReplaceAll(export, `"stripe"`, `"shop"`), "events replay -"), `no source "shop"`)

		// A production app often runs on the same machine as its gateway.
		beside := apptest.New(t, nil)
		s.Configure(beside, "trusted_proxies: 127.0.0.1")
		for _, flags := range []string{" --destination app", " --url " + beside.URL, " --url " + beside.URL + "/other"} {
			testenv.Contains(t, s.Run(2, "", replay+flags), "may be production: the gateway has tls or trusted_proxies")
		}
		s.Run(0, "", replay+" --url "+apptest.New(t, nil).URL)
	})

	t.Run("payment messages", func(t *testing.T) {
		production.Run(0, "", "send --scenario paid")
		production.Await("payment.paid", "events list --messages")
		export := production.Run(0, "", "events export --messages")
		messages := strings.Count(export, `"is_message":true`)

		app := apptest.New(t, nil)
		s := site.New(t)
		s.Settings = fmt.Sprintf("deliver: {url: %q, secret: %q, format: payment}", app.URL, apptest.Secret)
		s.Configure(nil, "")
		s.Run(0, export, "events replay - --url "+app.URL)
		for _, got := range app.Received() {
			same := func(original apptest.Received) bool { return original.ID() == got.ID() && original.Body == got.Body }
			testenv.Eventually(t, "the same message from production", func() bool { return slices.ContainsFunc(paid.Received(), same) })
		}
		if got := len(app.Received()); got != messages {
			t.Errorf("the app got %d requests, want %d", got, messages)
		}
		testenv.Contains(t, s.Run(0, export, "events replay - --dry-run --url "+app.URL+"/other"), fmt.Sprint(messages, " would be played"))
		testenv.Contains(t, s.Run(0, export, "events replay - --dry-run"), "a gateway writes its own")
		testenv.Contains(t, s.Run(1, "\n"+lines[3], "events replay - --destination app"), "which an export has with --messages")
	})
}

// These providers name an event or its type outside the body, so the export does not have all that was signed.
func TestReplayedEventsKeepTheirIdentity(t *testing.T) {
	t.Parallel()
	providers := []string{"standard-webhooks", "generic", "shopify", "blockonomics", "square"}
	start := func(secret string) *site.Site {
		s := site.New(t)
		text := fmt.Sprintf("listen: %s\nadmin_listen: %s\nsources:\n", s.Listen, s.Admin)
		for _, name := range providers {
			text += fmt.Sprintf("  %s: {provider: %[1]s, keys: {id: v1, secret: %s}, forward_target: true, "+
				"public_url: 'https://%s/%[1]s'}\n", name, secret, s.Listen)
		}
		s.Write("postern.yaml", text)
		s.Start("serve")
		return s
	}
	production, laptop := start(apptest.Secret), start("whsec_bG9jYWwtbG9jYWwtbG9jYWwtbG9jYWw=")
	for _, name := range providers {
		production.Run(0, "", fmt.Sprintf("send --source %s --url http://%s/hooks/%[1]s/4711?x=1", name, production.Listen))
	}
	exported := func(s *site.Site) (events []string) {
		for line := range strings.Lines(s.Run(0, "", "events export")) {
			var e api.Event
			testenv.Check(t, json.Unmarshal([]byte(line), &e))
			testenv.Contains(t, e.Header.Get("Postern-Unverified-Target"), "/4711?x=1")
			events = append(events, fmt.Sprintln(e.Source, e.EventID, e.Type, e.Object, e.Header, *e.Text))
		}
		return events
	}
	for range 2 {
		laptop.Run(0, production.Run(0, "", "events export"), "events replay -")
	}
	if got, want := exported(laptop), exported(production); !slices.Equal(got, want) || len(got) != len(providers) {
		t.Errorf("the laptop has\n%s\nwant\n%s", got, want)
	}
}
