package fileaudit

import (
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
)

// describeOIDC returns what decides a person's role: the role of each group, and who says which groups a person has.
func describeOIDC(o *spec.OIDC) model.FileState {
	state := model.FileState{}
	if o == nil {
		return state
	}
	add := func(name, about string) { state[name] = model.FileItem{Name: name, Subject: name, About: about} }
	add("single sign-on", "issuer "+o.Issuer+", client_id "+o.ClientID+", groups_claim "+o.GroupsClaim)
	for _, groups := range o.Roles {
		for _, group := range groups {
			add("group "+group, "role "+o.RoleOf(group))
		}
	}
	return state
}
