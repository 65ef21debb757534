// Package codec turns payloads, and all other text that may quote them, into their stored form and back. It knows no SQL.
//
// The stored form of a value is one of these:
//
//   - The value itself, unless it starts with the mark. An empty value is always stored so.
//   - The mark, "p", and the value. A sender could otherwise make a value look encrypted.
//   - The mark, "e", and an envelope. In a column of text, the envelope is in base64.
//
// An envelope is the data key's id (8 bytes, big-endian), a salt (8 bytes), and the value in AES-256-GCM with a random
// nonce before it. The cipher's key is HKDF-SHA256 of the data key and the salt. The associated data names the [Cell].
package codec

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
)

const (
	mark = "\x1fPSEAL1"
	// The mark is followed by one of these.
	plainMark     = mark + "p"
	encryptedMark = mark + "e"

	idBytes     = 8
	headerBytes = idBytes + len(salt{})
	// Overhead is how many bytes longer an encrypted value is, before base64.
	Overhead = len(encryptedMark) + headerBytes + 12 + 16
)

// ErrDamaged means that a stored value has been changed or moved, or that its key is gone for good.
var ErrDamaged = errors.New("it cannot be decrypted")

// IsEncrypted reports whether a stored value is encrypted.
func IsEncrypted(stored []byte) bool { return hasPrefix(stored, encryptedMark) }

func hasPrefix(value []byte, prefix string) bool { return bytes.HasPrefix(value, []byte(prefix)) }

// Encode returns the stored form of a value. It encrypts unless key is nil.
func Encode(key *Key, at Cell, value []byte) ([]byte, error) {
	switch {
	case key == nil && hasPrefix(value, mark):
		return append([]byte(plainMark), value...), nil
	case key == nil || len(value) == 0:
		return value, nil
	}
	subkey, err := key.next()
	if err != nil {
		return nil, err
	}
	const bindingBytes = 48
	size := Overhead + len(value)
	// One allocation holds the result, and the associated data after it.
	buffer := make([]byte, size+bindingBytes)
	stored := binary.BigEndian.AppendUint64(append(buffer[:0:size], encryptedMark...), uint64(key.id))
	stored = append(stored, subkey.salt[:]...)
	stored = subkey.aead.Seal(stored, nil, value, at.appendBinding(buffer[size:size])) //nolint:gosec // It draws its own nonce.
	if at.column.IsText {
		return base64.RawStdEncoding.AppendEncode([]byte(encryptedMark), stored[len(encryptedMark):]), nil
	}
	return stored, nil
}

// Decode is the reverse of Encode. It returns any error of findKey as it is.
func Decode(findKey func(id int64) (*Key, error), at Cell, stored []byte) (value []byte, err error) {
	if !IsEncrypted(stored) {
		return bytes.TrimPrefix(stored, []byte(plainMark)), nil
	}
	envelope := stored[len(encryptedMark):]
	if at.column.IsText {
		envelope, err = base64.RawStdEncoding.AppendDecode(nil, envelope)
	}
	if err != nil || len(envelope) < headerBytes {
		return nil, ErrDamaged
	}
	key, err := findKey(int64(binary.BigEndian.Uint64(envelope)))
	if err != nil {
		return nil, err
	}
	subkey, err := key.subkey(salt(envelope[idBytes:headerBytes]))
	if err != nil {
		return nil, err
	}
	if value, err = subkey.aead.Open(nil, nil, envelope[headerBytes:], at.appendBinding(make([]byte, 0, 48))); err != nil {
		return nil, ErrDamaged
	}
	return value, nil
}
