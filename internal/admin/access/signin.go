package access

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
)

// A Store keeps sign-ins, so that they hold on every node and across restarts.
type Store interface {
	SignIn(ctx context.Context, digest []byte, life time.Duration) error
	SignedIn(ctx context.Context, digest []byte) (bool, error)
	SignOut(ctx context.Context, digest []byte) error
}

// SignInLife is how long one lasts.
const SignInLife = 12 * time.Hour

// digest ties a pass to its token. So changing the token ends its sign-ins, and
// reading or writing the store makes none.
func digest(token Token, pass string) []byte {
	mac := hmac.New(sha256.New, []byte(token.Secret.Reveal()))
	mac.Write([]byte("postern sign-in\n" + pass))
	return mac.Sum(nil)
}

// SignIn trades a token for a pass, which says nothing of it.
func (g *Gate) SignIn(r *http.Request, secret string) (pass string, err error) {
	token, err := g.find(r, secret)
	if err != nil {
		return "", err
	}
	pass = token.Name + ":" + rand.Text()
	return pass, g.store.SignIn(model.ActingAs(r.Context(), g.caller(r, token).Actor), digest(token, pass), SignInLife)
}

func (g *Gate) tokenOf(pass string) (Token, bool) {
	name, _, _ := strings.Cut(pass, ":")
	for _, token := range g.tokens() {
		if token.Name == name && token.Secret.Reveal() != "" {
			return token, true
		}
	}
	return Token{}, false
}

// Resume returns the holder of a pass, with the rights that its token has now.
func (g *Gate) Resume(r *http.Request, pass string) (_ Caller, err error) {
	token, holds := g.tokenOf(pass)
	if holds {
		holds, err = g.store.SignedIn(r.Context(), digest(token, pass))
	}
	switch {
	case err != nil:
		return Caller{}, err
	case !holds:
		return Caller{}, ErrUnknown
	}
	return g.caller(r, token), nil
}

// SignOut ends a pass.
func (g *Gate) SignOut(ctx context.Context, pass string) error {
	if token, ok := g.tokenOf(pass); ok {
		return g.store.SignOut(ctx, digest(token, pass))
	}
	return nil
}
