// Package access says who an admin request is from: by its token, or by the
// sign-in that a token once made. It limits guessing.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"sync"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/keyring"
)

// DefaultName is that of the token which every gateway has.
const DefaultName = "admin"

// A Token lets its holder read, and an operator's also change.
type Token struct {
	Name     string
	Secret   keyring.Secret
	Operator bool
}

// A Caller is whoever has been admitted.
type Caller struct {
	model.Actor
	Operator bool
}

// These are why nobody was.
var (
	ErrUnknown  = errors.New("the admin token is missing or wrong")
	ErrGuessing = errors.New("too many wrong tokens have come from this address; try again in a few seconds")
)

// A Gate admits callers. It is safe for concurrent use.
type Gate struct {
	tokens func() []Token
	sender func(*http.Request) netip.Addr
	store  Store
	log    *slog.Logger

	mu       sync.Mutex
	guessers map[netip.Prefix]*guesser
}

// NewGate takes the tokens in force, and the function that finds a request's true address.
func NewGate(tokens func() []Token, sender func(*http.Request) netip.Addr, store Store, log *slog.Logger) *Gate {
	return &Gate{tokens: tokens, sender: sender, store: store, log: log, guessers: map[netip.Prefix]*guesser{}}
}

// Authenticate returns the holder of a token.
func (g *Gate) Authenticate(r *http.Request, secret string) (Caller, error) {
	token, err := g.find(r, secret)
	return g.caller(r, token), err
}

func (g *Gate) caller(r *http.Request, token Token) Caller {
	return Caller{model.Actor{Name: token.Name, Address: g.sender(r).String()}, token.Operator}
}

func (g *Gate) find(r *http.Request, secret string) (found Token, err error) {
	if secret == "" {
		return found, ErrUnknown
	}
	// Digests are compared, so that not even a token's length shows.
	given := sha256.Sum256([]byte(secret))
	for _, token := range g.tokens() {
		if want := sha256.Sum256([]byte(token.Secret.Reveal())); subtle.ConstantTimeCompare(given[:], want[:]) == 1 {
			found = token
		}
	}
	if err := g.weigh(g.sender(r), given, found.Name != ""); err != nil {
		return Token{}, err
	}
	return found, nil
}
