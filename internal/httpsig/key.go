package httpsig

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
)

const (
	algHMAC     = "hmac-sha256"
	algEd25519  = "ed25519"
	algECDSA    = "ecdsa-p256-sha256"
	algRSAPSS   = "rsa-pss-sha512"
	algRSAPKCS1 = "rsa-v1_5-sha256"

	pssSalt = 64
	// halfSize is the size in bytes of each half of an ECDSA signature.
	halfSize = 32
)

// A Key is bound to one algorithm. The algorithm that a request claims cannot change it.
type Key struct {
	algorithm string
	secret    func() []byte
	public    crypto.PublicKey
	private   crypto.Signer
}

// SecretKey returns the key for a shared secret. The algorithm may be empty.
func SecretKey(secret []byte, algorithm string) (*Key, error) {
	return bind(&Key{secret: func() []byte { return secret }}, algorithm, algHMAC)
}

// PublicKey returns a key that verifies. The algorithm may be empty, except for RSA.
func PublicKey(public crypto.PublicKey, algorithm string) (*Key, error) {
	k := &Key{public: public}
	switch public := public.(type) {
	case ed25519.PublicKey:
		return bind(k, algorithm, algEd25519)
	case *ecdsa.PublicKey:
		if public.Curve == elliptic.P256() {
			return bind(k, algorithm, algECDSA)
		}
	case *rsa.PublicKey:
		if public.N.BitLen() >= 2048 {
			return bind(k, algorithm, algRSAPSS, algRSAPKCS1)
		}
	}
	return nil, errors.New("the key must be Ed25519, P-256, or RSA of at least 2048 bits")
}

// PrivateKey returns a key that signs.
func PrivateKey(private crypto.Signer, algorithm string) (*Key, error) {
	k, err := PublicKey(private.Public(), algorithm)
	if err == nil {
		k.private = private
	}
	return k, err
}

func bind(k *Key, algorithm string, fitting ...string) (*Key, error) {
	k.algorithm = cmp.Or(algorithm, fitting[0])
	if !slices.Contains(fitting, k.algorithm) || algorithm == "" && len(fitting) > 1 {
		return nil, fmt.Errorf("this key's algorithm must be %s", strings.Join(fitting, " or "))
	}
	return k, nil
}

// prepare returns the input and the options for the algorithm's sign or verify function.
func (k *Key) prepare(base []byte) ([]byte, crypto.SignerOpts) {
	switch k.algorithm {
	case algEd25519:
		return base, crypto.Hash(0)
	case algRSAPSS:
		return new(sha512.Sum512(base))[:], &rsa.PSSOptions{SaltLength: pssSalt, Hash: crypto.SHA512}
	default:
		return new(sha256.Sum256(base))[:], crypto.SHA256
	}
}

func (k *Key) mac(base []byte) []byte {
	h := hmac.New(sha256.New, k.secret())
	h.Write(base)
	return h.Sum(nil)
}

func (k *Key) verify(base, signature []byte) bool {
	if k.secret != nil {
		return hmac.Equal(k.mac(base), signature)
	}
	prepared, _ := k.prepare(base)
	switch public := k.public.(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(public, prepared, signature)
	case *ecdsa.PublicKey:
		if len(signature) != 2*halfSize {
			return false
		}
		r, s := new(big.Int).SetBytes(signature[:halfSize]), new(big.Int).SetBytes(signature[halfSize:])
		return ecdsa.Verify(public, prepared, r, s)
	case *rsa.PublicKey:
		if k.algorithm == algRSAPSS {
			// Accept any salt length, because the defaults of Node.js and OpenSSL differ from the RFC's.
			return rsa.VerifyPSS(public, crypto.SHA512, prepared, signature, nil) == nil
		}
		return rsa.VerifyPKCS1v15(public, crypto.SHA256, prepared, signature) == nil
	}
	return false
}

func (k *Key) sign(base []byte) ([]byte, error) {
	if k.secret != nil {
		return k.mac(base), nil
	}
	prepared, options := k.prepare(base)
	signature, err := k.private.Sign(rand.Reader, prepared, options)
	if err != nil || k.algorithm != algECDSA {
		return signature, err
	}
	// A crypto.Signer returns DER, but the RFC needs the two numbers concatenated.
	var pair struct{ R, S *big.Int }
	_, err = asn1.Unmarshal(signature, &pair)
	if err != nil || pair.R.BitLen() > 8*halfSize || pair.S.BitLen() > 8*halfSize {
		return nil, errors.New("the signer gave no P-256 signature")
	}
	return append(pair.R.FillBytes(make([]byte, halfSize)), pair.S.FillBytes(make([]byte, halfSize))...), nil
}
