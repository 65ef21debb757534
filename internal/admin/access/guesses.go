package access

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"time"

	"github.com/postern/postern/internal/guessing"
)

// A right token passes even from an address that has used up its guesses, because people behind one proxy share that
// address. So each answer still tells a guesser whether the guess was right, and only the pace of answers can be limited.
const (
	// longToken is the length of 128 bits in base64. No pace of guessing finds a random token that long, so it never waits.
	longToken = 24
	// All addresses over the limit share turnsPerSecond comparisons of shorter tokens.
	turnsPerSecond = 20
	// longestWait also bounds the connections that waiting requests can hold.
	longestWait = 5 * time.Second
)

func (g *Gate) find(r *http.Request, secret string) (found Token, err error) {
	if secret == "" {
		return found, ErrUnknown
	}
	// Digests are compared, so that timing does not reveal even a token's length.
	given := sha256.Sum256([]byte(secret))
	for _, token := range g.parts.Tokens() {
		want := sha256.Sum256([]byte(token.Secret.Reveal()))
		if subtle.ConstantTimeCompare(given[:], want[:]) == 1 {
			found = token
		}
	}
	isRight := found.Name != ""
	switch g.guesses.Check(g.parts.Sender(r), given, isRight) {
	case guessing.Right:
		return found, nil
	case guessing.TooMany:
		// Right and wrong tokens wait alike. Otherwise a guesser would take a slow answer for a no, and not wait for it.
		mayAnswer := len(secret) >= longToken || g.awaitTurn(r.Context())
		if mayAnswer && isRight {
			return found, nil
		}
		return Token{}, ErrGuessing
	case guessing.Wrong:
		g.parts.Log.Warn("a wrong admin token was tried", "remote_addr", g.parts.Sender(r).String())
	case guessing.WrongAgain:
	}
	return Token{}, ErrUnknown
}

// awaitTurn returns false at once if too many requests are waiting.
func (g *Gate) awaitTurn(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	return g.turns.Wait(ctx) == nil
}
