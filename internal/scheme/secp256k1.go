package scheme

import (
	"crypto"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	"github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"
)

func isSecp256k1(key crypto.PublicKey) bool {
	_, ok := key.(*secp256k1.PublicKey)
	return ok
}

// verifySecp256k1 also accepts a signature with a high S. Bitcoin forbids those, but OpenSSL makes them half of the time.
func verifySecp256k1(key crypto.PublicKey, digest, der []byte) bool {
	public, ok := key.(*secp256k1.PublicKey)
	signature, err := ecdsa.ParseDERSignature(der)
	return ok && err == nil && signature.Verify(digest, public)
}
