package spec

import (
	"crypto/tls"
	"slices"
	"time"

	"github.com/postern/postern/keyring"
)

// OIDCPath is the console's path to which the issuer sends people back.
const OIDCPath = "/sign-in/oidc"

// The roles that a person can have.
const (
	RoleOperator = "operator"
	RoleReadOnly = "read-only"
	RoleSupport  = "support"
)

// PersonRoles returns the roles that a person can have, the strongest first.
func PersonRoles() []string { return []string{RoleOperator, RoleReadOnly, RoleSupport} }

// OIDC says how people sign in to the console with OpenID Connect.
type OIDC struct {
	Issuer, ClientID string
	ClientSecret     keyring.Secret
	RedirectURL      string
	// Scopes is empty for the usual ones.
	Scopes      []string
	GroupsClaim string
	// Roles holds the groups of each role.
	Roles       map[string][]string
	SessionLife time.Duration
	// TLS is nil for the system's authorities.
	TLS *tls.Config
}

// RoleOf returns the strongest role that any of the groups has, or "".
func (o *OIDC) RoleOf(groups ...string) string {
	for _, role := range PersonRoles() {
		if slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(o.Roles[role], group) }) {
			return role
		}
	}
	return ""
}
