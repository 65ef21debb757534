package console_test

import (
	"encoding/json"
	"fmt"
	"html"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/engine"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

// A site is a gateway on SQLite with the source "shop", and one browser's cookies. It delivers nothing.
type site struct {
	t       *testing.T
	engine  *engine.Engine
	admin   http.Handler
	cookies map[string]*http.Cookie
}

func newSite(t *testing.T) *site {
	return newSiteOn(t, testenv.Must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "postern.db")))(t))
}

func newSiteOn(t *testing.T, store inbox.Store) *site {
	t.Cleanup(func() { testenv.Check(t, store.Close()) })
	source := spec.DefaultSource(testenv.Must(scheme.Preset("nowpayments"))(t))
	source.Name = "shop"
	source.Keys = []keyring.Key{{ID: "v1", Secret: keyring.NewSecret("secret-for-tests")}}
	books := spec.DefaultDestination()
	books.Name, books.Payments = "books", true
	source.Destinations = []spec.Destination{spec.DefaultDestination(), books}
	g := spec.DefaultGateway()
	g.Sources = []spec.Source{source}
	testenv.Check(t, g.BuildVerifiers())

	e := testenv.Must(engine.ForLibrary(store, slog.New(slog.DiscardHandler)))(t)
	testenv.Check(t, e.Configure(t.Context(), &g, nil))
	t.Cleanup(e.Close)
	admin := e.Admin(func() []access.Token {
		return []access.Token{
			{Name: "alice", Secret: keyring.NewSecret("operator-token"), Operator: true},
			{Name: "bob", Secret: keyring.NewSecret("reader-token")},
			{Name: "carol", Secret: keyring.NewSecret("support-token"), Support: true},
			{Name: "shop", Secret: keyring.NewSecret("app-token"), App: true},
		}
	})
	return &site{t, e, admin, map[string]*http.Cookie{}}
}

// copy returns the same site with its own copy of the cookies.
func (s *site) copy() *site { return &site{s.t, s.engine, s.admin, maps.Clone(s.cookies)} }

func (s *site) receive(payment, status string) {
	s.send(map[string]string{"payment_id": payment, "payment_status": status})
}

// send sends a callback twice: once signed, to become an event, and once unsigned, to become a rejection.
func (s *site) send(fields map[string]string) {
	body := testenv.Must(json.Marshal(fields))(s.t)
	request := scheme.Request{Method: http.MethodPost, Header: http.Header{}, Body: body, At: time.Now()}
	signed := testenv.Must(s.engine.Spec().Sources[0].Verifier.Sign(request, ""))(s.t)
	for want, header := range map[int]http.Header{200: signed.Header, 401: testenv.Header("X-Note", fields["payment_status"])} {
		r := httptest.NewRequestWithContext(s.t.Context(), http.MethodPost, "/hooks/shop", strings.NewReader(string(signed.Body)))
		r.Header = header
		w := httptest.NewRecorder()
		s.engine.Ingress.ServeHTTP(w, r)
		if w.Code != want {
			s.t.Fatalf("the callback got %d, want %d", w.Code, want)
		}
	}
}

// do makes a request, given as a method and a path, and checks its status. It keeps cookies as a browser would.
func (s *site) do(want int, request, form string, headers ...string) *httptest.ResponseRecorder {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r := httptest.NewRequestWithContext(s.t.Context(), method, path, strings.NewReader(form))
	r.Header = testenv.Header(append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
	for _, c := range s.cookies {
		r.AddCookie(c)
	}
	w := httptest.NewRecorder()
	s.admin.ServeHTTP(w, r)
	if w.Code != want {
		s.t.Fatalf("%s answered %d, want %d:\n%s", request, w.Code, want, w.Body)
	}
	for _, line := range w.Header().Values("Set-Cookie") {
		c := testenv.Must(http.ParseSetCookie(line))(s.t)
		s.cookies[c.Name] = c
		if c.MaxAge < 0 {
			delete(s.cookies, c.Name)
		}
	}
	return w
}

func (s *site) page(path string) string {
	s.t.Helper()
	return s.do(http.StatusOK, "GET "+path, "").Body.String()
}

func (s *site) wantRedirect(request, form, to string) {
	s.t.Helper()
	if got := s.do(http.StatusSeeOther, request, form).Header().Get("Location"); got != to {
		s.t.Errorf("%s leads to %s, want %s", request, got, to)
	}
}

func (s *site) signIn(token string) { s.wantRedirect("POST /sign-in", "token="+token, "/") }

// link returns the first link to a single item on the page of a list.
func (s *site) link(list string) string {
	return regexp.MustCompile(list + `/(msg_\w+|\d+)`).FindString(s.page(list))
}

func (s *site) isPaused() bool { return strings.Contains(s.page("/sources"), "/sources/shop/resume") }

func TestSignInAndOut(t *testing.T) {
	s := newSite(t)
	s.wantRedirect("GET /events?q=1", "", "/sign-in?next=%2Fevents%3Fq%3D1")
	testenv.Contains(t, s.page("/sign-in?next=/audit"), `name="next" value="/audit"`)
	testenv.Contains(t, s.do(http.StatusUnauthorized, "POST /sign-in", "token=wrong").Body.String(), "missing or wrong")

	s.wantRedirect("POST /sign-in", "token=operator-token&next=/audit", "/audit")
	testenv.Contains(t, s.page("/audit"), "console.sign_in", `"Who">alice`)
	session := s.cookies["postern_pass"]
	if !session.HttpOnly || session.SameSite != http.SameSiteLaxMode || strings.Contains(session.Value, "-token") {
		t.Errorf("the session cookie is unsafe: %s", session)
	}
	s.do(http.StatusUnauthorized, "GET /api/v1/events", "") // The API accepts no cookie.

	s.wantRedirect("POST /sign-out", "", "/sign-in")
	s.cookies[session.Name] = session // A copy of the cookie must not work either.
	s.wantRedirect("GET /", "", "/sign-in")
}

func TestSignInNeverLeadsToAnotherSite(t *testing.T) {
	s := newSite(t)
	for _, next := range []string{"https://other.example/", "//other.example", `/\other.example`} {
		s.wantRedirect("POST /sign-in", "token=reader-token&next="+url.QueryEscape(next), "/")
	}
}

func TestSessionExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.signIn("operator-token")
		time.Sleep(access.SessionLife - time.Minute)
		s.page("/")
		time.Sleep(2 * time.Minute)
		s.wantRedirect("GET /", "", "/sign-in")
	})
}

