// Package dedupe keeps the dedupe keys: the digests by which the store knows that it has seen an event, a request or a
// payment. A key outlives its event. The table that holds the keys is called marks.
package dedupe

import (
	"bytes"
	"crypto/sha256"
	"encoding/base32"
	"maps"
	"slices"
	"strings"
)

// A Key is the first half of a SHA-256 digest.
type Key [16]byte

// A Kind says what a key stands for.
type Kind byte

// The kinds of key. The values are stored.
const (
	Identity    Kind = 1
	Fingerprint Kind = 2
	Object      Kind = 3
	// Message is for the id of a payment message. Such a key is not stored in the index.
	Message Kind = 4
)

// Hash returns the key of a digest under a salt. It is part of the stored format.
func Hash(kind Kind, salt, digest []byte) Key {
	input := append(make([]byte, 0, 64), byte(kind))
	input = append(input, salt...)
	input = append(input, digest...)
	sum := sha256.Sum256(input)
	return Key(sum[:])
}

// Derive returns the key of something that belongs to k, such as a variant of its event or a note about it.
func (k Key) Derive(suffix []byte) Key { return Hash(Identity, k[:], suffix) }

// FromBytes returns nil unless b has the length of a key.
func FromBytes(b []byte) *Key {
	if len(b) != len(Key{}) {
		return nil
	}
	return new(Key(b))
}

// Sorted returns a map's keys in the order in which nodes must lock them.
func Sorted[T any](m map[Key]T) []Key {
	return slices.SortedFunc(maps.Keys(m), func(a, b Key) int { return bytes.Compare(a[:], b[:]) })
}

const idPrefix = "msg_"

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// FormatID returns an event's id, which is its identity key as text. So a store that is restored from a backup gives a
// resent event the id that the app already knows.
func FormatID(identity []byte) string { return idPrefix + idEncoding.EncodeToString(identity) }

// ParseID returns the identity key in an event's id.
func ParseID(id string) (identity Key, ok bool) {
	decoded, err := idEncoding.DecodeString(strings.TrimPrefix(id, idPrefix))
	if err != nil || len(decoded) != len(identity) || FormatID(decoded) != id {
		return identity, false
	}
	return Key(decoded), true
}
