package fileaudit

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"regexp"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/keyring"
)

// Someone who reads the store must not be able to test guesses of a token there. So a tag is slow to compute, and so
// short that one wrong guess in 65,536 matches it too. A token that is short enough to be in a word list gets no tag.
const (
	tagBytes       = 2
	tagRounds      = 100_000
	shortestTagged = 16
)

// generated matches the token that a node makes for itself. It has 128 random bits, so its tag need not be slow.
var generated = regexp.MustCompile(`^[A-Z2-7]{26}$`)

// A Token is an admin token. Without Operator, App or Support, it is read-only.
type Token struct {
	Name                   string
	Secret                 keyring.Secret
	Operator, App, Support bool
	OrderScope             string
}

// A taggedToken has the tag that shows, after a restart, whether its secret has changed.
type taggedToken struct {
	Token
	salt, tag string
}

// tagTokens returns the tokens by name. It reuses the tags of earlier tokens that have not changed.
func tagTokens(tokens []Token, salt string, earlier map[string]taggedToken) (map[string]taggedToken, error) {
	tagged := map[string]taggedToken{}
	for _, token := range tokens {
		t, secret := taggedToken{Token: token, salt: salt}, token.Secret.Reveal()
		switch old := earlier[token.Name]; {
		case len(secret) < shortestTagged:
		case old.salt == salt && old.Secret.Reveal() == secret:
			t.tag = old.tag
		default:
			rounds := tagRounds
			if generated.MatchString(secret) {
				rounds = 1
			}
			key, err := pbkdf2.Key(sha256.New, secret, []byte(salt+" "+token.Name), rounds, sha256.Size)
			if err != nil {
				return nil, err
			}
			t.tag = hex.EncodeToString(key[:tagBytes])
		}
		tagged[token.Name] = t
	}
	return tagged, nil
}

// describeTokens returns what the store may know of tokens. It also names those whose change only this process can see.
func describeTokens(tokens, earlier map[string]taggedToken) (state model.FileState, replaced []string) {
	state = model.FileState{}
	for name, t := range tokens {
		about := "role read-only"
		switch {
		case t.Operator:
			about = "role operator"
		case t.Support:
			about = "role support"
		case t.App && t.OrderScope != "":
			about = "role app, order_scope " + t.OrderScope
		case t.App:
			about = "role app"
		}
		state[name] = model.FileItem{Name: "token " + name, Subject: "token " + name, About: about, Tag: t.tag}
		if old, had := earlier[name]; had && old.tag == t.tag && old.Secret.Reveal() != t.Secret.Reveal() {
			replaced = append(replaced, name)
		}
	}
	return state, replaced
}
