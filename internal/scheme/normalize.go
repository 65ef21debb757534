package scheme

import (
	"net/http"
	"net/url"
	"strings"
)

// methodHeader records in a kept request that it was a GET.
const methodHeader = "Postern-Method"

// Normalize turns a request into what is verified, stored and delivered. The query of a GET becomes the body, and a
// static token is taken out. Call it before anything else sees the request. A second call changes nothing, and so does
// any call for most schemes.
func (s *Scheme) Normalize(r *Request) {
	if r.normal || s.token == nil && s.httpMethods == nil {
		return
	}
	r.normal, r.Header = true, cloneHeader(r.Header)
	r.Header.Del(methodHeader)
	r.Header.Del(tokenMACHeader)
	if r.Method == http.MethodGet && s.Allows(r.Method) {
		r.queryToBody()
		r.Header.Set(methodHeader, r.Method)
	}
	if s.token != nil {
		s.token.replace(r)
	}
}

func cloneHeader(header http.Header) http.Header {
	if header == nil {
		return http.Header{}
	}
	return header.Clone()
}

// Restore marks a request that was normalized before it was kept. Never call it on what a sender has just sent.
func (r *Request) Restore() {
	r.fromQuery = r.Header.Get(methodHeader) == http.MethodGet
	r.normal = r.fromQuery || r.Header.Get(tokenMACHeader) != ""
	if r.fromQuery {
		r.Method = http.MethodGet
	}
}

// FromQuery reports whether the body is the query of a GET.
func (r *Request) FromQuery() bool { return r.fromQuery }

// NeededQuery returns the part of a query that verifying may need. The rest may hold a credential, and is not kept.
func (v *Verifier) NeededQuery(query string) string {
	if v.scheme.signed.uses(partURL) && v.policy.PublicURL == "" {
		return query
	}
	needed := url.Values{}
	for f := range formFields(query) {
		if containsFold(v.scheme.signed.queryNames(), f.name) {
			needed.Add(f.name, f.text)
		}
	}
	return needed.Encode()
}

// applyTo gives a normalized request what the source's settings say about every request.
func (p *Policy) applyTo(r *Request) {
	_, r.query, _ = strings.Cut(r.URL, "?")
	r.account = p.Account
	if p.PublicURL != "" {
		r.URL = p.publicURL(r)
	}
	if r.fromQuery {
		// A GET is signed with its own query, and not with one that public_url may have.
		r.query = string(r.Body)
		r.URL, _, _ = strings.Cut(r.URL, "?")
	}
}
