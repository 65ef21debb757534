package config

import (
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

const longestSession = 12 * time.Hour

// readOIDC returns nil if the block is absent. It asks the issuer nothing, because the gateway must start without it.
func (l *Loader) readOIDC(v yamlread.Value, hasAdminTLS bool) *spec.OIDC {
	if !v.Present() {
		return nil
	}
	o := v.Object("issuer", "client_id", "client_secret", "client_secret_file", "redirect_url", "roles",
		"scopes", "groups_claim", "session_lifetime", "tls")
	settings := &spec.OIDC{
		Issuer:       readIssuer(o.Require("issuer", "give "+issuerExample)),
		ClientID:     o.Require("client_id", "give the id that the issuer has for Postern").Word(""),
		ClientSecret: keyring.NewSecret(l.requireSecret(o, "client_secret", "give it, or client_secret_file").line()),
		RedirectURL:  readRedirectURL(o.Require("redirect_url", "give "+redirectExample), hasAdminTLS),
		Roles:        readGroupRoles(o.Require("roles", "give "+rolesExample)),
		Scopes:       readScopes(o.Get("scopes")),
		GroupsClaim:  o.Get("groups_claim").Word("groups"),
		SessionLife:  o.Get("session_lifetime").Duration(longestSession),
	}
	if settings.SessionLife < time.Minute || settings.SessionLife > longestSession {
		o.Get("session_lifetime").Errorf("must be from 1m to 12h")
	}
	if len(settings.Scopes) > 0 && !slices.Contains(settings.Scopes, "openid") {
		settings.Scopes = slices.Insert(settings.Scopes, 0, "openid")
	}
	settings.TLS, _ = l.readServiceTLS(o.Get("tls"))
	return settings
}

const (
	issuerExample   = "the issuer's URL, such as https://login.example"
	redirectExample = "the console's address, such as https://postern.example" + spec.OIDCPath
	rolesExample    = "the groups of each role, such as {operator: [payments-oncall], support: [helpdesk]}"
)

// readIssuer keeps the text as it is, because it must equal what the issuer calls itself.
func readIssuer(v yamlread.Value) string {
	const discovery = "/.well-known/openid-configuration"
	switch u := readHTTPURL(v, issuerExample); {
	case u == nil:
	case !isSecure(u):
		v.Errorf("must start with https://; whoever could change the issuer's answers could sign in")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		v.Errorf("must hold no user, query or fragment; give %s", issuerExample)
	case strings.HasSuffix(u.Path, discovery):
		v.Errorf("must not end in %s, which Postern adds", discovery)
	}
	return v.Word("")
}

func readRedirectURL(v yamlread.Value, hasAdminTLS bool) string {
	switch u := readHTTPURL(v, redirectExample); {
	case u == nil:
	case u.Path != spec.OIDCPath || u.User != nil || u.RawQuery != "" || u.Fragment != "":
		v.Errorf("must have the path %s, and nothing after it; give %s", spec.OIDCPath, redirectExample)
	case hasAdminTLS && u.Scheme != "https":
		v.Warnf("starts with http://, but admin_tls is set; use https://")
	case !isSecure(u):
		v.Warnf("sessions would cross the network unencrypted; use https://, with admin_tls or a proxy")
	}
	return v.Word("")
}

func readGroupRoles(v yamlread.Value) map[string][]string {
	o, roles := v.Object(spec.PersonRoles()...), map[string][]string{}
	for _, role := range spec.PersonRoles() {
		for _, item := range o.Get(role).List() {
			group := item.Word("")
			if group == "*" {
				item.Errorf("is not a pattern here; name each group, because someone in no listed group gets nothing")
			}
			roles[role] = append(roles[role], group)
		}
	}
	if len(roles) == 0 && !v.Failed() {
		v.Errorf("names no group, so nobody could sign in; give %s", rolesExample)
	}
	return roles
}
