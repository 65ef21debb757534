package keyring

import (
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// A PublicKey is an RSA, ECDSA or Ed25519 key. ID is its "kid" if it came from a JWKS.
//
// A key on the curve secp256k1 has the PublicKey type of github.com/decred/dcrd/dcrec/secp256k1/v4.
type PublicKey struct {
	ID  string
	Key crypto.PublicKey
}

var (
	errPrivateKey = errors.New("this is a private key; use the provider's public key")
	errNoKey      = errors.New("not a public key; paste it as PEM, a certificate, base64 DER, hex, whpk_… or a JWKS")

	// encoding/pem is too strict. A block that is pasted into YAML or an environment variable has often lost its line
	// breaks, or has them as \n.
	pemBlock = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]+-----(.*?)-----END`)
	filler   = regexp.MustCompile(`\s|\\[rn]`)
)

// ParsePublicKeys reads keys in the forms that providers publish: PEM, a certificate, base64 of DER or of PEM, Ed25519
// in hex or as whpk_…, a JWK or a JWKS. From a certificate chain it takes the first certificate. It does not validate
// certificates.
func ParsePublicKeys(text string) ([]PublicKey, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "{") {
		return parseJWKS([]byte(text))
	}
	if strings.Contains(text, "PRIVATE KEY") || strings.HasPrefix(text, "whsk_") {
		return nil, errPrivateKey
	}
	if block := pemBlock.FindStringSubmatch(text); block != nil {
		text = block[1]
	}
	text = strings.TrimPrefix(filler.ReplaceAllString(text, ""), "whpk_")
	der, err := hex.DecodeString(strings.TrimPrefix(text, "0x"))
	if err != nil {
		der, err = base64.StdEncoding.DecodeString(text)
	}
	if err != nil {
		return nil, errNoKey
	}
	if pemBlock.Match(der) {
		return ParsePublicKeys(string(der))
	}
	if len(der) == ed25519.PublicKeySize {
		return []PublicKey{{Key: ed25519.PublicKey(der)}}, nil
	}
	if key, err := x509.ParsePKIXPublicKey(der); err == nil {
		return []PublicKey{{Key: key}}, nil
	}
	if key, ok := parseSecp256k1(der); ok {
		return []PublicKey{{Key: key}}, nil
	}
	if key, err := x509.ParsePKCS1PublicKey(der); err == nil {
		return []PublicKey{{Key: key}}, nil
	}
	if certificate, err := x509.ParseCertificate(der); err == nil {
		return []PublicKey{{Key: certificate.PublicKey}}, nil
	}
	return nil, errNoKey
}

func parseJWKS(text []byte) ([]PublicKey, error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := json.Unmarshal(text, &set); err != nil {
		return nil, errors.New("not a JWKS: the JSON is malformed")
	}
	if set.Keys == nil {
		set.Keys = []json.RawMessage{text}
	}
	var keys []PublicKey
	for _, raw := range set.Keys {
		// Skip a key of an unknown kind, so that the other keys still work.
		var jwk jose.JSONWebKey
		if jwk.UnmarshalJSON(raw) != nil || jwk.Use == "enc" {
			continue
		}
		if !jwk.IsPublic() {
			return nil, errPrivateKey
		}
		keys = append(keys, PublicKey{ID: jwk.KeyID, Key: jwk.Key})
	}
	if len(keys) == 0 {
		return nil, errors.New("the JWKS holds no public signing key")
	}
	return keys, nil
}
