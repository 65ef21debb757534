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
	"github.com/postern/postern/keyring"
)

// A Master is a key under which others are stored.
type Master struct {
	Fingerprint string
	aead        cipher.AEAD
}

// ParseMaster reads 32 bytes in base64.
func ParseMaster(secret keyring.Secret) (Master, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(secret.Reveal()))
	if err != nil || len(key) != 32 {
		return Master{}, errors.New(`must be 32 bytes in base64; make one with "openssl rand -base64 32"`)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return Master{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return Master{digestOf(base64.StdEncoding.EncodeToString(key)), aead}, err
}

// digestOf is the start of what sha256sum prints, so that a person can compare.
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

// material is what is sealed. A public key is too: whoever could write one to
// the store could otherwise sign events.
type material struct {
	Secret    []byte `json:"secret,omitempty"`
	PublicKey string `json:"public_key,omitempty"`
	Algorithm string `json:"algorithm,omitempty"`
}

// binding keeps a sealed key from being moved to another owner or id.
func binding(ref model.KeyRef) []byte {
	return []byte("postern key 1\n" + string(ref.Owner) + "\n" + ref.ID)
}

func (m Master) seal(row *model.KeyRow, k keyring.Key) error {
	plain, err := json.Marshal(material{[]byte(k.Secret.Reveal()), k.PublicKey, k.Algorithm})    //nolint:gosec // It is encrypted next.
	row.Encrypted, row.Master = m.aead.Seal(nil, nil, plain, binding(row.KeyRef)), m.Fingerprint //nolint:gosec // This AEAD draws its own nonce.
	return err
}

func unseal(masters []Master, row model.KeyRow) (keyring.Key, error) {
	for _, m := range masters {
		if m.Fingerprint != row.Master {
			continue
		}
		var got material
		plain, err := m.aead.Open(nil, nil, row.Encrypted, binding(row.KeyRef))
		if err != nil || json.Unmarshal(plain, &got) != nil {
			return keyring.Key{}, errors.New("it has been altered in the store")
		}
		return keyring.Key{ID: row.ID, Secret: keyring.NewSecret(string(got.Secret)), PublicKey: got.PublicKey, Algorithm: got.Algorithm}, nil
	}
	return keyring.Key{}, fmt.Errorf("it is encrypted under the master key %s, which master_key does not hold", row.Master)
}
