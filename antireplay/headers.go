package antireplay

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Postern's own wire format.
const (
	headerKeyID     = "X-Key-Id"
	headerTimestamp = "X-Timestamp"
	headerNonce     = "X-Nonce"
	headerSignature = "X-Signature"

	headerContentType = "Content-Type"
	headerIdempotency = "Idempotency-Key"

	shortestNonce, longestNonce = 16, 128
	// firstMillis is the smallest number that is read as milliseconds. It is in 1973; as seconds it would be in 5138.
	firstMillis = 100_000_000_000
)

// signedValues holds the values that X-Signature covers, except the body.
type signedValues struct {
	audience, keyID, timestamp, nonce, method, target, contentType, idempotencyKey string

	signature [sha256.Size]byte
}

// appendText appends the text that is signed.
func (s *signedValues) appendText(text []byte, bodyDigest *[sha256.Size]byte) []byte {
	for _, line := range [...]string{
		"postern-v1", s.audience, s.keyID, s.timestamp, s.nonce,
		strings.ToUpper(s.method), s.target, s.contentType, s.idempotencyKey,
	} {
		text = append(append(text, line...), '\n')
	}
	return hex.AppendEncode(text, bodyDigest[:])
}

func (s *signedValues) sign(k *key, bodyDigest *[sha256.Size]byte) (sum [sha256.Size]byte) {
	m, _ := k.macs.Get().(*mac)
	defer k.macs.Put(m)
	text := s.appendText(m.buffer[:0], bodyDigest)
	m.Reset()
	_, _ = m.Write(text)
	m.buffer = m.Sum(text[:0])
	return [sha256.Size]byte(m.buffer)
}

func (s *signedValues) check(r *http.Request, a *admission) error {
	s.method, s.target = r.Method, target(r)
	if a.probe != nil {
		a.probe.Signed = string(s.appendText(nil, &a.BodySHA256))
	}
	if a.key.macs == nil {
		return refusal{badSignature, "that key is a public key, which verifies only RFC 9421 signatures"}
	}
	if want := s.sign(a.key, &a.BodySHA256); !hmac.Equal(want[:], s.signature[:]) {
		return refusal{badSignature, "the signature does not match that key " +
			"for this audience, method, target, Content-Type, Idempotency-Key and body"}
	}
	return nil
}

func (g *Guard) readHeaders(header http.Header, a *admission) (signature, error) {
	s := &a.signedValues
	s.audience = g.config.Audience
	var encoded string
	for _, field := range [...]struct {
		name     string
		into     *string
		optional bool
	}{
		{headerKeyID, &s.keyID, false}, {headerTimestamp, &s.timestamp, false},
		{headerNonce, &s.nonce, false}, {headerSignature, &encoded, false},
		{headerContentType, &s.contentType, true}, {headerIdempotency, &s.idempotencyKey, true},
	} {
		// If a header were repeated, the handler might read the value that is not signed.
		lines := header[field.name]
		if len(lines) > 1 {
			return nil, refusal{malformedHeader, field.name + " is given twice"}
		}
		if len(lines) == 1 {
			*field.into = lines[0]
		}
		if *field.into == "" && !field.optional {
			return nil, refusal{missingHeader, "the request has no " + field.name + " header"}
		}
	}
	a.key, a.Timestamp, a.Nonce = g.keys[s.keyID], s.timestamp, s.nonce
	a.SignaturePrefix = encoded[:min(8, len(encoded)/2)]

	n, err := strconv.ParseUint(s.timestamp, 10, 63)
	if err != nil {
		return nil, refusal{malformedHeader, headerTimestamp + " must be Unix seconds or milliseconds"}
	}
	a.signedAt = time.UnixMilli(int64(n))
	if n < firstMillis {
		a.signedAt = time.Unix(int64(n), 0)
	}
	if len(s.nonce) < shortestNonce || len(s.nonce) > longestNonce || strings.ContainsFunc(s.nonce, notInNonce) {
		return nil, refusal{malformedHeader, headerNonce + " must be 16 to 128 of A-Z a-z 0-9 _ -"}
	}
	decoded, err := hex.AppendDecode(s.signature[:0], []byte(encoded))
	if err != nil || len(decoded) != sha256.Size {
		return nil, refusal{malformedHeader, headerSignature + " must be 64 hex digits"}
	}
	return s, nil
}

func notInNonce(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}
