package model

import (
	"crypto/sha256"
	"encoding/hex"
)

// Digest returns a short name for what an operator is shown. A change that carries it is made only if the digest is
// still the same.
func Digest(shown []byte) string {
	sum := sha256.Sum256(shown)
	return hex.EncodeToString(sum[:12])
}
