// Package access authenticates admin requests, by a token or by a console session. A session starts with a token, or
// with OpenID Connect. The package also limits the guessing of tokens.
package access

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/guessing"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/keyring"
)

// DefaultName is the name of the token that every gateway has.
const DefaultName = "admin"

// A Token lets its holder read. An operator's token also allows changes. An app's token allows only registering and
// reading the orders of its OrderScope. Support reads only orders, payments and deliveries, without their payloads.
type Token struct {
	Name                   string
	Secret                 keyring.Secret
	Operator, App, Support bool
	OrderScope             string
}

// A Caller is the authenticated sender of a request.
type Caller struct {
	model.Actor
	Operator, App, Support bool
	OrderScope             string
}

// Errors that Authenticate, SignIn and Resume return.
var (
	ErrUnknown  = errors.New("the admin token is missing or wrong")
	ErrGuessing = errors.New("too many wrong tokens have come from this address; check yours, and try again in a few seconds")
	ErrApp      = errors.New("an app's token can only register and read orders")
)

// Parts are what a gate needs. The functions follow each reload.
type Parts struct {
	Tokens func() []Token
	// OIDC returns nil if people cannot sign in at an issuer.
	OIDC func() *spec.OIDC
	// Sender finds a request's true address.
	Sender func(*http.Request) netip.Addr
	Store  Store
	Log    *slog.Logger
}

// A Gate authenticates callers. It is safe for concurrent use.
type Gate struct {
	parts   Parts
	guesses guessing.Limiter
	turns   *rate.Limiter
	waiting atomic.Int64
	issuer  atomic.Pointer[issuer]
}

// NewGate returns a gate. It asks the issuer nothing until someone signs in.
func NewGate(parts Parts) *Gate {
	return &Gate{parts: parts, turns: rate.NewLimiter(turnsPerSecond, 1)}
}

// Authenticate returns the holder of a token.
func (g *Gate) Authenticate(r *http.Request, secret string) (Caller, error) {
	token, err := g.find(r, secret)
	return g.caller(r, token), err
}

func (g *Gate) caller(r *http.Request, token Token) Caller {
	return Caller{
		Actor:    model.Actor{Name: token.Name, Address: g.parts.Sender(r).String()},
		Operator: token.Operator, App: token.App, Support: token.Support, OrderScope: token.OrderScope,
	}
}

// A Store keeps sessions, so that they are valid on every node and across restarts.
type Store interface {
	SignIn(ctx context.Context, digest []byte, life time.Duration, detail string) error
	SignedIn(ctx context.Context, digest []byte) (bool, error)
	SignOut(ctx context.Context, digest []byte) error
}

// SessionLife is how long a token's session lasts. No session lasts longer.
const SessionLife = 12 * time.Hour

// digest ties a session to its token. Changing the token ends its sessions. Someone who can read or write the store
// still cannot make a session.
func digest(token Token, session string) []byte {
	mac := hmac.New(sha256.New, []byte(token.Secret.Reveal()))
	mac.Write([]byte("postern sign-in\n" + session))
	return mac.Sum(nil)
}

// SignIn starts a session for the holder of a token. The session does not reveal the token.
func (g *Gate) SignIn(r *http.Request, secret string) (session string, err error) {
	token, err := g.find(r, secret)
	if err != nil {
		return "", err
	}
	if token.App {
		return "", ErrApp
	}
	session = token.Name + ":" + rand.Text()
	ctx := model.ActingAs(r.Context(), g.caller(r, token).Actor)
	return session, g.parts.Store.SignIn(ctx, digest(token, session), SessionLife, "")
}

// tokenOf returns the token that a session claims to have, and whether that token has a role in the console.
func (g *Gate) tokenOf(session string) (token Token, hasRole bool) {
	if strings.HasPrefix(session, personMark) {
		return g.personOf(session)
	}
	name, _, _ := strings.Cut(session, ":")
	for _, token := range g.parts.Tokens() {
		if token.Name == name && token.Secret.Reveal() != "" && !token.App {
			return token, true
		}
	}
	return Token{}, false
}

// Resume returns the holder of a session, with the rights that its token or its groups have now.
func (g *Gate) Resume(r *http.Request, session string) (Caller, error) {
	token, ok := g.tokenOf(session)
	if !ok {
		return Caller{}, ErrUnknown
	}
	if valid, err := g.parts.Store.SignedIn(r.Context(), digest(token, session)); err != nil || !valid {
		return Caller{}, cmp.Or(err, ErrUnknown)
	}
	return g.caller(r, token), nil
}

// SignOut ends a session.
func (g *Gate) SignOut(r *http.Request, session string) error {
	// A person who has lost their role may get it back, and the session must not come back with it.
	if token, _ := g.tokenOf(session); token.Name != "" {
		ctx := model.ActingAs(r.Context(), g.caller(r, token).Actor)
		return g.parts.Store.SignOut(ctx, digest(token, session))
	}
	return nil
}
