package scheme

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

// A secretFormat turns a secret, as the provider shows it, into key bytes.
type secretFormat struct {
	// encoding is empty if the text itself is the key, prefix included.
	encoding encoding
	prefix   string
	trim     bool
	hashed   bool
	// mistakes maps the prefix of a wrong kind of credential, such as an API key, to a description of it.
	mistakes map[string]string
}

func readSecretFormat(v yamlread.Value) secretFormat {
	o := v.Object("encoding", "prefix", "trim", "digest", "mistakes")
	f := secretFormat{
		prefix:   o.Get("prefix").Word(""),
		trim:     o.Get("trim").Bool(),
		hashed:   o.Get("digest").OneOf("none", "sha256") == "sha256",
		mistakes: map[string]string{},
	}
	if name := o.Get("encoding").OneOf(append([]string{"text"}, encodingNames()...)...); name != "text" {
		f.encoding = encoding(name)
	}
	for _, mistake := range o.Get("mistakes").Entries() {
		f.mistakes[mistake.Name] = mistake.Word("")
	}
	return f
}

func (f secretFormat) key(secret string) ([]byte, error) {
	bare := unquote(secret)
	if strings.HasPrefix(bare, "v1,whsec_") {
		return nil, errors.New(`the secret starts with "v1,", which belongs to signatures; " +
"keep only the part from whsec_ on`)
	}
	for prefix, what := range f.mistakes {
		if strings.HasPrefix(bare, prefix) {
			return nil, fmt.Errorf("this is %s", what)
		}
	}
	if f.trim || f.encoding != "" {
		secret = strings.TrimSpace(secret)
	}
	key := []byte(secret)
	if f.encoding != "" {
		var err error
		key, err = f.encoding.appendDecoded(nil, strings.TrimPrefix(secret, f.prefix))
		if err != nil {
			if bare != secret {
				return nil, errors.New("the secret still has its quotes; remove them")
			}
			return nil, fmt.Errorf("the secret must be %s", f.describe())
		}
	}
	if len(key) == 0 {
		return nil, errors.New("the secret is empty")
	}
	if f.hashed {
		digest := sha256.Sum256(key)
		key = digest[:]
	}
	return key, nil
}

func (f secretFormat) describe() string {
	switch {
	case f.encoding != "" && f.prefix != "":
		return f.prefix + " followed by " + string(f.encoding)
	case f.encoding != "":
		return string(f.encoding)
	case f.hashed:
		return "text, whose SHA-256 is the key"
	case f.prefix != "":
		return "text that starts with " + f.prefix
	default:
		return "text"
	}
}

// unquote removes the quotes and white space that an env file or a clipboard often adds to a secret.
func unquote(secret string) string {
	secret = strings.TrimSpace(secret)
	for _, quotes := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}} {
		if inner, ok := strings.CutPrefix(secret, quotes[0]); ok && strings.HasSuffix(inner, quotes[1]) {
			return strings.TrimSpace(strings.TrimSuffix(inner, quotes[1]))
		}
	}
	return secret
}

// SecretWarning describes a likely mistake in a secret that is otherwise usable, or returns "".
func (s *Scheme) SecretWarning(secret keyring.Secret) string {
	text := secret.Reveal()
	switch trimmed := strings.TrimSpace(text); {
	case unquote(text) != trimmed:
		return "the secret is wrapped in quotes, which count as part of it; remove them unless the sender has them too"
	case trimmed != text && !s.secret.trim && s.secret.encoding == "":
		return "the secret starts or ends with white space, which counts as part of it; " +
			"remove it unless the sender has it too"
	case s.secret.encoding == "" && text != "" && !strings.HasPrefix(trimmed, s.secret.prefix):
		return "this provider's secrets start with " + s.secret.prefix +
			", which is part of them; paste the whole signing secret"
	}
	return ""
}

// NewSecret returns a random secret in the provider's format.
func (s *Scheme) NewSecret() string {
	random := make([]byte, 32)
	_, _ = rand.Read(random) // It never fails.
	return s.secret.prefix + s.secret.encoding.encode(random)
}
