package console

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/admin/client"
)

// cookie returns a cookie that scripts cannot read and other sites cannot send. A negative life deletes it.
func cookie(r *http.Request, name, value string, life time.Duration) *http.Cookie {
	// A browser shares cookies among a host's ports, and so among its gateways.
	_, port, _ := net.SplitHostPort(r.Host)
	c := &http.Cookie{
		Name: "postern_" + name + port, Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode,
	}
	// A browser drops a secure cookie over plain HTTP. Anyone can send this header, but it only tightens the cookie.
	if r.TLS != nil || strings.HasPrefix(r.Header.Get("X-Forwarded-Proto"), "https") {
		c.Name, c.Secure = "__Host-"+c.Name, true
	}
	return c
}

func readCookie(r *http.Request, name string) string {
	if c, err := r.Cookie(cookie(r, name, "", 0).Name); err == nil {
		return c.Value
	}
	return ""
}

// localPath returns the path that a form has given, or / if that path could lead to another site.
func localPath(given string) string {
	u, err := url.ParseRequestURI(given)
	if err != nil || u.Host != "" || u.Scheme != "" || strings.HasPrefix(given, "//") || strings.Contains(given, `\`) {
		return "/"
	}
	return given
}

// goTo is the console's only redirect. It never leads to another site.
func goTo(w http.ResponseWriter, path string) {
	w.Header().Set("Location", localPath(path))
	w.WriteHeader(http.StatusSeeOther)
}

var signInTemplate, problemTemplate = parsePage("signin"), parsePage("problem")

func showSignIn(w http.ResponseWriter, status int, next, problem string) {
	type form struct{ Next, Error string }
	render(w, status, signInTemplate, frame[form]{Title: "Sign in", Page: form{localPath(next), sentence(problem)}})
}

const sessionCookie = "pass"

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	session, err := c.gate.SignIn(r, strings.TrimSpace(r.PostFormValue("token")))
	if err != nil {
		showSignIn(w, c.server.ProblemOf(err).Status, r.PostFormValue("next"), err.Error())
		return
	}
	http.SetCookie(w, cookie(r, sessionCookie, session, access.SessionLife))
	goTo(w, r.PostFormValue("next"))
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	if err := c.gate.SignOut(r.Context(), readCookie(r, sessionCookie)); err != nil {
		c.fail(&request{w: w, r: r}, err)
		return
	}
	http.SetCookie(w, cookie(r, sessionCookie, "", -time.Second))
	goTo(w, "/sign-in")
}

func (c *console) signedIn(serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		caller, err := c.gate.Resume(r, readCookie(r, sessionCookie))
		if errors.Is(err, access.ErrUnknown) {
			target := "/sign-in"
			if r.Method == http.MethodGet && r.URL.Path != "/" {
				target += "?" + url.Values{"next": {r.URL.RequestURI()}}.Encode()
			}
			goTo(w, target)
			return
		}
		req := &request{w: w, r: r, caller: caller}
		req.client.Local = func(w http.ResponseWriter, r *http.Request) { c.server.ServeAs(caller, w, r) }
		if err == nil {
			err = serve(req)
		}
		if err != nil {
			c.fail(req, err)
		}
	}
}

// A request is one request from someone who has signed in.
type request struct {
	w      http.ResponseWriter
	r      *http.Request
	caller access.Caller
	client client.Client
}

type handler func(*request) error

// params returns the named fields that have a value in the URL or the form.
func (req *request) params(names ...string) url.Values {
	values := url.Values{}
	for _, name := range names {
		if value := strings.TrimSpace(req.r.FormValue(name)); value != "" {
			values.Set(name, value)
		}
	}
	return values
}

// limitedTo returns a copy of the request whose calls of the API fail after that time.
func (req *request) limitedTo(limit time.Duration) (*request, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(req.r.Context(), limit)
	limited := *req
	limited.r = req.r.WithContext(ctx)
	return &limited, cancel
}

// isForPart reports whether the page's script is asking. It takes one part of the answer, and ignores the rest.
func (req *request) isForPart() bool { return req.r.Header.Get("Postern-Part") != "" }

func get[T any](req *request, path string, params url.Values) (T, error) {
	return client.Call[T](req.r.Context(), req.client, http.MethodGet, path, params, nil)
}

func post[T any](req *request, path string, params url.Values) (T, error) {
	return client.Call[T](req.r.Context(), req.client, http.MethodPost, path, params, nil)
}

// segment returns a part of the request's path, escaped for use in a path of the API.
func (req *request) segment(name string) string { return url.PathEscape(req.r.PathValue(name)) }

// fetch returns a function that reads one path of the API, and passes on {id} and the named parameters.
func fetch[T any](path string, names ...string) func(*request) (T, error) {
	return func(req *request) (T, error) {
		return get[T](req, strings.Replace(path, "{id}", req.segment("id"), 1), req.params(names...))
	}
}

// page makes a handler that renders a template with the result of read.
func page[T any](name, title string, read func(*request) (T, error)) handler {
	t := parsePage(name)
	return func(req *request) error {
		content, err := read(req)
		if err == nil {
			section, _, _ := strings.Cut(strings.TrimPrefix(req.r.URL.Path, "/"), "/")
			render(req.w, http.StatusOK, t, frameFor(req, title, cmp.Or(section, "overview"), content))
		}
		return err
	}
}

// A notice is the result of an action, which the next page shows once.
type notice struct {
	Text   string
	Failed bool
}

// action makes a handler that carries out a form, and then redirects to the page that the form names.
func action(act func(*request) (done string, err error)) handler {
	return func(req *request) error {
		text, err := act(req)
		sign := "+"
		if err != nil {
			sign, text = "-", sentence(err.Error())
		}
		encoded := base64.RawURLEncoding.EncodeToString([]byte(sign + text[:min(len(text), 1500)]))
		http.SetCookie(req.w, cookie(req.r, "notice", encoded, time.Minute))
		renewDeadline(req.w)
		goTo(req.w, req.r.PostFormValue("back"))
		return nil
	}
}

// renewDeadline allows a minute for the answer, because an action or a count may have taken long.
func renewDeadline(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute))
}

func (req *request) takeNotice() notice {
	text, _ := base64.RawURLEncoding.DecodeString(readCookie(req.r, "notice"))
	if len(text) == 0 {
		return notice{}
	}
	http.SetCookie(req.w, cookie(req.r, "notice", "", -time.Second))
	return notice{string(text[1:]), text[0] == '-'}
}

func (c *console) fail(req *request, err error) {
	p := c.server.ProblemOf(err)
	render(req.w, p.Status, problemTemplate, frameFor(req, p.Title, "", p))
}
