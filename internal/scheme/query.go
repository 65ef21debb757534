package scheme

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/scheme/rewrite"
	"github.com/postern/postern/internal/yamlread"
)

// This file has GET callbacks and the query. The event of a GET is its query, which becomes a form body.

func (s *Scheme) readHTTPMethods(v yamlread.Value) {
	for _, item := range v.List() {
		s.httpMethods = append(s.httpMethods, strings.ToUpper(item.OneOf("post", "get")))
	}
}

// HTTPMethods lists the methods that callbacks may have. The first is the provider's usual one.
func (s *Scheme) HTTPMethods() []string {
	if s.httpMethods == nil {
		return []string{http.MethodPost}
	}
	return s.httpMethods
}

// Allows reports whether a callback may have that method.
func (s *Scheme) Allows(method string) bool {
	return s.httpMethods == nil && method == http.MethodPost || slices.Contains(s.httpMethods, method)
}

// readSignedOnGet reads the template for a GET, in which {url} covers the event.
func (s *Scheme) readSignedOnGet(o yamlread.Object) {
	v := o.Get("signed_on_get")
	if !v.Present() {
		return
	}
	t := parseTemplate(strings.Replace(v.Text(), "{url}", "{url}?{body}", 1), v)
	switch {
	case !s.Allows(http.MethodGet):
		v.Errorf("needs GET under methods")
	case !t.uses(partURL) || s.rewrite != nil:
		v.Errorf("is for a provider that signs the whole {url} of a GET, without a rewrite; otherwise set signed alone")
	case t.endsInSecret != s.signed.endsInSecret || t.marksSecret || t.uses(partTimestamp) != s.signed.uses(partTimestamp):
		v.Errorf("must use {secret} and {timestamp} as signed does")
	}
	t.text, s.signedOnGet = v.Text(), &t
}

// templateFor returns the template that applies to a request.
func (s *Scheme) templateFor(r *Request) *template {
	if r.fromQuery && s.signedOnGet != nil {
		return s.signedOnGet
	}
	return &s.signed
}

// queryToBody makes the query of a GET its body. A body that the GET came with is not signed, and is dropped.
func (r *Request) queryToBody() {
	address, query, _ := strings.Cut(r.URL, "?")
	r.URL, r.Body, r.Compressed, r.fromQuery = address, []byte(query), nil, true
	r.Header.Set("Content-Type", rewrite.Form)
	r.Header.Del("Content-Encoding")
}

// checkMethod rejects a request that uses another method than it was signed for, or whose query is not a form.
func (s *Scheme) checkMethod(r *Request) error {
	if s.httpMethods != nil && !s.Allows(r.Method) {
		return reject(MalformedBody, "this provider's callbacks come by %s", strings.Join(s.httpMethods, " or "))
	}
	// The app is told that this body is a form, so we must not read other fields from it as JSON.
	if r.fromQuery && startsAsJSON(r.Body) {
		return reject(MalformedBody, "the query is not a form")
	}
	// The signature of a GET to anyone's URL would otherwise also hold for a POST to us, with that URL as its body.
	start := strings.ToLower(string(r.Body[:min(len(r.Body), len("https:"))]))
	if s.signedOnGet != nil && !r.fromQuery && (strings.HasPrefix(start, "http:") || start == "https:") {
		return reject(MalformedBody, "the body is a URL")
	}
	return nil
}

// Query returns the decoded values of the request's query, whether they are signed or not. It never holds a token.
func (p *Proof) Query() url.Values {
	values := url.Values{}
	for f := range formFields(p.request.query) {
		if !f.flawed {
			values.Add(f.name, f.text)
		}
	}
	return values
}

// queryValue returns the only value of a parameter, or "" if it is absent.
func queryValue(query, name string) (value string, err error) {
	found := false
	for f := range formFields(query) {
		if f.name == name && (found || f.flawed) {
			return "", reject(MalformedBody, "the query's %s is repeated or unreadable", name)
		}
		if f.name == name {
			value, found = f.text, true
		}
	}
	return value, nil
}

// queryNames lists the parameters that the template signs.
func (t template) queryNames() (names []string) {
	for _, p := range slices.Concat(t.before, t.after) {
		if p.kind == partQuery {
			names = append(names, p.name)
		}
	}
	return names
}

// parseQueryPath reads the NAME of "query:NAME".
func (s *Scheme) parseQueryPath(name string) (path, error) {
	if slices.Equal(s.httpMethods, []string{http.MethodGet}) {
		return s.parsePath(name)
	}
	if !s.signed.has(func(p part) bool { return p.kind == partQuery && p.name == name }) && !s.hint || name == "" {
		return path{}, fmt.Errorf("the query's %q is not signed, so anyone could change it; "+
			"the query of a GET is its body, so name such a field as one of the body", name)
	}
	return path{text: "query:" + name, query: name}, nil
}

func (p *Proof) findInQuery(name string) finding {
	text, err := queryValue(p.request.query, name)
	if err != nil || text == "" {
		return finding{unreadable: err != nil}
	}
	if p.verifier.scheme.signed.has(func(p part) bool { return p.name == name && p.option == optionAnyCase }) {
		// The signature may not cover the case, so a change of case must not make a new event.
		text = strings.ToLower(text)
	}
	return finding{values: []value{{kind: '"', text: text}}}
}

// addQuery gives a made-up request the parameters that the provider repeats from the body.
func (s *Scheme) addQuery(r *Request) {
	for _, name := range slices.Concat(s.signed.queryNames(), s.sample.query) {
		_, query, _ := strings.Cut(r.URL, "?")
		if given, _ := queryValue(query, name); given != "" {
			continue
		}
		at := path{text: name, steps: pathStep.FindAllString(name, -1)}
		if found, _ := newFieldReader([]field{{paths: []path{at}}}).read(r.Body); found[0].usable() {
			r.URL = withParameters(r.URL, url.Values{name: {found[0].values[0].text}}.Encode())
		}
	}
}

// withParameters adds encoded parameters to a URL.
func withParameters(address, parameters string) string {
	switch {
	case parameters == "":
		return address
	case strings.Contains(address, "?"):
		return address + "&" + parameters
	default:
		return address + "?" + parameters
	}
}

// Target returns the URL to send a request from [Verifier.Sign] to. It is address with the query that was signed.
func (r *Request) Target(address string) string {
	if r.query == "" {
		return address
	}
	address, _, _ = strings.Cut(address, "?")
	return address + "?" + r.query
}
