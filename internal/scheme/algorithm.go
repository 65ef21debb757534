package scheme

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/md5" //nolint:gosec // Cryptomus, Heleket and WayForPay sign with it.
	"crypto/rsa"
	"crypto/sha1" //nolint:gosec // Plisio and LiqPay sign with it.
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"slices"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/crypto/sha3"

	"github.com/postern/postern/internal/yamlread"
)

// An algorithm checks signatures with either a shared secret or a public key.
type algorithm struct {
	name string
	// size is the length of a signature, or 0 if it varies.
	size int

	hash func() hash.Hash
	// plainHash means hash(message + secret) in place of an HMAC.
	plainHash bool

	// keyKind describes, for messages, the public keys that fits accepts.
	keyKind string
	fits    func(crypto.PublicKey) bool
	// prepare does the work that is the same for all keys and signatures, such as hashing the message.
	prepare func(message) []byte
	verify  func(key crypto.PublicKey, prepared, signature []byte) bool
	// jws is set if the signature is a detached JWS. The scheme's encoding does not apply to a JWS.
	jws jose.SignatureAlgorithm
}

func (a *algorithm) public() bool { return a.hash == nil }

func algorithms() []*algorithm {
	digest := digestOf(crypto.SHA256)
	doubleSHA256 := func(m message) []byte { return digest(message{body: digest(m)}) }
	return []*algorithm{
		{name: "hmac-sha256", hash: sha256.New, size: sha256.Size},
		{name: "hmac-sha1", hash: sha1.New, size: sha1.Size},
		{name: "hmac-sha512", hash: sha512.New, size: sha512.Size},
		{name: "hmac-md5", hash: md5.New, size: md5.Size},
		{name: "md5", hash: md5.New, size: md5.Size, plainHash: true},
		{name: "sha1", hash: sha1.New, size: sha1.Size, plainHash: true},
		{name: "sha256", hash: sha256.New, size: sha256.Size, plainHash: true},
		{name: "sha512", hash: sha512.New, size: sha512.Size, plainHash: true},
		{name: "sha3-256", hash: sha3.New256, size: 32, plainHash: true},
		{name: "keccak-256", hash: sha3.NewLegacyKeccak256, size: 32, plainHash: true},
		ed25519Over("ed25519", message.bytes),
		ed25519Over("ed25519-double-sha256", doubleSHA256),
		{name: "ecdsa-p256-sha256", keyKind: "a P-256 key", fits: isP256, prepare: digest, verify: verifyECDSA},
		{name: "ecdsa-secp256k1-sha256", keyKind: "a secp256k1 key", fits: isSecp256k1, prepare: digest, verify: verifySecp256k1},
		rsaWith("rsa-sha256", crypto.SHA256, digest),
		rsaWith("rsa-sha512", crypto.SHA512, digestOf(crypto.SHA512)),
		rsaWith("rsa-double-sha256", crypto.SHA256, doubleSHA256),
		rsaJWS("jws-rs256", jose.RS256),
		rsaJWS("jws-rs512", jose.RS512),
	}
}

func algorithmNames() []string {
	var names []string
	for _, a := range algorithms() {
		names = append(names, a.name)
	}
	return names
}

// findAlgorithm panics unless name is one of algorithmNames.
func findAlgorithm(name string) *algorithm { return algorithms()[slices.Index(algorithmNames(), name)] }

func digestOf(function crypto.Hash) func(message) []byte {
	return func(m message) []byte {
		h := function.New()
		m.writeTo(h)
		return h.Sum(nil)
	}
}

func ed25519Over(name string, prepare func(message) []byte) *algorithm {
	return &algorithm{
		name: name, size: ed25519.SignatureSize, keyKind: "an Ed25519 key", prepare: prepare,
		fits: func(key crypto.PublicKey) bool {
			_, ok := key.(ed25519.PublicKey)
			return ok
		},
		verify: func(key crypto.PublicKey, prepared, signature []byte) bool {
			public, ok := key.(ed25519.PublicKey)
			return ok && ed25519.Verify(public, prepared, signature)
		},
	}
}

func isP256(key crypto.PublicKey) bool {
	public, ok := key.(*ecdsa.PublicKey)
	return ok && public.Curve == elliptic.P256()
}

func verifyECDSA(key crypto.PublicKey, digest, signature []byte) bool {
	public, ok := key.(*ecdsa.PublicKey)
	return ok && ecdsa.VerifyASN1(public, digest, signature)
}

const rsaKeyKind = "an RSA key of at least 2048 bits"

func isRSA(minBits int) func(crypto.PublicKey) bool {
	return func(key crypto.PublicKey) bool {
		public, ok := key.(*rsa.PublicKey)
		return ok && public.N.BitLen() >= minBits
	}
}

// readShortRSAKey reads insecure_short_rsa_key. It changes only this scheme, which has its own copy of the algorithm.
func (s *Scheme) readShortRSAKey(v yamlread.Value) {
	if !v.Bool() {
		return
	}
	m := s.method(true)
	if m == nil || m.keyKind != rsaKeyKind {
		v.Errorf("applies only to an RSA algorithm; remove it")
		return
	}
	m.keyKind, m.fits = "an RSA key of at least 1024 bits", isRSA(1024)
}

func rsaWith(name string, function crypto.Hash, prepare func(message) []byte) *algorithm {
	return &algorithm{
		name: name, keyKind: rsaKeyKind, fits: isRSA(2048), prepare: prepare,
		verify: func(key crypto.PublicKey, digest, signature []byte) bool {
			public, ok := key.(*rsa.PublicKey)
			return ok && rsa.VerifyPKCS1v15(public, function, digest, signature) == nil
		},
	}
}

// rsaJWS verifies with alg only. It never trusts the algorithm that the JWS header claims.
func rsaJWS(name string, alg jose.SignatureAlgorithm) *algorithm {
	return &algorithm{
		name: name, keyKind: rsaKeyKind, fits: isRSA(2048), prepare: message.bytes, jws: alg,
		verify: func(key crypto.PublicKey, payload, signature []byte) bool {
			jws, err := parseJWS(string(signature), alg)
			return err == nil && jws.DetachedVerify(payload, key) == nil
		},
	}
}

func parseJWS(text string, alg jose.SignatureAlgorithm) (*jose.JSONWebSignature, error) {
	return jose.ParseDetached(text, []byte{}, []jose.SignatureAlgorithm{alg})
}
