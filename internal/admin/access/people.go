package access

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/keyring"
)

// This file gives sessions to people who have signed in at the issuer.

// A person is what such a session holds. The store has the digest of the whole session, so no part can be changed.
type person struct {
	Name string `json:"name"`
	// Groups holds those that had a role at the sign-in. The role is looked up again for each request.
	Groups []string `json:"groups"`
	Random string   `json:"random"`
}

const (
	// personMark starts a person's session. No token's name starts with it.
	personMark = "@"
	// maxSession leaves room for the name in a cookie of 4,096 bytes.
	maxSession = 3900
)

var (
	errNoGroup = errors.New("you are in no group that has a role here. Ask to be added to one of the groups under oidc.roles")
	errNoOIDC  = &api.Problem{Status: http.StatusNotFound, Detail: "single sign-on is not set up here; sign in with a token"}
)

// HasIssuer reports whether people can sign in with OpenID Connect.
func (g *Gate) HasIssuer() bool { return g.parts.OIDC() != nil }

// currentIssuer follows each reload.
func (g *Gate) currentIssuer() (*issuer, error) {
	settings, current := g.parts.OIDC(), g.issuer.Load()
	if settings == nil {
		return nil, errNoOIDC
	}
	if current == nil || current.OIDC != settings {
		current = newIssuer(settings, g.parts.Log)
		g.issuer.Store(current)
	}
	return current, nil
}

// BeginSignIn returns the issuer's page to which the browser is to go.
func (g *Gate) BeginSignIn(r *http.Request) (target string, a Attempt, err error) {
	i, err := g.currentIssuer()
	if err != nil {
		return "", a, err
	}
	return i.begin(r.Context())
}

// FinishSignIn starts a session for the person whom the issuer has sent back. The attempt comes from the same browser.
func (g *Gate) FinishSignIn(r *http.Request, a Attempt) (session string, life time.Duration, err error) {
	i, err := g.currentIssuer()
	if err != nil {
		return "", 0, err
	}
	answer := r.URL.Query()
	if a.State == "" || a.Nonce == "" || answer.Get("state") != a.State {
		const detail = "this sign-in is too old, or was started in another browser or at another address. Sign in again"
		return "", 0, &api.Problem{Status: http.StatusBadRequest, Detail: detail}
	}
	if answer.Has("error") {
		cause := fmt.Sprintf("%.60s %.300s", answer.Get("error"), answer.Get("error_description"))
		return "", 0, refusal("the issuer has refused the sign-in: " + strings.TrimSpace(cause))
	}
	said, err := i.finish(r.Context(), a, answer.Get("code"))
	if err != nil {
		return "", 0, err
	}
	session, err = g.admit(r, i.OIDC, said)
	return session, i.SessionLife, err
}

func (g *Gate) admit(r *http.Request, settings *spec.OIDC, said claims) (string, error) {
	groups, err := said.listedGroups(settings)
	p := person{Name: said.actor(), Groups: groups, Random: rand.Text()}
	text, _ := json.Marshal(p) //nolint:errchkjson // Strings always encode.
	session := personMark + base64.RawURLEncoding.EncodeToString(text)
	if len(session) > maxSession {
		err = errors.New("you are in so many of the groups under oidc.roles that they do not fit in a cookie")
	}
	actor := model.Actor{Name: p.Name, Address: g.parts.Sender(r).String()}
	if err != nil {
		g.parts.Log.Warn("a person was not let in", "actor", actor.Name, "remote_addr", actor.Address, "reason", err.Error())
		return "", refusal("the issuer knows you as " + strings.TrimPrefix(p.Name, personPrefix) + ", but " + err.Error())
	}
	detail := fmt.Sprintf("role %s; subject %s", settings.RoleOf(groups...), shown(said.text("sub")))
	if name := said.text("name"); name != "" {
		detail += "; name " + shown(name)
	}
	detail += "; groups " + strings.Join(groups, ", ")
	ctx := model.ActingAs(r.Context(), actor)
	return session, g.parts.Store.SignIn(ctx, digest(p.token(settings), session), settings.SessionLife, detail)
}

// token stands in for a token of the person's own. Its secret ties sessions to the issuer and the client.
func (p person) token(settings *spec.OIDC) Token {
	role := settings.RoleOf(p.Groups...)
	secret := strings.Join([]string{settings.Issuer, settings.ClientID, settings.GroupsClaim, settings.ClientSecret.Reveal()}, "\n")
	return Token{Name: p.Name, Secret: keyring.NewSecret(secret), Operator: role == spec.RoleOperator, Support: role == spec.RoleSupport}
}

// personOf reads a session, which may be forged. The token has no name if the session cannot be a person's.
func (g *Gate) personOf(session string) (token Token, hasRole bool) {
	var p person
	settings := g.parts.OIDC()
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(session, personMark))
	if settings == nil || err != nil || json.Unmarshal(text, &p) != nil {
		return Token{}, false
	}
	return p.token(settings), settings.RoleOf(p.Groups...) != ""
}

// IsPerson reports whether the caller has signed in at the issuer, and so has no token.
func (c Caller) IsPerson() bool { return strings.HasPrefix(c.Name, personPrefix) }
