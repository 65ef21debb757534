package gateway_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

const (
	operatorToken = "the-on-call-token-1"
	readerToken   = "the-support-token-1"
	tokens        = "admin_tokens: {on-call: {token: " + operatorToken + ", role: operator}, support: {token: " + readerToken + "}}\n"
)

func bearer(token string) http.Header { return testenv.Header("Authorization", "Bearer "+token) }

func form(pairs ...string) http.Header {
	return testenv.Header(append(pairs, "Content-Type", "application/x-www-form-urlencoded")...)
}

// signIn returns the console's cookie.
func (r *rig) signIn(token string, headers ...string) *http.Cookie {
	r.t.Helper()
	answer := r.adminDo(http.MethodPost, "/sign-in", form(headers...), "token="+token)
	return testenv.Must(http.ParseSetCookie(answer.Header.Get("Set-Cookie")))(r.t)
}

func (r *rig) visit(pass *http.Cookie, method, path string, headers ...string) testenv.Answer {
	r.t.Helper()
	return r.adminDo(method, path, form(append(headers, "Cookie", pass.Name+"="+pass.Value)...), "")
}

// operations returns each method and path of the admin API in the OpenAPI document, as a gateway serves it.
func (r *rig) operations() (all [][2]string) {
	for path, methods := range ask[struct {
		Paths map[string]map[string]json.RawMessage
	}](r, "GET openapi.json").Paths {
		if strings.HasPrefix(path, api.PullPrefix) {
			continue
		}
		for method := range methods {
			all = append(all, [2]string{strings.ToUpper(method), strings.NewReplacer("{id}", "1", "{source}", "shop",
				"{name}", "app").Replace(path)})
		}
	}
	if len(all) < 30 {
		r.t.Fatalf("the operations are %v", all)
	}
	return all
}

var consolePages = []string{
	"/", "/events", "/events?q=x&state=dead", "/events/redeliver?count=1", "/payments", "/rejections", "/rejections/recover?source=shop",
	"/keys", "/keys/rotation?source=shop", "/sources", "/alerts", "/audit",
}

func TestWhoMayCallEachOperation(t *testing.T) {
	t.Parallel()
	r := start(t, tokens+source("provider: generic", keys))
	pass := r.signIn(operatorToken)
	for _, op := range r.operations() {
		method, path := op[0], op[1]
		if got := r.visit(pass, method, path); got.Status != http.StatusUnauthorized ||
			got.Header.Get("Content-Type") != "application/problem+json" {
			t.Errorf("%s with a cookie and no token: %d %s", op, got.Status, got.Body)
		}
		changes := method != http.MethodGet || strings.HasSuffix(path, "/backup")
		if got := r.adminDo(method, path, bearer(readerToken), ""); (got.Status == http.StatusForbidden) != changes {
			t.Errorf("%s with a read-only token: %d %s", op, got.Status, got.Body)
		}
		if got := r.adminDo(method, path, bearer(operatorToken), ""); got.Status == http.StatusForbidden ||
			got.Status >= 500 || strings.Contains(got.Body, "no such operation") {
			t.Errorf("%s with an operator's token: %d %s", op, got.Status, got.Body)
		}
		if got := r.do(method, path, bearer(operatorToken), ""); got.Status != http.StatusNotFound {
			t.Errorf("%s on the public address: %d", op, got.Status)
		}
	}
	for _, path := range append(consolePages, "/sign-in", "/static/console.js", "/metrics") {
		if got := r.do(http.MethodGet, path, testenv.Header("Cookie", pass.Name+"="+pass.Value), ""); got.Status != http.StatusNotFound {
			t.Errorf("%s on the public address: %d", path, got.Status)
		}
	}
}

func TestConsoleFormsNeedAnOperatorOnOurOrigin(t *testing.T) {
	t.Parallel()
	r := start(t, tokens+source("provider: generic", keys))
	state := func() string { return ask[api.Sources](r, "GET sources").Sources[0].State }
	pass := r.signIn(operatorToken)
	r.visit(r.signIn(readerToken), http.MethodPost, "/sources/shop/pause")
	//nolint:gosec // It is a request's.
	r.visit(&http.Cookie{Name: pass.Name, Value: "on-call:made-up"}, http.MethodPost, "/sources/shop/pause")
	r.visit(pass, http.MethodGet, "/sources/shop/pause")
	r.visit(pass, http.MethodPost, "/sources/shop/pause", "Sec-Fetch-Site", "same-site")
	r.visit(pass, http.MethodPost, "/sources/shop/pause", "Origin", "http://127.0.0.1:1")
	if state() != "active" {
		t.Fatal("the source was paused")
	}
	r.visit(pass, http.MethodPost, "/sources/shop/pause", "Sec-Fetch-Site", "same-origin")
	if latest := ask[api.Audit](r, "GET audit").Records[0]; state() != "paused" || latest.Actor != "on-call" {
		t.Errorf("the source is %s, and the latest record %+v", state(), latest)
	}

	for next, want := range map[string]string{"/events?q=1": "/events?q=1", "//a.example": "/",
		"https://a.example/": "/", `/\a.example`: "/", "/\t/a.example": "/"} {
		answer := r.adminDo(http.MethodPost, "/sign-in", form(), url.Values{"token": {readerToken}, "next": {next}}.Encode())
		if got := answer.Header.Get("Location"); got != want {
			t.Errorf("%q leads to %q", next, got)
		}
	}
}

