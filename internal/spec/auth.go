package spec

import (
	"crypto/tls"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/keyring"
)

// Auth says how Postern authenticates to an HTTP service of the user's: an app, a reconciler or the alert webhook.
// The zero Auth adds nothing to a request.
type Auth struct {
	Headers []Header
	// TLS is nil to trust the system's authorities, and to present no certificate.
	TLS    *tls.Config
	OAuth2 *OAuth2
	// Transport is set only by the library. It takes the place of TLS and OAuth2.
	Transport http.RoundTripper
}

// A Header is added to each request. Any value may be a credential.
type Header struct {
	Name  string
	Value keyring.Secret
}

// OAuth2 says how to get an access token with the client credentials grant.
type OAuth2 struct {
	TokenURL, ClientID string
	ClientSecret       keyring.Secret
	Scopes             []string
	// Params are further fields of the request for a token, such as audience.
	Params map[string]string
	// TLS is for TokenURL. It is nil for the defaults.
	TLS *tls.Config
}

// IsZero reports whether a adds nothing to a request.
func (a Auth) IsZero() bool { return a.Equal(Auth{}) }

// Equal reports whether the connections and the token that were made for a would serve other. Transports cannot be
// compared, so an Auth that has one equals none.
func (a Auth) Equal(other Auth) bool {
	sameHeader := func(x, y Header) bool { return x.Name == y.Name && x.Value.Reveal() == y.Value.Reveal() }
	return a.Transport == nil && other.Transport == nil &&
		slices.EqualFunc(a.Headers, other.Headers, sameHeader) && equalTLS(a.TLS, other.TLS) && a.OAuth2.equal(other.OAuth2)
}

func (o *OAuth2) equal(other *OAuth2) bool {
	if o == nil || other == nil {
		return o == other
	}
	return o.TokenURL == other.TokenURL && o.ClientID == other.ClientID &&
		o.ClientSecret.Reveal() == other.ClientSecret.Reveal() &&
		slices.Equal(o.Scopes, other.Scopes) && maps.Equal(o.Params, other.Params) && equalTLS(o.TLS, other.TLS)
}

// auth checks the settings for a URL. Unless s is nil, the requests carry the headers that s forwards.
func (c checker) auth(a Auth, rawURL string, s *scheme.Scheme) {
	u := ParseHTTPURL(rawURL)
	if u == nil {
		u = new(url.URL) // That is reported elsewhere, or there is no such service.
	}
	if a.TLS != nil && u.Scheme == "http" {
		c.at("tls").refusef("has no effect on an http:// URL; make url https://, or remove tls")
	}
	if a.OAuth2 != nil && u.User != nil {
		c.at("oauth2").refusef("cannot be used together with a user and password in url; keep one")
	}
	var forwarded []string
	if s != nil {
		forwarded = s.ForwardedHeaders()
	}
	seen := map[string]bool{}
	for i, h := range a.Headers {
		if !httpguts.ValidHeaderFieldName(h.Name) {
			// The name is left out, because it may hold the value.
			c.at("headers").item(i, "").refusef("a header's name must be letters, digits and hyphens")
			continue
		}
		header, key, value := c.at("headers").item(i, h.Name), headerKey(h.Name), h.Value.Reveal()
		switch {
		case seen[key]:
			header.refusef("is given twice, as names are the same in any letter case; keep one")
		case isOwnHeader(key):
			header.refusef("is a header that Postern or HTTP itself sets, and cannot be replaced; remove it")
		case slices.ContainsFunc(forwarded, func(name string) bool { return headerKey(name) == key }):
			header.refusef("is a header that Postern forwards from the provider, and cannot be replaced; remove it")
		case key == "idempotency-key" || key == "x-idempotency-key":
			header.refusef("would make every request look like a repeat of the first; let your app use webhook-id")
		case key == "authorization" && u.User != nil:
			header.refusef("cannot be used together with a user and password in url, which set this header; keep one")
		case strings.TrimSpace(value) == "":
			header.refusef("is empty; give it a value")
		case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }):
			header.refusef("must be one line of printable ASCII; look for a line break, a tab or a curly quote")
		case key == "authorization" && a.OAuth2 != nil:
			header.warnf("is not sent, because the token of oauth2 takes its place; keep one")
		}
		seen[key] = true
	}
}

// headerKey gives one spelling to the names that an app cannot tell apart. CGI, PHP and Rack turn - into _.
func headerKey(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

func isOwnHeader(key string) bool {
	// Svix's libraries read svix-id and the like in preference to ours.
	for _, prefix := range []string{"postern-", "webhook-", "svix-", "content-", "proxy-"} {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	// With Accept-Encoding, an answer could be neither read nor cleaned of credentials.
	return slices.Contains([]string{
		"traceparent", "tracestate", "user-agent", "host", "accept-encoding", "expect",
		"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade",
	}, key)
}