func TestOnlyAnOperatorOnThisSiteCanAct(t *testing.T) {
	const pause = "POST /sources/shop/pause"
	s := newSite(t)
	s.wantRedirect(pause, "back=/sources", "/sign-in?next=%2Fsources")

	s.signIn("reader-token")
	s.wantRedirect(pause, "back=/sources", "/sources")
	page := s.page("/sources")
	testenv.Contains(t, page, "is read-only")
	if strings.Contains(page, "/sources/shop/pause") {
		t.Error("a reader is offered the form")
	}

	s.signIn("operator-token")
	s.do(http.StatusForbidden, pause, "", "Sec-Fetch-Site", "cross-site")
	s.do(http.StatusForbidden, pause, "", "Origin", "https://other.example")
	if s.isPaused() {
		t.Fatal("a rejected request paused the source")
	}
	s.do(http.StatusSeeOther, pause, "", "Sec-Fetch-Site", "same-origin")
	if !s.isPaused() {
		t.Error("the operator could not pause the source")
	}
}

func TestHostileTextStaysText(t *testing.T) {
	const markup, reverse = `"><img src=x onerror=alert(1)>`, "\u202e"
	s := newSite(t)
	s.receive(markup+reverse, markup)
	s.signIn("operator-token")
	event := s.link("/events")
	for _, path := range []string{
		"/events", event, "/payments", s.link("/payments"), s.link("/rejections"),
		"/events?q=" + url.QueryEscape(markup),
	} {
		w := s.do(http.StatusOK, "GET "+path, "")
		page := w.Body.String()
		testenv.Contains(t, page, html.EscapeString(markup))
		testenv.Contains(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'")
		if strings.Contains(page, "<img src=x") || strings.Contains(page, reverse) {
			t.Errorf("%s does not escape the text:\n%s", path, page)
		}
	}
	download := s.do(http.StatusOK, "GET "+event+"/payload", "").Header()
	testenv.Contains(t, fmt.Sprint(download), "application/octet-stream", "attachment", "nosniff")
}

func TestEveryPageRenders(t *testing.T) {
	s := newSite(t)
	s.receive("order-42", "waiting")
	s.signIn("operator-token")
	for path, want := range map[string]string{
		"/":                               "Nodes and clocks",
		"/events":                         "order-42",
		s.link("/events"):                 "To app",
		"/events/export":                  `"object_id":"order-42"`,
		"/events/redeliver":               "Counting",
		"/events/redeliver?count=1":       "Redeliver events",
		"/payments":                       "order-42",
		s.link("/payments"):               `action="/payments/1/settle"`,
		"/rejections":                     "Missing header",
		s.link("/rejections"):             "X-Note",
		"/rejections/recover?source=shop": "Still rejected",
		"/keys":                           "v1",
		"/keys/rotation?source=shop":      "Store the new key",
		"/sources":                        "/hooks/shop",
		"/alerts":                         "Nothing is firing",
		"/audit":                          "alice",
		"/static/console.css":             ".sign-in",
	} {
		testenv.Contains(t, s.page(path), want)
	}
	testenv.Contains(t, s.do(http.StatusNotFound, "GET /events/msg_0", "").Body.String(), "Not Found")
}
