package access

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"regexp"
	"time"

	"github.com/postern/postern/internal/guessing"
)

// A right token passes even from an address that has used up its guesses, because people behind one proxy share that
// address. So each answer still tells a guesser whether the guess was right, and only the pace of answers can be limited.
const (
	// All addresses over the limit share turnsPerSecond answers.
	turnsPerSecond = 20
	// A request that would wait longer for its turn is answered after longestWait. So a flood of guesses delays a right
	// token, and does not refuse it.
	longestWait = 3 * time.Second
	// maxWaiting bounds the pace of such a flood, and leaves half of the listener's connections to others.
	maxWaiting = 1024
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
		mayAnswer := looksGenerated(secret) || g.awaitTurn(r.Context())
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

// awaitTurn returns false if too many requests are waiting, or if the caller has gone.
func (g *Gate) awaitTurn(ctx context.Context) bool {
	waiting := g.waiting.Add(1)
	defer g.waiting.Add(-1)
	if waiting > maxWaiting {
		return false
	}
	wait, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	if g.turns.Wait(wait) != nil {
		<-wait.Done()
	}
	return ctx.Err() == nil
}

// generatedForm matches the token that Postern makes, and those of "openssl rand -hex 32".
var generatedForm = regexp.MustCompile(`^([A-Z2-7]{26}|[0-9a-f]{64,})$`)

// looksGenerated reports whether a token need not wait, because no pace of guessing would find it. Length alone does not
// tell, since people write long tokens too. A wrong no costs only a wait.
func looksGenerated(token string) bool {
	steps := 0 // These are neighbours as in "aaa" and "123".
	for i := 1; i < len(token); i++ {
		if token[i] == token[i-1] || token[i] == token[i-1]+1 {
			steps++
		}
	}
	return steps < len(token)/2 && generatedForm.MatchString(token)
}
