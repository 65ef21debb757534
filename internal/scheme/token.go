package scheme

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/scheme/rewrite"
	"github.com/postern/postern/internal/yamlread"
)

// With a static token, the request carries the secret itself. So the first step takes the token out of the request, and
// puts in its place an HMAC of the body under that token. From then on the request is verified like a signed one, in
// constant time. It can be logged, kept and recovered, and whoever reads it there cannot send another body.

const (
	tokenAlgorithm = "token"
	// tokenMACHeader holds that HMAC. A sender cannot set it.
	tokenMACHeader = "Postern-Token-Mac" //nolint:gosec // It is a header's name.
	// minEchoedToken is the length from which a token cannot occur in a header by chance.
	minEchoedToken = 8
)

// A tokenPlace says where a request carries its token. One of header, fields and query is set.
type tokenPlace struct {
	header headerName
	prefix string
	// fields are alternative paths in the body.
	fields []string
	query  string
}

// readToken reads a scheme whose algorithm is "token".
func (s *Scheme) readToken(o yamlread.Object) {
	refuseSettings(o, tokenAlgorithm, "signed", "signed_on_get", "public_key", "timestamp", "header_list", "rewrite", "gzip",
		"base64_event")
	place := o.Require("signature", "say where the token is, such as {header: X-Token}").
		Object("header", "field", "query", "prefix")
	s.token = &tokenPlace{
		header: readHeaderName(place.Get("header")), prefix: place.Get("prefix").AnyText(), query: place.Get("query").Word(""),
	}
	if field := place.Get("field").Word(""); field != "" {
		s.token.fields = strings.Split(field, "|")
	}
	given := slices.DeleteFunc([]string{"header", "field", "query"}, func(name string) bool { return !place.Get(name).Present() })
	if place.Present() && len(given) != 1 {
		place.Errorf("needs one of header, field and query")
	}
	s.signed, s.encoding = parseTemplate("{body}", place.Value), encodingHex
	s.signature.header, _ = parseHeaderName(tokenMACHeader)
	s.methods = []method{{findAlgorithm("hmac-sha256"), []string{""}}}
	s.methods[0].name = tokenAlgorithm
}

// Tokens returns the keys that requests carry as they are. It is empty unless the scheme has a static token. A key that
// is short enough to occur by chance is left out.
func (v *Verifier) Tokens() (tokens []string) {
	if v.scheme.token == nil {
		return nil
	}
	for _, k := range v.keys {
		if token, _ := v.scheme.secret.key(k.Secret.Reveal()); len(token) >= minEchoedToken {
			tokens = append(tokens, string(token))
		}
	}
	return tokens
}

func (t *tokenPlace) String() string {
	switch {
	case t.header.set():
		return "header " + t.header.shown
	case t.query != "":
		return "query parameter " + t.query
	default:
		return "body field " + strings.Join(t.fields, " or ")
	}
}

// replace takes the token out of a request whose header may be changed, and leaves the HMAC.
func (t *tokenPlace) replace(r *Request) {
	tokens := t.take(r)
	for name, lines := range r.Header {
		// A proxy may repeat the URL or the token in a header of its own.
		echoes := func(token string) bool {
			text := strings.Join(lines, "\n")
			return len(token) >= minEchoedToken && (strings.Contains(text, token) || strings.Contains(text, url.QueryEscape(token)))
		}
		if slices.ContainsFunc(tokens[:min(len(tokens), maxSignatures)], echoes) {
			delete(r.Header, name)
		}
	}
	var token string
	tokens = slices.Compact(tokens)
	if len(tokens) == 1 && strings.HasPrefix(tokens[0], t.prefix) {
		token = tokens[0][len(t.prefix):]
	}
	// An HMAC pads its key with zero bytes, so it would not tell "a" from "a\x00".
	if token != "" && !strings.Contains(token, "\x00") {
		mac := hmac.New(sha256.New, []byte(token))
		_, _ = mac.Write(r.Body)
		r.Header.Set(tokenMACHeader, hex.EncodeToString(mac.Sum(nil)))
		return
	}
	// The token may be here under a wrong name, or in a form that we cannot read.
	r.URL = strings.TrimSuffix(WithoutParameters(r.URL), "?")
	if t.fields != nil || r.fromQuery {
		r.Body = nil
	}
}

// take removes and returns every token.
func (t *tokenPlace) take(r *Request) (tokens []string) {
	switch {
	case t.header.set():
		for _, key := range t.header.keys {
			tokens = append(tokens, r.Header[key]...)
			r.Header.Del(key)
		}
		return tokens
	case t.query != "" && !r.fromQuery:
		address, query, _ := strings.Cut(r.URL, "?")
		query, tokens = cutFormFields(query, []string{t.query})
		r.URL = withParameters(address, query)
		return tokens
	}
	r.Compressed = nil
	r.Header.Del("Content-Encoding")
	if t.query == "" && startsAsJSON(r.Body) {
		r.Body, tokens = rewrite.CutMembers(r.Body, t.fields)
		return tokens
	}
	form, tokens := cutFormFields(string(r.Body), append([]string{t.query}, t.fields...))
	r.Body = []byte(form)
	return tokens
}

// cutFormFields removes the fields that have one of the names in any case, and returns their values. The other fields
// keep their bytes.
func cutFormFields(form string, names []string) (rest string, values []string) {
	var kept []string
	for f := range formFields(form) {
		if f.name != "" && containsFold(names, f.name) {
			values = append(values, f.text)
		} else {
			kept = append(kept, f.raw)
		}
	}
	return strings.Join(kept, "&"), values
}

// put gives a made-up request its token, in place of any that it has.
func (t *tokenPlace) put(r *Request, secret []byte) (err error) {
	t.take(r)
	token := t.prefix + string(secret)
	parameter := func(name string) []byte { return []byte(url.Values{name: {token}}.Encode()) }
	switch {
	case t.header.set():
		r.Header.Set(t.header.keys[0], token)
	case t.query != "" && r.fromQuery:
		r.Body = bytes.Join([][]byte{parameter(t.query), r.Body}, []byte("&"))
	case t.query != "":
		r.URL = withParameters(r.URL, string(parameter(t.query)))
	case startsAsJSON(r.Body):
		r.Body, err = rewrite.SetMember(r.Body, t.fields[0], token)
	default:
		r.Body = bytes.Join([][]byte{r.Body, parameter(t.fields[0])}, []byte("&"))
	}
	return err
}
