package scheme

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"hash"
	"slices"
	"sync"

	"github.com/postern/postern/keyring"
)

// A key is a [keyring.Key] that is prepared for one scheme.
type key struct {
	keyring.Key
	method *method
	macs   *sync.Pool // of *mac
	public []keyring.PublicKey
	// otherHashes holds the same secret for each further algorithm that the scheme lists.
	otherHashes []key
	// certificates is set if the key stands for the provider's certificates. certificateURL is the one to fetch, if any.
	certificates   Certificates
	certificateURL string
}

// A mac is reused between requests, because setting up an HMAC costs as much as running it over a small body.
type mac struct {
	hash.Hash
	secret []byte
	suffix []byte
	buffer []byte
}

// sum's result is valid until the next call.
func (m *mac) sum(msg *message) []byte {
	m.Reset()
	if msg.template != nil && msg.template.marksSecret {
		msg = msg.withSecret(m.secret)
	}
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
	prepared.macs = s.newMACs(prepared.method.algorithm, bytes)
	for i := range s.methods {
		if m := &s.methods[i]; !m.public() && m != prepared.method {
			prepared.otherHashes = append(prepared.otherHashes, key{method: m, macs: s.newMACs(m.algorithm, bytes)})
		}
	}
	return prepared, err
}

func (s *Scheme) newMACs(a *algorithm, secret []byte) *sync.Pool {
	var suffix []byte
	if s.signed.endsInSecret {
		suffix = secret
	}
	return &sync.Pool{New: func() any {
		if a.plainHash {
			return &mac{Hash: a.hash(), secret: secret, suffix: suffix}
		}
		return &mac{Hash: hmac.New(a.hash, secret)}
	}}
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
	for i := range k.otherHashes {
		if ok, _ := k.otherHashes[i].signed(ctx, m, signatures); ok {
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
		keys, err := k.publicKeys(ctx, s.kid)
		if err != nil {
			unavailable = err
			continue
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

// publicKeys returns the keys that may have made a signature. An error means that they are unavailable.
func (k *key) publicKeys(ctx context.Context, kid string) ([]keyring.PublicKey, error) {
	switch {
	case k.Set != nil:
		return k.Set.Keys(ctx, kid)
	case k.certificateURL != "":
		public, err := k.certificates.Fetch(ctx, k.certificateURL)
		return []keyring.PublicKey{public}, err
	}
	return k.public, nil
}
