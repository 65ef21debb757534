package antireplay

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/httpsig"
	"github.com/postern/postern/internal/httpx/httponce"
	"github.com/postern/postern/keyring"
)

// A Signer holds the settings with which a client signs its requests.
type Signer struct {
	// Audience must equal the server's [Config.Audience]. It is not used with RFC 9421.
	Audience string
	// Key needs an ID, and a Secret unless there is a PrivateKey.
	Key keyring.Key
	// RFC9421 selects HTTP Message Signatures. It must be set if PrivateKey is.
	RFC9421    bool
	PrivateKey crypto.Signer
}

type transport struct {
	base     http.RoundTripper
	audience string
	key      *key
	rfc9421  bool
}

// NewTransport returns a transport that signs each request with a new nonce and sends it with base. A nil base means
// [http.DefaultTransport]. Retry outside this transport: a retry inside base would repeat the nonce and get 409. For
// the same reason, net/http's own retry on a broken connection is turned off.
//
// After a redirect to another scheme or host, no further request in that chain is signed. Bodies are read into memory.
func NewTransport(s Signer, base http.RoundTripper) (http.RoundTripper, error) {
	t := &transport{base: base, audience: s.Audience, rfc9421: s.RFC9421, key: &key{Key: s.Key}}
	if base == nil {
		t.base = http.DefaultTransport
	}
	var err error
	switch {
	case !s.RFC9421 && !isName(s.Audience):
		err = errors.New("the audience must be " + nameRule)
	case s.PrivateKey == nil && s.Key.Secret.Reveal() != "":
		t.key, err = prepareKey(s.Key)
	case s.PrivateKey == nil || !s.RFC9421 || !isName(s.Key.ID):
		err = errors.New("the key needs an id, and a secret or, with RFC 9421, a private key")
	default:
		t.key.rfc9421, err = httpsig.PrivateKey(s.PrivateKey, s.Key.Algorithm)
	}
	if err != nil {
		return nil, fmt.Errorf("antireplay: %w", err)
	}
	return t, nil
}

func (t *transport) RoundTrip(r *http.Request) (response *http.Response, err error) {
	sent := r
	if sameOrigin(r) {
		sent, err = t.sign(r)
		if err != nil {
			return nil, fmt.Errorf("antireplay: sign the request: %w", err)
		}
		httponce.Forbid(sent)
	}
	response, err = t.base.RoundTrip(sent)
	if err == nil {
		response.Request = r
	}
	return response, err
}

// sameOrigin reports whether all the redirects that led to r stayed on one origin. Otherwise another server could get a
// signed request, or choose what we sign.
func sameOrigin(r *http.Request) bool {
	for hop := r; hop.Response != nil; {
		hop = hop.Response.Request
		if hop == nil || hop.URL.Scheme != r.URL.Scheme || !strings.EqualFold(hop.URL.Host, r.URL.Host) {
			return false
		}
	}
	return true
}

func (t *transport) sign(original *http.Request) (*http.Request, error) {
	r := original.Clone(original.Context())
	var body []byte
	if r.Body != nil {
		var err error
		body, err = io.ReadAll(r.Body)
		if err := errors.Join(err, r.Body.Close()); err != nil {
			return nil, err
		}
	}
	r.Body, r.ContentLength = http.NoBody, int64(len(body))
	if len(body) > 0 {
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	r.Method = cmp.Or(r.Method, http.MethodGet)
	if r.Header == nil {
		r.Header = http.Header{}
	}
	nonce := rand.Text()
	if t.rfc9421 {
		return r, t.signRFC9421(r, nonce, body)
	}
	s := signedValues{
		audience: t.audience, keyID: t.key.ID, timestamp: strconv.FormatInt(time.Now().UnixMilli(), 10), nonce: nonce,
		method: r.Method, target: r.URL.RequestURI(),
		contentType:    strings.TrimSpace(r.Header.Get(headerContentType)),
		idempotencyKey: strings.TrimSpace(r.Header.Get(headerIdempotency)),
	}
	signature := s.sign(t.key, new(sha256.Sum256(body)))
	r.Header.Set(headerKeyID, s.keyID)
	r.Header.Set(headerTimestamp, s.timestamp)
	r.Header.Set(headerNonce, nonce)
	r.Header.Set(headerSignature, hex.EncodeToString(signature[:]))
	return r, nil
}

func (t *transport) signRFC9421(r *http.Request, nonce string, body []byte) error {
	if err := httpsig.SetDigest(r.Header, body); err != nil {
		return err
	}
	components := []string{"@method", "@authority", "@path", "@query", "content-digest"}
	for _, name := range []string{headerContentType, headerIdempotency} {
		if r.Header[name] != nil {
			components = append(components, strings.ToLower(name))
		}
	}
	message := httpsig.Message{Method: r.Method, Scheme: r.URL.Scheme, Target: r.URL.RequestURI(), Header: r.Header}
	message.Host = cmp.Or(r.Host, r.URL.Host)
	return httpsig.Sign(message, t.key.rfc9421, t.key.ID, nonce, time.Now(), components)
}
