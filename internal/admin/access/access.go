// Package access authenticates admin requests, by a token or by a console session. It limits the guessing of tokens.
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
	"time"

	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/guessing"
	"github.com/postern/postern/internal/model"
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

// A Gate authenticates callers. It is safe for concurrent use.
type Gate struct {
	tokens  func() []Token
	sender  func(*http.Request) netip.Addr
	store   Store
	log     *slog.Logger
	guesses guessing.Limiter
	turns   *rate.Limiter
}

// NewGate takes a function that returns the current tokens, and one that finds a request's true address.
func NewGate(tokens func() []Token, sender func(*http.Request) netip.Addr, store Store, log *slog.Logger) *Gate {
	return &Gate{tokens: tokens, sender: sender, store: store, log: log, turns: rate.NewLimiter(turnsPerSecond, 1)}
}

// Authenticate returns the holder of a token.
func (g *Gate) Authenticate(r *http.Request, secret string) (Caller, error) {
	token, err := g.find(r, secret)
	return g.caller(r, token), err
}

func (g *Gate) caller(r *http.Request, token Token) Caller {
	return Caller{
		Actor:    model.Actor{Name: token.Name, Address: g.sender(r).String()},
		Operator: token.Operator, App: token.App, Support: token.Support, OrderScope: token.OrderScope,
	}
}

// A Store keeps sessions, so that they are valid on every node and across restarts.
type Store interface {
	SignIn(ctx context.Context, digest []byte, life time.Duration) error
	SignedIn(ctx context.Context, digest []byte) (bool, error)
	SignOut(ctx context.Context, digest []byte) error
}

// SessionLife is how long a session lasts.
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
	return session, g.store.SignIn(ctx, digest(token, session), SessionLife)
}

func (g *Gate) tokenOf(session string) (Token, bool) {
	name, _, _ := strings.Cut(session, ":")
	for _, token := range g.tokens() {
		if token.Name == name && token.Secret.Reveal() != "" && !token.App {
			return token, true
		}
	}
	return Token{}, false
}

// Resume returns the holder of a session, with the rights that its token has now.
func (g *Gate) Resume(r *http.Request, session string) (Caller, error) {
	token, ok := g.tokenOf(session)
	if !ok {
		return Caller{}, ErrUnknown
	}
	if valid, err := g.store.SignedIn(r.Context(), digest(token, session)); err != nil || !valid {
		return Caller{}, cmp.Or(err, ErrUnknown)
	}
	return g.caller(r, token), nil
}

// SignOut ends a session.
func (g *Gate) SignOut(r *http.Request, session string) error {
	if token, ok := g.tokenOf(session); ok {
		ctx := model.ActingAs(r.Context(), g.caller(r, token).Actor)
		return g.store.SignOut(ctx, digest(token, session))
	}
	return nil
}
