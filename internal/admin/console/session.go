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

// cookie returns a cookie that scripts cannot read. A negative life deletes it. Another site can send it only by a link,
// as a chat does. That is safe because no GET changes anything.
func cookie(r *http.Request, name, value string, life time.Duration) *http.Cookie {
	// A browser shares cookies among a host's ports, and so among its gateways.
	_, port, _ := net.SplitHostPort(r.Host)
	return hostCookie(r, "postern_"+name+port, value, life)
}

func hostCookie(r *http.Request, name, value string, life time.Duration) *http.Cookie {
	c := &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode,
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

// goTo redirects within the console. It never leads to another site.
func goTo(w http.ResponseWriter, path string) {
	w.Header().Set("Location", localPath(path))
	w.WriteHeader(http.StatusSeeOther)
}

var signInTemplate, problemTemplate = parsePage("signin"), parsePage("problem")

func (c *console) showSignIn(w http.ResponseWriter, status int, next, message string) {
	type form struct {
		Next, Error string
		HasIssuer   bool
	}
	content := form{localPath(next), sentence(message), c.gate.HasIssuer()}
	render(w, status, signInTemplate, frame[form]{Title: "Sign in", Page: content})
}

func (c *console) askToSignIn(w http.ResponseWriter, r *http.Request) {
	next := r.FormValue("next")
	if _, err := c.gate.Resume(r, readCookie(r, sessionCookie)); err == nil {
		goTo(w, next)
		return
	}
	message := ""
	if readNotice(r).Text == signInHadEnded {
		message = "Your sign-in has ended, so nothing was changed. Sign in, and then try again."
	}
	c.showSignIn(w, http.StatusOK, next, message)
}

const signInHadEnded = "Your sign-in had ended, so nothing was changed. If you still want the change, make it again."

// leadToSignIn returns to the same page after the sign-in. A form is not carried out then, because the facts on which
// the operator decided may have changed. It is filled in again.
func leadToSignIn(w http.ResponseWriter, r *http.Request) {
	next := r.URL.RequestURI()
	if r.Method == http.MethodPost {
		next = localPath(r.PostFormValue("back"))
		setNotice(w, r, notice{Tone: toneBad, Text: signInHadEnded, Form: sentForm(r)}, access.SessionLife)
	}
	if next == "/" {
		goTo(w, "/sign-in")
		return
	}
	goTo(w, "/sign-in?"+url.Values{"next": {next}}.Encode())
}

const sessionCookie = "pass"

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	session, err := c.gate.SignIn(r, strings.TrimSpace(r.PostFormValue("token")))
	if err != nil {
		c.showSignIn(w, c.server.ProblemOf(err).Status, r.PostFormValue("next"), err.Error())
		return
	}
	http.SetCookie(w, cookie(r, sessionCookie, session, access.SessionLife))
	goTo(w, r.PostFormValue("next"))
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	if err := c.gate.SignOut(r, readCookie(r, sessionCookie)); err != nil {
		c.fail(&request{w: w, r: r}, err)
		return
	}
	http.SetCookie(w, cookie(r, sessionCookie, "", -time.Second))
	goTo(w, "/sign-in")
}

func (c *console) signedIn(serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req, err := c.newRequest(w, r)
		if errors.Is(err, access.ErrUnknown) {
			leadToSignIn(w, r)
			return
		}
		if err == nil {
			err = serve(req)
		}
		if err != nil {
			c.fail(req, err)
		}
	}
}
