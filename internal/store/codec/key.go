package codec

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"sync/atomic"
)

// KeyBytes is the length of a data key.
const KeyBytes = 32

const (
	// maxUses is far below the 2^32 values that one key of AES-GCM may encrypt with random nonces.
	maxUses = 1 << 28
	// maxSubkeys bounds the subkeys that are kept for decrypting.
	maxSubkeys = 1024
)

type salt [8]byte

// A Key is a data key. It encrypts with subkeys, each derived from a random salt, so there is no limit to its use.
type Key struct {
	id     int64
	secret []byte

	writing atomic.Pointer[subkey]
	mu      sync.Mutex
	subkeys map[salt]*subkey
}

type subkey struct {
	salt salt
	aead cipher.AEAD
	uses atomic.Int64
}

// NewKey returns the data key with that id.
func NewKey(id int64, secret []byte) *Key {
	return &Key{id: id, secret: secret, subkeys: map[salt]*subkey{}}
}

// next returns the subkey for one more value.
func (k *Key) next() (*subkey, error) {
	if s := k.writing.Load(); s != nil && s.uses.Add(1) < maxUses {
		return s, nil
	}
	var fresh salt
	_, _ = rand.Read(fresh[:]) // It never fails.
	s, err := k.subkey(fresh)
	k.writing.Store(s)
	return s, err
}

func (k *Key) subkey(from salt) (*subkey, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if s := k.subkeys[from]; s != nil {
		return s, nil
	}
	secret, err := hkdf.Key(sha256.New, k.secret, from[:], "postern payloads 1", KeyBytes)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	if len(k.subkeys) >= maxSubkeys {
		clear(k.subkeys)
	}
	k.subkeys[from] = &subkey{salt: from, aead: aead}
	return k.subkeys[from], nil
}
