package config

import (
	"crypto/tls"
	"crypto/x509"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

// authFields are the settings of every HTTP service that Postern authenticates to.
func authFields() []string { return []string{"headers", "headers_file", "tls", "oauth2"} }

func (l *Loader) readAuth(o yamlread.Object, address string) (a spec.Auth) {
	a.Headers = slices.Concat(
		readHeaders(o.Get("headers"), `{Authorization: "Bearer ${APP_TOKEN}"}`, readHeaderValue),
		readHeaders(o.Get("headers_file"), "{X-Api-Key: app.key}, where app.key holds the value", l.readFile),
	)
	var authorities string
	a.TLS, authorities = l.readServiceTLS(o.Get("tls"))
	if v := o.Get("oauth2"); v.Present() {
		a.OAuth2 = l.readOAuth2(v)
		if a.OAuth2.TLS == nil {
			a.OAuth2.TLS = tokenTLS(a.TLS, authorities)
		}
	}
	authorizes := func(h spec.Header) bool { return strings.EqualFold(h.Name, "Authorization") }
	if u := spec.ParseHTTPURL(address); u != nil && !isSecure(u) && (a.OAuth2 != nil || slices.ContainsFunc(a.Headers, authorizes)) {
		urlSetting(o).Warnf("the Authorization header would cross the network unencrypted; use https://")
	}
	return a
}

func readHeaders(v yamlread.Value, example string, read func(yamlread.Value) string) (headers []spec.Header) {
	if v.Present() && !v.IsMap() {
		v.Errorf("must give headers by name, such as %s", example)
	}
	for _, entry := range v.Entries() {
		// A missing space or quote turns part of a secret into a name, so the name is not shown.
		switch {
		case entry.Blank():
			v.Unnamed(entry).Errorf(`a header has no value; write "Name: value" with a space, and quote a value that holds a comma`)
		case !httpguts.ValidHeaderFieldName(entry.Name):
			v.Unnamed(entry).Errorf("a header's name must be letters, digits and hyphens, followed by a colon and a space")
		default:
			value := strings.TrimSpace(read(entry.Value))
			headers = append(headers, spec.Header{Name: entry.Name, Value: keyring.NewSecret(value)})
		}
	}
	return headers
}

// schemeAndBareVariable matches a value such as "Bearer $TOKEN", as it is written for curl.
var schemeAndBareVariable = regexp.MustCompile(`^\w+ \$[A-Z_][A-Z0-9_]*$`)

func readHeaderValue(v yamlread.Value) string {
	value := v.Text()
	if schemeAndBareVariable.MatchString(value) {
		v.Errorf(`ends in what looks like a variable without its braces; write it as in "Bearer ${NAME}"`)
	}
	return value
}

// locateHeader returns the place of a header among the settings of a service.
func locateHeader(service yamlread.Value, name string) yamlread.Value {
	if v := field(field(service, "headers_file"), name); v.Present() {
		return v
	}
	return field(field(service, "headers"), name)
}

// readServiceTLS is like readClientTLS, for a block that may be absent. It then returns nil.
func (l *Loader) readServiceTLS(v yamlread.Value) (c *tls.Config, authorities string) {
	if v.IsMap() {
		return l.readClientTLS(v, "the server will refuse it")
	}
	if v.Present() {
		v.Errorf("must give ca_file, or cert_file and key_file; https:// in the URL is enough to turn TLS on")
	}
	return nil, ""
}

// readClientTLS also returns the text of ca_file. Harm says what happens if the client certificate has expired.
func (l *Loader) readClientTLS(v yamlread.Value, harm string) (c *tls.Config, authorities string) {
	c = &tls.Config{MinVersion: tls.VersionTLS12}
	o := v.Object("ca_file", "cert_file", "key_file")
	if ca := o.Get("ca_file"); ca.Present() {
		c.RootCAs, authorities = x509.NewCertPool(), l.readFile(ca)
		if !c.RootCAs.AppendCertsFromPEM([]byte(authorities)) {
			ca.Errorf("holds no PEM certificate")
		}
	}
	if o.Get("cert_file").Present() || o.Get("key_file").Present() {
		if certificate := l.readKeyPair(v, o, harm); certificate != nil {
			c.Certificates = []tls.Certificate{*certificate}
		}
	}
	return c, authorities
}

// tokenTLS derives a token endpoint's settings from those of its service. The endpoint may be a public one or stand
// beside the service, so both the system's authorities and the private ones are trusted.
func tokenTLS(service *tls.Config, authorities string) *tls.Config {
	c := service.Clone()
	if system, err := x509.SystemCertPool(); err == nil && system.AppendCertsFromPEM([]byte(authorities)) {
		c.RootCAs = system
	}
	return c
}

// scopeName is the scope-token of RFC 6749, without the comma.
var scopeName = regexp.MustCompile(`^[!#-+\--\[\]-~]+$`)

func readScopes(v yamlread.Value) (scopes []string) {
	for _, item := range v.List() {
		// Providers' manuals show scopes as one text, with spaces between them.
		for scope := range strings.FieldsSeq(item.Word("")) {
			if !scopeName.MatchString(scope) {
				item.Errorf("must be plain ASCII with no comma or quote; write several scopes as [a, b]")
			}
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

func (l *Loader) readOAuth2(v yamlread.Value) *spec.OAuth2 {
	o := v.Object("token_url", "client_id", "client_id_file", "client_secret", "client_secret_file", "scopes",
		"params", "params_file", "tls")
	settings := &spec.OAuth2{
		ClientID:     l.requireSecret(o, "client_id", "give the id that the authorization server has for Postern").word(),
		ClientSecret: keyring.NewSecret(l.requireSecret(o, "client_secret", "give it, or client_secret_file").word()),
		Params:       map[string]string{},
	}
	const example = "the token endpoint, such as https://login.example/oauth/token"
	address := o.Require("token_url", "give "+example)
	settings.TLS, _ = l.readServiceTLS(o.Get("tls"))
	if u := readHTTPURL(address, example); u != nil {
		settings.TokenURL = u.String()
		switch {
		case u.User != nil:
			address.Errorf("must hold no user or password; those are client_id and client_secret")
		case u.Scheme == "http" && settings.TLS != nil:
			o.Get("tls").Errorf("has no effect on an http:// URL; make token_url https://, or remove tls")
		case !isSecure(u):
			address.Warnf("the client's secret would cross the network unencrypted; use https://")
		}
	}
	settings.Scopes = readScopes(o.Get("scopes"))
	readParams(o.Get("params"), yamlread.Value.Text, settings.Params)
	readParams(o.Get("params_file"), l.readFile, settings.Params)
	return settings
}

func readParams(v yamlread.Value, read func(yamlread.Value) string, params map[string]string) {
	for _, param := range v.Entries() {
		if slices.Contains([]string{"grant_type", "client_id", "client_secret", "scope"}, param.Name) {
			param.Errorf("is set by Postern, from client_id, client_secret and scopes; remove it")
		}
		if _, twice := params[param.Name]; twice {
			param.Errorf("is in params too; keep one")
		}
		params[param.Name] = secretSetting{param.Value, read}.word()
	}
}
