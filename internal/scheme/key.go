package scheme

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"
	"sync"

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

// A key is a [keyring.Key] that is prepared for one scheme.
type key struct {
	keyring.Key
	method *method
	macs   *sync.Pool // of *mac
	public []keyring.PublicKey
}

// A mac is reused between requests, because setting up an HMAC costs as much as running it over a small body.
type mac struct {
	hash.Hash
	suffix []byte
	buffer []byte
}

// sum's result is valid until the next call.
func (m *mac) sum(msg *message) []byte {
	m.Reset()
	for _, part := range [...][]byte{msg.head, msg.body, msg.tail, m.suffix} {
		if len(part) > 0 {
			_, _ = m.Write(part)
		}
	}
	m.buffer = m.Sum(m.buffer[:0])
	return m.buffer
}

// CheckKey returns an error if k cannot be used with the scheme. The error never quotes the key.
func (s *Scheme) CheckKey(k keyring.Key) error {
	_, err := s.prepareKey(k)
	return err
}

func (s *Scheme) prepareKey(k keyring.Key) (key, error) {
	secret, public := k.Secret.Reveal(), k.PublicKey != "" || k.Set != nil
	prepared := key{Key: k, method: s.method(public)}
	switch {
	case (secret != "") == public || k.PublicKey != "" && k.Set != nil:
		return key{}, errors.New("a key needs exactly one of a secret, a public key and a key set")
	case prepared.method == nil && public:
		return key{}, errors.New("this provider signs with a shared secret, not a public key")
	case prepared.method == nil:
		return key{}, errors.New("this provider signs with its private key; give its public key, not a secret")
	case k.Set != nil:
		return prepared, nil
	case public:
		keys, err := keyring.ParsePublicKeys(k.PublicKey)
		unfit := func(p keyring.PublicKey) bool { return !prepared.method.fits(p.Key) }
		prepared.public = slices.DeleteFunc(keys, unfit)
		if err == nil && len(prepared.public) == 0 {
			err = fmt.Errorf("%s needs %s", prepared.method.name, prepared.method.keyKind)
		}
		return prepared, err
	}
	bytes, err := s.secret.key(secret)
	a := prepared.method.algorithm
	prepared.macs = &sync.Pool{New: func() any {
		if a.plainHash {
			return &mac{Hash: a.hash(), suffix: bytes}
		}
		return &mac{Hash: hmac.New(a.hash, bytes)}
	}}
	return prepared, err
}

func (k *key) sign(m *message) []byte {
	h, _ := k.macs.Get().(*mac)
	defer k.macs.Put(h)
	return slices.Clone(h.sum(m))
}

// signed reports whether k made any of the signatures over m. An error means that k's key set is unavailable.
func (k *key) signed(ctx context.Context, m *message, signatures []signature) (bool, error) {
	if k.macs == nil {
		return k.signedPublic(ctx, *m, signatures)
	}
	h, _ := k.macs.Get().(*mac)
	defer k.macs.Put(h)
	want := h.sum(m)
	for i := range signatures {
		if s := &signatures[i]; s.method == k.method && hmac.Equal(s.bytes, want) {
			return true, nil
		}
	}
	return false, nil
}

func (k *key) signedPublic(ctx context.Context, m message, signatures []signature) (bool, error) {
	var prepared []byte
	var unavailable error
	for i := range signatures {
		s := &signatures[i]
		if s.method != k.method {
			continue
		}
		keys := k.public
		if k.Set != nil {
			var err error
			keys, err = k.Set.Keys(ctx, s.kid)
			if err != nil {
				unavailable = err
				continue
			}
		}
		for _, public := range keys {
			if s.kid != "" && public.ID != "" && s.kid != public.ID || !k.method.fits(public.Key) {
				continue
			}
			s.kidKnown = true
			if prepared == nil {
				prepared = k.method.prepare(m)
			}
			if k.method.verify(public.Key, prepared, s.bytes) {
				return true, nil
			}
		}
	}
	return false, unavailable
}
