package console

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"time"

	"github.com/postern/postern/internal/admin/access"
)

// An attempt is what the browser keeps while it is at the issuer.
type attempt struct {
	access.Attempt
	Next string
}

const (
	attemptLife = 15 * time.Minute
	// maxAttempt leaves room for the name in a cookie of 4,096 bytes, after base64 has added a third.
	maxAttempt = 2900
)

// attemptCookie has no port in its name, because redirect_url may lead to another node. The cookie is SameSite=Lax, so
// the browser sends it when the issuer redirects back.
func attemptCookie(r *http.Request, value string, life time.Duration) *http.Cookie {
	return hostCookie(r, "postern_oidc", value, life)
}

// signInAtIssuer starts a sign-in, or finishes one. A link starts it, because the policy lets no form lead to another site.
func (c *console) signInAtIssuer(w http.ResponseWriter, r *http.Request) {
	if query := r.URL.Query(); query.Has("code") || query.Has("state") || query.Has("error") {
		c.returnFromIssuer(w, r)
		return
	}
	next := localPath(r.FormValue("next"))
	target, begun, err := c.gate.BeginSignIn(r)
	if err != nil {
		c.showSignIn(w, c.server.ProblemOf(err).Status, next, err.Error())
		return
	}
	data, _ := json.Marshal(attempt{begun, next}) //nolint:errchkjson // Strings always encode.
	if len(data) > maxAttempt {
		data, _ = json.Marshal(attempt{begun, "/"}) //nolint:errchkjson // As above.
	}
	http.SetCookie(w, attemptCookie(r, base64.RawURLEncoding.EncodeToString(data), attemptLife))
	http.Redirect(w, r, target, http.StatusSeeOther)
}

func (c *console) returnFromIssuer(w http.ResponseWriter, r *http.Request) {
	var a attempt
	if kept, err := r.Cookie(attemptCookie(r, "", 0).Name); err == nil {
		data, _ := base64.RawURLEncoding.DecodeString(kept.Value)
		_ = json.Unmarshal(data, &a) // The gate refuses an attempt that is not whole.
	}
	session, life, err := c.gate.FinishSignIn(r, a.Attempt)
	if err != nil {
		c.showSignIn(w, c.server.ProblemOf(err).Status, a.Next, err.Error())
		return
	}
	http.SetCookie(w, cookie(r, sessionCookie, session, life))
	http.SetCookie(w, attemptCookie(r, "", -time.Second))
	goTo(w, a.Next)
}
