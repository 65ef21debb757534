package sqlstore

import (
	"crypto/sha256"
	"encoding/base32"
	"strings"
)

// A digest is a SHA-256 cut to the size that the store keeps.
type digest [16]byte

func salted(kind markKind, salt, sum []byte) digest {
	var input [64]byte
	full := sha256.Sum256(append(append(append(input[:0], byte(kind)), salt...), sum...))
	return digest(full[:])
}

// An event's id is its salted identity. So a store restored from a backup gives
// a resent event the id that the app already knows.
const idPrefix = "msg_"

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

func formatID(identity []byte) string { return idPrefix + idEncoding.EncodeToString(identity) }

func parseID(id string) (identity digest, ok bool) {
	decoded, err := idEncoding.DecodeString(strings.TrimPrefix(id, idPrefix))
	if err != nil || len(decoded) != len(identity) || formatID(decoded) != id {
		return identity, false
	}
	return digest(decoded), true
}
