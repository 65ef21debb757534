package scheme

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// A request's target is what follows the source's name in its URL, such as "/4711?x=1". It travels in a header, so it
// is kept with a rejection and stored with an event as their other headers are.

const (
	// TargetHeader holds the target. A sender cannot set it.
	TargetHeader = "Postern-Unverified-Target"
	// maxTarget is the longest target that is passed on. Many servers refuse a request with a header over 8 KiB.
	maxTarget = 4 << 10
	// Removed stands in the place of a credential.
	Removed = "[removed]"
)

// SetTarget normalizes a request, and records its target if the source forwards that. Path is what follows the
// source's name, as it was sent. The request's old header is not changed.
func (v *Verifier) SetTarget(r *Request, path string) {
	v.scheme.Normalize(r)
	if v.scheme.token != nil && r.Header.Get(tokenMACHeader) == "" {
		path = WithoutParameters(path)
	}
	v.PutTarget(r, path)
}

// PutTarget is SetTarget for a request that is about to be signed.
func (v *Verifier) PutTarget(r *Request, path string) {
	if !v.policy.ForwardTarget && r.Header[TargetHeader] == nil {
		return
	}
	r.Header = cloneHeader(r.Header)
	r.Header.Del(TargetHeader)
	// The query of a GET is its body by now.
	if _, query, ok := strings.Cut(r.URL, "?"); ok {
		path += "?" + query
	}
	if v.policy.ForwardTarget && path != "" {
		r.Header.Set(TargetHeader, path)
	}
}

// WithoutParameters cuts off a query, also one that a mistyped URL has made part of the path, because it may hold a
// token.
func WithoutParameters(path string) string {
	if end := strings.IndexAny(path, "?&;="); end >= 0 {
		return path[:end+1]
	}
	return path
}

// publicURL returns the URL that the provider has called, if the policy has a PublicURL.
func (p *Policy) publicURL(r *Request) string {
	target := r.Header.Get(TargetHeader)
	base, _, _ := strings.Cut(p.PublicURL, "?")
	path, _, _ := strings.Cut(target, "?")
	switch {
	case !p.ForwardTarget || target == "":
		return p.PublicURL
	case strings.HasSuffix(base, path):
		// A provider with one fixed URL has its path in PublicURL already.
		return base + target[len(path):]
	}
	return strings.TrimSuffix(base, "/") + target
}

// checkTarget keeps a sender from moving signed bytes between the end of the URL and the start of the body. No such
// move leaves a JSON body valid.
func (p *Proof) checkTarget() error {
	t := p.verifier.scheme.templateFor(&p.request)
	touches := t.hasBody && len(t.before) > 0 && t.before[len(t.before)-1].kind == partURL
	if touches && p.verifier.policy.ForwardTarget && !json.Valid(p.request.Body) {
		return reject(MalformedBody, "the body is not JSON, so the signature does not show where the URL ends; "+
			"turn forward_target off for such a provider")
	}
	return nil
}

// target returns the target as printable ASCII, without any token. It is "" if the source does not forward it.
func (p *Proof) target() string {
	if !p.verifier.policy.ForwardTarget {
		return ""
	}
	target := p.request.Header.Get(TargetHeader)
	if p.request.fromQuery && len(p.request.Body) > 0 {
		target += "?" + string(p.request.Body)
	}
	// The token has been taken from its own place, but the user may have put it in the URL as well.
	for _, token := range p.verifier.Tokens() {
		for _, spelling := range slices.Compact([]string{token, url.QueryEscape(token), url.PathEscape(token)}) {
			target = strings.ReplaceAll(target, spelling, Removed)
		}
	}
	text := make([]byte, 0, len(target))
	for _, b := range []byte(target) {
		if b <= ' ' || b > '~' {
			text = fmt.Appendf(text, "%%%02X", b)
		} else {
			text = append(text, b)
		}
	}
	return string(text)
}