func TestSignInEnds(t *testing.T) {
	t.Parallel()
	yaml := tokens + source("provider: generic", keys)
	r := start(t, yaml)
	// The name of the cookie has the port in it, which a restart of the rig changes.
	holds := func(pass *http.Cookie) bool {
		//nolint:gosec // It is a request's.
		return r.visit(&http.Cookie{Name: r.signIn(r.Token().Reveal()).Name, Value: pass.Value}, http.MethodGet,
			"/").Status == http.StatusOK
	}
	first, second, reader := r.signIn(operatorToken), r.signIn(operatorToken), r.signIn(readerToken)
	if !first.HttpOnly || first.SameSite != http.SameSiteLaxMode || first.MaxAge != 12*3600 ||
		strings.Contains(first.Value, operatorToken) {
		t.Errorf("the cookie is %s", first)
	}
	if secure := r.signIn(operatorToken, "X-Forwarded-Proto", "https"); !secure.Secure || !strings.HasPrefix(secure.Name, "__Host-") {
		t.Errorf("behind HTTPS, the cookie is %s", secure)
	}
	r.visit(first, http.MethodPost, "/sign-out")
	r.stop()
	r.run()
	if holds(first) || !holds(second) {
		t.Errorf("after one signed out, and a restart, they hold: %t, %t", holds(first), holds(second))
	}
	testenv.Check(t, r.reload(strings.Replace(yaml, operatorToken, "another-token-for-on-call", 1)))
	if holds(second) || !holds(reader) || r.adminDo(http.MethodGet, "/api/v1/status", bearer(operatorToken),
		"").Status != http.StatusUnauthorized {
		t.Error("changing a token must end it and its sign-ins, and no others")
	}
}

func TestGuessingIsLimited(t *testing.T) {
	t.Parallel()
	r := start(t, tokens+"admin_trusted_proxies: 127.0.0.1\n"+source("provider: generic", keys))
	from := func(address, token string) int {
		return r.adminDo(http.MethodGet, "/api/v1/audit", testenv.Header("Authorization", "Bearer "+token,
			"X-Forwarded-For", address), "").Status
	}
	for range 30 {
		if got := from("192.0.2.1", "a script's old token"); got != http.StatusUnauthorized {
			t.Fatalf("one wrong token, repeated, got %d", got)
		}
	}
	// One guess comes back every few seconds, so the outcome is waited for.
	guesses := 0
	testenv.Eventually(t, "the limit", func() bool {
		guesses++
		return from("192.0.2.2", fmt.Sprint("guess ", guesses)) == http.StatusTooManyRequests &&
			from("192.0.2.2", readerToken) == http.StatusOK &&
			r.adminDo(http.MethodPost, "/sign-in", form("X-Forwarded-For", "192.0.2.2"),
				"token="+readerToken).Status == http.StatusSeeOther
	})
	if other := from("192.0.2.1", "a guess"); guesses < 11 || guesses > 30 || other != http.StatusUnauthorized {
		t.Errorf("the limit came at guess %d; another address gets %d", guesses, other)
	}
}

func TestNothingReturnsASecret(t *testing.T) {
	t.Parallel()
	const stored = "a-secret-in-the-store"
	app := apptest.New(t, nil)
	r := start(t, tokens+master("a")+source("provider: generic", keys, strings.Replace(to(app, ""), "http://",
		"http://user:a-password@", 1)))
	pass := r.signIn(operatorToken)
	shown := r.adminDo(http.MethodPost, "/api/v1/keys/rotate?source=shop", bearer(operatorToken), `{"secret":"`+stored+`"}`).Body
	r.post(generic(stored, now(0), "{}"), "{}").Want(t, http.StatusOK, "ok")
	r.refuses(generic("wrong", now(0), "{}", "Authorization", "Basic a-password"), "{}", "bad_signature")
	id := app.Await(1)[0].ID()

	shown += r.metrics() + r.log.String() + r.adminDo(http.MethodGet, "/api/v1/events/"+id, bearer(operatorToken), "").Body
	for _, op := range r.operations() {
		if op[0] == http.MethodGet {
			shown += r.adminDo(op[0], op[1], bearer(operatorToken), "").Body
		}
	}
	for _, path := range append(consolePages, "/events/"+id, "/rejections/1") {
		page := r.visit(pass, http.MethodGet, path)
		if shown += page.Body; page.Status != http.StatusOK ||
			!strings.HasPrefix(page.Header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %d %v", path, page.Status, page.Header)
		}
	}
	for _, hidden := range []string{secret, stored, apptest.Secret, operatorToken, readerToken, r.Token().Reveal(),
		"a-password", master("a")[13:50]} {
		if i := strings.Index(shown, hidden); i >= 0 {
			t.Errorf("%s is shown: %q", hidden, shown[max(0, i-100):i+len(hidden)])
		}
	}
}

func TestEmptyPagesSayWhatToDo(t *testing.T) {
	t.Parallel()
	r := start(t, tokens+source("provider: generic", keys))
	pass := r.signIn(operatorToken)
	for path, advice := range map[string]string{
		"/": "postern send --source shop", "/events": "/hooks/shop", "/events?q=x": "have it sent again", "/payments": "object_id",
		"/rejections": "come here to recover", "/sources": "add a " +
			"destination", "/alerts": "slack", "/keys/rotation?source=shop": "master_key",
		"/events/msg_1": "not found", "/payments/9": "not found", "/rejections/9": "not found", "/events?since=soon": "This must be an age",
		"/events?destination=app": `name="destination" value="app"`,
	} {
		testenv.Contains(t, r.visit(pass, http.MethodGet, path).Body, advice)
	}
}
