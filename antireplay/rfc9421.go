package antireplay

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/postern/postern/internal/httpsig"
)

// RFC9421 configures HTTP Message Signatures. A signature must have the parameters created, keyid and nonce. It must
// cover @method, @authority, @path and @query. It must also cover content-digest if there is a body, and
// idempotency-key if the request has that header.
type RFC9421 struct {
	// PublicURL is where clients send requests, including any prefix that a proxy strips. RFC 9421 does not sign the
	// audience, so this URL identifies the API instead. The Host header is not used, because a replayed request for
	// another API could set it to that API's host.
	PublicURL string
	// Require lists more headers that must be covered whenever a request has them.
	Require []string
}

type profile struct {
	base    *url.URL
	require []string
}

func newProfile(c RFC9421) (*profile, error) {
	base, err := url.Parse(strings.TrimSuffix(c.PublicURL, "/"))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.RawQuery != "" {
		return nil, errors.New("RFC 9421 needs the API's public URL, such as https://api.example")
	}
	p := &profile{base: base, require: []string{"idempotency-key"}}
	for _, name := range c.Require {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, fmt.Errorf("%q is not a header's name", name)
		}
		p.require = append(p.require, strings.ToLower(name))
	}
	return p, nil
}

type messageSignature struct {
	httpsig.Signature
	profile *profile
}

func (g *Guard) readRFC9421(header http.Header, a *admission) (signature, error) {
	signatures, err := httpsig.Parse(header)
	if err != nil {
		return nil, refusal{malformedHeader, err.Error()}
	}
	if len(signatures) == 0 {
		return nil, refusal{missingHeader, "the Signature-Input header is empty"}
	}
	// Signatures with unknown key ids, such as a proxy's, are ignored.
	s := &messageSignature{Signature: signatures[0], profile: g.profile}
	for _, candidate := range signatures {
		k := g.keys[candidate.KeyID]
		if k == nil {
			continue
		}
		if a.key != nil {
			return nil, errSeveral
		}
		a.key, s.Signature = k, candidate
	}
	if s.KeyID == "" || s.Created.IsZero() || len(s.Nonce) < shortestNonce || len(s.Nonce) > longestNonce {
		return nil, refusal{malformedHeader, "the signature needs keyid, created, and a nonce of 16 to 128 characters"}
	}
	a.signedAt, a.notAfter = s.Created, s.Expires
	a.Timestamp, a.Nonce = strconv.FormatInt(s.Created.Unix(), 10), s.Nonce
	a.SignaturePrefix = base64.StdEncoding.EncodeToString(s.Bytes[:min(6, len(s.Bytes)/2)])

	for _, either := range [][]string{
		{"@method"}, {"@authority", "@target-uri"},
		{"@path", "@target-uri", "@request-target"}, {"@query", "@target-uri", "@request-target"},
	} {
		if !s.Covers(either...) {
			return nil, uncovered(either[0])
		}
	}
	for _, name := range g.profile.require {
		if header.Values(name) != nil && !s.Covers(name) {
			return nil, uncovered(name)
		}
	}
	return s, nil
}

func uncovered(component string) error {
	return refusal{malformedHeader, "the signature must cover " + component}
}

func (s *messageSignature) check(r *http.Request, a *admission) error {
	base, digested := s.profile.base, s.Covers("content-digest")
	if len(a.body) > 0 && !digested {
		return uncovered("content-digest")
	}
	message := httpsig.Message{Method: r.Method, Scheme: base.Scheme, Host: base.Host, Header: r.Header}
	message.Target = base.EscapedPath() + target(r)
	if a.probe != nil {
		a.probe.Signed = s.Base(message)
	}
	genuine, err := s.Verify(message, a.key.rfc9421)
	switch {
	case err != nil:
		return refusal{badSignature, err.Error()}
	case !genuine:
		return refusal{badSignature,
			"the signature does not match that key and its algorithm for this request at " + base.Redacted()}
	case digested && !httpsig.DigestMatches(r.Header, a.body):
		return refusal{badSignature,
			"the signature is genuine, but Content-Digest is not the body's sha-256 or sha-512"}
	}
	return nil
}
