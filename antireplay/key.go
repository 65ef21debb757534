package antireplay

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"sync"

	"github.com/postern/postern/internal/httpsig"
	"github.com/postern/postern/keyring"
)

// A secret shorter than shortestSecret could be guessed offline from one captured request.
const shortestSecret = 16

// A key is a client's [keyring.Key], prepared for use.
type key struct {
	keyring.Key
	client string
	// macs holds *mac, and is nil for a public key.
	macs    *sync.Pool
	rfc9421 *httpsig.Key
}

// A mac is reused between requests, together with a buffer for the signed text.
type mac struct {
	hash.Hash
	buffer []byte
}

func (g *Guard) addClient(client string, keys []keyring.Key) error {
	if !isName(client) || len(keys) == 0 {
		return fmt.Errorf("client %q needs a key, and a name of %s", client, nameRule)
	}
	for _, k := range keys {
		prepared, err := prepareKey(k)
		if err == nil {
			prepared.client = client
			err = g.addKey(prepared)
		}
		if err != nil {
			return fmt.Errorf("client %q: key %q: %w", client, k.ID, err)
		}
	}
	return nil
}

func (g *Guard) addKey(k *key) error {
	if k.macs == nil && g.profile == nil {
		return errors.New("a public key can check only RFC 9421 signatures; turn those on")
	}
	for _, other := range g.keys {
		if other.ID == k.ID {
			return fmt.Errorf("client %q has a key with this id; the id names the client, so it must be unique",
				other.client)
		}
		if k.macs != nil && other.client != k.client && other.Secret.Reveal() == k.Secret.Reveal() {
			return fmt.Errorf("client %q has the same secret, so each could act as the other", other.client)
		}
	}
	g.keys[k.ID] = k
	return nil
}

func prepareKey(k keyring.Key) (prepared *key, err error) {
	prepared = &key{Key: k}
	secret := []byte(k.Secret.Reveal())
	switch {
	case !isName(k.ID):
		return nil, errors.New("its id must be " + nameRule)
	case k.Set != nil || (len(secret) > 0) == (k.PublicKey != ""):
		return nil, errors.New("it needs either a secret or a public key")
	case k.PublicKey != "":
		public, err := keyring.ParsePublicKeys(k.PublicKey)
		if err != nil {
			return nil, err
		}
		if len(public) > 1 {
			return nil, errors.New("it holds several public keys; give each an entry of its own")
		}
		prepared.rfc9421, err = httpsig.PublicKey(public[0].Key, k.Algorithm)
		return prepared, err
	case len(secret) < shortestSecret:
		return nil, fmt.Errorf(`its secret has fewer than %d bytes; make one with "openssl rand -hex 32"`,
			shortestSecret)
	}
	prepared.macs = &sync.Pool{New: func() any { return &mac{Hash: hmac.New(sha256.New, secret)} }}
	prepared.rfc9421, err = httpsig.SecretKey(secret, k.Algorithm)
	return prepared, err
}
