package keys

import (
	"fmt"

	"github.com/postern/postern/internal/model"
)

// A candidate is a plan that is checked against the store's keys before it is put
// in force. It is a [model.KeyCheck].
type candidate struct {
	plan *plan
	// strict refuses the plan if a stored key cannot be used.
	strict bool

	// Check sets these.
	view     *view
	uses     []func()
	warnings []string
}

// Refs gives each holder its owner, and returns the configuration's keys.
func (c *candidate) Refs(sources map[string]model.KeyOwner) (refs []model.KeyRef) {
	for _, group := range c.plan.Groups {
		for holder, keys := range group.File {
			owner := sources[holder.Source]
			if holder.Source == "" {
				owner = model.ClientOwner(holder.API, holder.Client)
			}
			c.plan.owners[holder] = owner
			for _, k := range keys {
				refs = append(refs, model.KeyRef{Owner: owner, ID: k.ID})
			}
		}
	}
	return refs
}

// Check builds the verifiers and guards, and changes nothing that is running.
func (c *candidate) Check(book model.KeySnapshot) (err error) {
	c.view, c.warnings = c.plan.view(book), nil
	if c.uses, err = c.view.build(); err != nil {
		return err
	}
	for _, e := range c.view.all() {
		if doubt := c.view.doubt(e); doubt != "" {
			c.warnings = append(c.warnings, doubt)
		}
		if e.problem == nil || c.plan.owners[e.holder] == "" {
			continue
		}
		text := fmt.Sprintf("%s: the stored key %q cannot be used: %v", e.holder, e.ID, e.problem)
		if c.strict {
			return model.Refusal(text + "; mend that, or set skip_unusable_keys: true (in the library, SkipUnusableKeys) " +
				"to start without it, and retire it")
		}
		c.warnings = append(c.warnings, text)
	}
	return nil
}
