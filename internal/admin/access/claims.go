package access

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/spec"
)

// claims are what the issuer says about a person. Issuers differ in their types, so each is decoded when it is needed.
type claims map[string]json.RawMessage

func (c claims) has(name string) bool { return c[name] != nil && string(c[name]) != "null" }

// text returns "" unless the claim is a string.
func (c claims) text(name string) (text string) {
	_ = json.Unmarshal(c[name], &text) // It then stays empty.
	return strings.TrimSpace(text)
}

// complete adds the claims that are missing.
func (c claims) complete(more claims) {
	for name, value := range more {
		if !c.has(name) {
			c[name] = value
		}
	}
}

// personPrefix starts a person's name in the audit log. No token's name can have a colon.
const personPrefix = "oidc:"

// actor returns the person's name for the audit log. People can often choose their own user name, or an email address
// that is not verified. Such a name gets the subject too, so that nobody can pass for a colleague.
func (c claims) actor() string {
	email := c.text("email")
	isUnverified := strings.Trim(string(c["email_verified"]), `"`) == "false" // Some issuers send it as a string.
	if email != "" && !isUnverified {
		return personPrefix + shown(email)
	}
	if name := cmp.Or(c.text("preferred_username"), c.text("name"), email); name != "" {
		return personPrefix + shown(name) + " (" + shown(c.text("sub")) + ")"
	}
	return personPrefix + shown(c.text("sub"))
}

// shown makes a claim one short line.
func shown(text string) string { return fmt.Sprintf("%.100s", safetext.Line(text)) }

// listedGroups returns those of the person's groups that have a role. If there is none, the error says why.
func (c claims) listedGroups(settings *spec.OIDC) ([]string, error) {
	name := settings.GroupsClaim
	var groups []string
	var elsewhere claims
	_ = json.Unmarshal(c["_claim_names"], &elsewhere) // Usually there is none.
	switch single := c.text(name); {
	case !c.has(name) && (elsewhere.has(name) || c.has("hasgroups")):
		return nil, fmt.Errorf("the issuer has left out the claim %q, because you are in too many groups. "+
			"Have it send only the groups that are assigned to Postern", name)
	case !c.has(name):
		return nil, fmt.Errorf("the issuer has sent no claim %q. Either you are in no group, "+
			"or the issuer must be set to send groups to Postern", name)
	case single != "" && settings.RoleOf(single) != "": // Some issuers send a list of one in this way.
		return []string{single}, nil
	case single != "":
		return nil, fmt.Errorf("the claim %q is one string, and no group under oidc.roles has exactly that name. "+
			"For several groups, the issuer must send a list", name)
	case json.Unmarshal(c[name], &groups) != nil:
		return nil, fmt.Errorf("the claim %q is not a list of names. Have the issuer send a list of strings", name)
	}
	groups = slices.DeleteFunc(groups, func(group string) bool { return settings.RoleOf(group) == "" })
	if len(groups) == 0 {
		return nil, errNoGroup
	}
	slices.Sort(groups)
	return slices.Compact(groups), nil
}
