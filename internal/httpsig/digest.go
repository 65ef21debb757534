package httpsig

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"net/http"

	"github.com/dunglas/httpsfv"
)

const digestHeader = "Content-Digest"

// SetDigest sets a header's Content-Digest.
func SetDigest(header http.Header, body []byte) error {
	digest := sha256.Sum256(body)
	return setMember(header, digestHeader, "sha-256", httpsfv.NewItem(digest[:]))
}

// DigestMatches reports whether Content-Digest has a SHA-256 or SHA-512 digest, and all such digests match the body.
func DigestMatches(header http.Header, body []byte) bool {
	digests, err := httpsfv.UnmarshalDictionary(header[digestHeader])
	if err != nil {
		return false
	}
	short, long := bytesOf(digests, "sha-256"), bytesOf(digests, "sha-512")
	return (short != nil || long != nil) &&
		(short == nil || bytes.Equal(short, new(sha256.Sum256(body))[:])) &&
		(long == nil || bytes.Equal(long, new(sha512.Sum512(body))[:]))
}
