package keys

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/keyring"
)

// A masterKey encrypts the stored keys, and the data keys.
type masterKey struct {
	fingerprint string
	aead        cipher.AEAD
}

func masterKeysOf(g *spec.Gateway) (masters []masterKey, err error) {
	for _, secret := range g.MasterKeys {
		master, err := newMasterKey(secret)
		if err != nil {
			return nil, err
		}
		masters = append(masters, master)
	}
	return masters, nil
}

func newMasterKey(secret keyring.Secret) (masterKey, error) {
	key, err := spec.DecodeMasterKey(secret)
	if err != nil {
		return masterKey{}, fmt.Errorf("a master key %w", err)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return masterKey{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return masterKey{digestOf(base64.StdEncoding.EncodeToString(key)), aead}, err
}

// digestOf returns the start of what sha256sum prints, so that an operator can compare the two.
func digestOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

func fingerprint(k keyring.Key) string {
	if k.Set != nil {
		return "jwks"
	}
	return digestOf(k.Secret.Reveal() + strings.TrimSpace(k.PublicKey))
}

// material is the encrypted part of a stored key. A public key is encrypted too: otherwise anyone who can write to the
// store could add their own key and sign events.
type material struct {
	Secret    []byte `json:"secret,omitempty"`
	PublicKey string `json:"public_key,omitempty"`
	Algorithm string `json:"algorithm,omitempty"`
}

// binding keeps an encrypted key from being moved to another owner or id.
func binding(ref model.KeyRef) []byte {
	return []byte("postern key 1\n" + string(ref.Owner) + "\n" + ref.ID)
}

func (m masterKey) seal(row *model.KeyRow, k keyring.Key) error {
	//nolint:gosec // The secret is encrypted next.
	plain, err := json.Marshal(material{[]byte(k.Secret.Reveal()), k.PublicKey, k.Algorithm})
	row.Encrypted = m.aead.Seal(nil, nil, plain, binding(row.KeyRef)) //nolint:gosec // This AEAD draws its own nonce.
	row.Master = m.fingerprint
	return err
}

func unseal(masters []masterKey, row model.KeyRow) (keyring.Key, error) {
	for _, m := range masters {
		if m.fingerprint != row.Master {
			continue
		}
		var got material
		plain, err := m.aead.Open(nil, nil, row.Encrypted, binding(row.KeyRef))
		if err != nil || json.Unmarshal(plain, &got) != nil {
			return keyring.Key{}, errors.New("it has been altered in the store")
		}
		secret := keyring.NewSecret(string(got.Secret))
		return keyring.Key{ID: row.ID, Secret: secret, PublicKey: got.PublicKey, Algorithm: got.Algorithm}, nil
	}
	err := fmt.Errorf("it is encrypted under the master key %s, which master_key does not hold", row.Master)
	return keyring.Key{}, err
}
