package keyring

import (
	"crypto/x509/pkix"
	"encoding/asn1"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
)

// parseSecp256k1 reads a SubjectPublicKeyInfo on a curve that crypto/x509 does not know.
func parseSecp256k1(der []byte) (*secp256k1.PublicKey, bool) {
	var (
		ellipticCurveKey = asn1.ObjectIdentifier{1, 2, 840, 10045, 2, 1}
		secp256k1Curve   = asn1.ObjectIdentifier{1, 3, 132, 0, 10}
	)
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Point     asn1.BitString
	}
	rest, err := asn1.Unmarshal(der, &info)
	if err != nil || len(rest) > 0 || !info.Algorithm.Algorithm.Equal(ellipticCurveKey) {
		return nil, false
	}
	var curve asn1.ObjectIdentifier
	_, err = asn1.Unmarshal(info.Algorithm.Parameters.FullBytes, &curve)
	if err != nil || !curve.Equal(secp256k1Curve) {
		return nil, false
	}
	key, err := secp256k1.ParsePubKey(info.Point.RightAlign())
	return key, err == nil
}
