package console

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/access"
)

// cookie returns one that scripts cannot read and other sites cannot send. A
// negative life deletes it.
func cookie(r *http.Request, name, value string, life time.Duration) *http.Cookie {
	// A browser shares cookies among a host's ports, and so among its gateways.
	_, port, _ := net.SplitHostPort(r.Host)
	c := &http.Cookie{
		Name: "postern_" + name + port, Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteStrictMode,
	}
	// Over plain HTTP, a browser would drop a secure one. Anyone may send this
	// header, which can only make the cookie stricter.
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

// localPath returns a path that a form has given, unless it could lead elsewhere.
func localPath(given string) string {
	if u, err := url.ParseRequestURI(given); err != nil || u.Host != "" || u.Scheme != "" || strings.HasPrefix(given, "//") || strings.Contains(given, `\`) {
		return "/"
	}
	return given
}

// goTo is the console's one redirect, and never leaves it.
func goTo(w http.ResponseWriter, path string) {
	w.Header().Set("Location", localPath(path))
	w.WriteHeader(http.StatusSeeOther)
}

type signInPage struct{ Next, Error string }

var signInTemplate = parsePage("signin")

func showSignIn(w http.ResponseWriter, r *http.Request) {
	render(w, http.StatusOK, signInTemplate, frame[signInPage]{Title: "Sign in", Page: signInPage{Next: localPath(r.FormValue("next"))}})
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	next := localPath(r.PostFormValue("next"))
	pass, err := c.gate.SignIn(r, strings.TrimSpace(r.PostFormValue("token")))
	if err != nil {
		render(w, c.server.ProblemOf(err).Status, signInTemplate, frame[signInPage]{Title: "Sign in", Page: signInPage{next, sentence(err.Error())}})
		return
	}
	http.SetCookie(w, cookie(r, "pass", pass, access.SignInLife))
	goTo(w, next)
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	if err := c.gate.SignOut(r.Context(), readCookie(r, "pass")); err != nil {
		c.fail(&visit{w: w, r: r}, err)
		return
	}
	http.SetCookie(w, cookie(r, "pass", "", -time.Second))
	goTo(w, "/sign-in")
}

func (c *console) signedIn(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := c.gate.Resume(r, readCookie(r, "pass"))
		if errors.Is(err, access.ErrUnknown) {
			target := "/sign-in"
			if r.Method == http.MethodGet && r.URL.Path != "/" {
				target += "?" + url.Values{"next": {r.URL.RequestURI()}}.Encode()
			}
			goTo(w, target)
			return
		}
		v := &visit{w: w, r: r, caller: caller}
		v.client.Local = func(w http.ResponseWriter, r *http.Request) { c.server.ServeAs(caller, w, r) }
		if err == nil {
			err = serve(v)
		}
		if err != nil {
			c.fail(v, err)
		}
	})
}
